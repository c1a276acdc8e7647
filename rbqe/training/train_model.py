"""From a recipe and a data set to a trained model in its folder."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from lightning.pytorch.loggers import Logger

from rbqe.core.atomic import atomic_folder
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.machine import hardware, installed_versions
from rbqe.core.moved import with_released_targets
from rbqe.core.plural import counted
from rbqe.data.datasets.layouts import Dataset, Sample, polyp_free_samples
from rbqe.data.datasets.split import Digest, Split, read_digests, split_samples
from rbqe.predictors.architectures.fetch import start_name
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, SplitRecord, weights_sha256
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.signals.overlap import overlap
from rbqe.training.history import History
from rbqe.training.job import Compute, Fitted, Recipe, TrainingJob
from rbqe.training.pace import duration

LIBRARIES = ("rbqe", "torch", "lightning", "ultralytics", "transformers", "segmentation-models-pytorch")


@dataclass(frozen=True)
class TrainRequest:
    """One model to train. `settings` are the recipe's as plain values, and say when two requests are the same."""

    recipe: Recipe
    settings: Mapping[str, Any]
    dataset: Dataset
    split_seed: int
    seed: int
    compute: Compute
    destination: Path
    overwrite: bool = False


def train_model(request: TrainRequest, tracking: Callable[[], AbstractContextManager[Sequence[Logger]]]) -> ModelCard:
    """Train, resume, or find the model already trained. It reaches its folder only when it is finished."""
    recipe = request.recipe
    _warn_if_slow(request)
    digests = read_digests(request.dataset.samples)
    split = split_samples(digests, request.split_seed)
    negatives = read_digests(polyp_free_samples(Path(recipe.negatives).expanduser()) if recipe.negatives else [])
    seen = [[(digests[sample].frame, digests[sample].truth) for sample in part] for part in vars(split).values()]
    fingerprint = json_sha256(
        with_released_targets(dict(request.settings)),
        request.seed,
        seen,
        [digest.frame for digest in negatives.values()],
    )
    workshop = request.destination.parent / ".training"
    workshop.mkdir(parents=True, exist_ok=True)
    with _alone(workshop / f"{recipe.name}.lock", recipe.name):
        if (card := _already_trained(request, fingerprint)) is not None:
            return card
        folder = workshop / f"{recipe.name}-{short_hash(fingerprint)}"
        if request.overwrite:
            shutil.rmtree(folder, ignore_errors=True)
        sizes = " / ".join(str(len(part)) for part in vars(split).values())
        log.info("%s: %s, split %s, on %s.", recipe.name, request.dataset.name, sizes, _where(request.compute))
        history = History(folder / "history.csv")
        job = TrainingJob(split, list(negatives), request.seed + recipe.seed_offset, folder, request.compute, [history])
        with tracking() as trackers:
            fitted = _fit(recipe, job, history, trackers)
        with atomic_folder(request.destination) as draft:
            fitted.network.save(draft)
            shutil.copyfile(history.path, draft / history.path.name)
            card = _card(
                request, fitted, _record(request, split, digests, negatives), weights_sha256(draft), fingerprint
            )
            card = _with_dice(card, fitted, split, request.compute.device)
            card.save(draft / CARD_NAME)
        shutil.rmtree(folder)
    return card


def _fit(recipe: Recipe, job: TrainingJob, history: History, trackers: Sequence[Logger]) -> Fitted:
    if job.compute.devices == 1:
        return recipe.fit(replace(job, loggers=[*job.loggers, *trackers]))
    # A tracker's run cannot follow into the spawned processes, so it gets the history afterwards.
    fitted = recipe.fit(job)
    for tracker in trackers:
        history.replay(tracker)
    return fitted


def _warn_if_slow(request: TrainRequest) -> None:
    recipe = request.recipe
    if request.compute.device != "cpu" or recipe.cpu_seconds_per_frame is None:
        return
    frames = 0.7 * len(request.dataset.samples) * recipe.epochs
    seconds = recipe.cpu_seconds_per_frame * frames / torch.get_num_threads()
    log.warning(
        "%s: on this CPU, training takes roughly %s in fp32, and less with bf16. "
        "These settings are meant for a GPU; profile=cpu is made for two cores.",
        recipe.name,
        duration(seconds),
    )


def _alone(lock: Path, name: str) -> AbstractContextManager[object]:
    try:
        return FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is training {name} with this profile and seed.") from None


def _already_trained(request: TrainRequest, fingerprint: str) -> ModelCard | None:
    if request.overwrite or not request.destination.exists():
        return None
    card = ModelCard.load(request.destination / CARD_NAME)
    if card.recipe_sha256 != fingerprint:
        raise InputError(
            f"{request.destination} holds a model trained with other settings or data. "
            "Replace it with overwrite=true, or keep both with another seed or output_dir."
        )
    if weights_sha256(request.destination) != card.weights_sha256:
        raise InputError(f"The weights in {request.destination} are damaged. Train again with overwrite=true.")
    log.info("%s is already trained with these settings and data.", request.recipe.name)
    return card


def _where(compute: Compute) -> str:
    device = torch.cuda.get_device_name() if compute.device == "cuda" else hardware(torch.get_num_threads())
    return f"{device} ({compute.resolved_precision})"


def _record(
    request: TrainRequest, split: Split, digests: Mapping[Sample, Digest], negatives: Mapping[Sample, Digest]
) -> SplitRecord:
    parts = {
        name: {sample.image: short_hash(digests[sample].frame) for sample in part} for name, part in vars(split).items()
    }
    parts["train"] |= {f"negatives/{sample.image}": short_hash(digest.frame) for sample, digest in negatives.items()}
    return SplitRecord(dataset=request.dataset.name, seed=request.split_seed, **parts)


def _card(request: TrainRequest, fitted: Fitted, split: SplitRecord, weights: str, fingerprint: str) -> ModelCard:
    recipe = request.recipe
    data = "synthetic frames" if request.dataset.synthetic else request.dataset.name
    epochs = counted(recipe.epochs, "epoch")
    return ModelCard(
        name=recipe.name,
        family=fitted.network.family,
        origin=f"{fitted.description} {start_name(recipe.weights)}, {epochs} on {data}, {recipe.size} px",
        input=fitted.input,
        output=fitted.output,
        weights_sha256=weights,
        seed=request.seed + recipe.seed_offset,
        synthetic=request.dataset.synthetic,
        split=split,
        recipe=dict(request.settings),
        recipe_sha256=fingerprint,
        hardware=_where(request.compute),
        versions=installed_versions(LIBRARIES),
    )


def _with_dice(card: ModelCard, fitted: Fitted, split: Split, device: str) -> ModelCard:
    """Measured as an evaluation measures it: frame by frame, on each frame's own grid."""
    engine = TorchEngine(fitted.network, device)
    predict = NetworkPredictor(engine, fitted.input, fitted.output, card.identity(engine.backend))

    def mean_dice(samples: Sequence[Sample]) -> float:
        return float(np.mean([overlap(predict(frame).mask, truth).dice for frame, truth in map(Sample.read, samples)]))

    return card.model_copy(
        update={"validation_dice": mean_dice(split.validation), "held_out_dice": mean_dice(split.held_out)}
    )
