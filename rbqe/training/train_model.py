"""From a recipe and a data set to a trained model in its folder."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import Logger

from rbqe.core.atomic import atomic_folder, sole_writer, write_bytes
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256, short_hash
from rbqe.core.machine import hardware, installed_versions
from rbqe.core.moved import with_released_targets
from rbqe.core.plural import counted
from rbqe.data.datasets.layouts import Dataset, Sample, polyp_free_samples
from rbqe.data.datasets.split import Digest, Split, read_digests, split_samples
from rbqe.predictors.architectures.fetch import start_name
from rbqe.predictors.engines.gpu import gpu_problem
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.formats.card import CARD_NAME, GRAPH_NAME, ModelCard, SplitRecord, weights_sha256
from rbqe.predictors.formats.description import Description
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.signals.overlap import overlap
from rbqe.training.graph import checked_graph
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
    """Train from the start, whatever is already there."""
    replace_outdated: bool = False
    """Replace a model in `destination` that was trained with other settings or data, instead of refusing."""


def train_model(request: TrainRequest, tracking: Callable[[], AbstractContextManager[Sequence[Logger]]]) -> ModelCard:
    """Train, resume, or find the model already trained. It reaches its folder only when it is finished."""
    recipe = request.recipe
    if request.compute.accelerator == "auto" and (problem := gpu_problem()):
        log.warning(problem)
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
    checkpoints = request.destination.parent / ".training"
    with sole_writer(
        checkpoints / recipe.name, f"Another process is training {recipe.name} into {request.destination}."
    ):
        if (card := _already_trained(request, fingerprint)) is not None:
            return card
        folder = checkpoints / f"{recipe.name}-{short_hash(fingerprint)}"
        if request.overwrite:
            shutil.rmtree(folder, ignore_errors=True)
        sizes = " / ".join(str(len(part)) for part in vars(split).values())
        log.info("%s: %s, split %s, on %s.", recipe.name, request.dataset.name, sizes, _where(request.compute))
        history = History(folder / "history.csv")
        job = TrainingJob(split, list(negatives), recipe.model_seed(request.seed), folder, request.compute, [history])
        with tracking() as trackers:
            fitted = _fit(recipe, job, history, trackers)
        with atomic_folder(request.destination) as draft:
            fitted.network.save(draft)
            shutil.copyfile(history.path, draft / history.path.name)
            card = _card(
                request, fitted, _record(request, split, digests, negatives), weights_sha256(draft), fingerprint
            )
            card = _with_dice(card, fitted, split, request.compute.device)
            if card.family == "custom":
                card = _with_graph(card, fitted, split, draft)
            card.save(draft / CARD_NAME)
        shutil.rmtree(folder)
    return card


def portable_weights(weights: str | None) -> str | None:
    """Return the weights setting as a card stores it: without a path of this machine, which is no part of a recipe."""
    local = Path(str(weights)).expanduser()
    return local.resolve().name if local.exists() else weights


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


def _already_trained(request: TrainRequest, fingerprint: str) -> ModelCard | None:
    if request.overwrite or not request.destination.exists():
        return None
    card = ModelCard.load(request.destination / CARD_NAME)
    if card.recipe_sha256 != fingerprint:
        if request.replace_outdated:
            return None
        raise InputError(
            f"{request.destination} holds a model trained with other settings or data. "
            "Replace it with overwrite=true, or keep both by giving this one another model.name."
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
        architecture=fitted.network.architecture,
        origin=f"{fitted.description} {start_name(recipe.weights)}, {epochs} on {data}, {recipe.size} px",
        input=fitted.input,
        output=fitted.output,
        weights_sha256=weights,
        seed=recipe.model_seed(request.seed),
        synthetic=request.dataset.synthetic,
        split=split,
        recipe=dict(request.settings),
        recipe_sha256=fingerprint,
        hardware=_where(replace(request.compute, precision=fitted.precision or request.compute.precision)),
        versions=installed_versions(LIBRARIES),
    )


def _with_graph(card: ModelCard, fitted: Fitted, split: Split, folder: Path) -> ModelCard:
    description = Description(input=card.input, output=card.output, model=card.identity(""))
    write_bytes(folder / GRAPH_NAME, checked_graph(fitted.network.cpu(), description, split.validation))
    return card.model_copy(update={"graph_sha256": file_sha256(folder / GRAPH_NAME)})


def _with_dice(card: ModelCard, fitted: Fitted, split: Split, device: str) -> ModelCard:
    """Measured as an evaluation measures it: frame by frame, on each frame's own grid."""
    engine = TorchEngine(fitted.network, device)
    predict = NetworkPredictor(engine, fitted.input, fitted.output, card.identity(engine.backend))

    def mean_dice(samples: Sequence[Sample]) -> float:
        return float(np.mean([overlap(predict(frame).mask, truth).dice for frame, truth in map(Sample.read, samples)]))

    return card.model_copy(
        update={"validation_dice": mean_dice(split.validation), "held_out_dice": mean_dice(split.held_out)}
    )
