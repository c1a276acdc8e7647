"""From a recipe and a data set to a trained model in its folder."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import torch
from lightning.pytorch.loggers import Logger

from rbqe.core.atomic import sole_writer
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.moved import with_released_targets
from rbqe.core.words import counted
from rbqe.data.datasets.layouts import Sample, polyp_free_samples
from rbqe.data.datasets.split import Digest, Split, read_digests, split_samples
from rbqe.predictors.engines.gpu import gpu_problem
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, weights_sha256
from rbqe.training.history import History
from rbqe.training.job import Fitted, Recipe, TrainingJob, TrainRequest
from rbqe.training.pace import cpu_seconds, duration
from rbqe.training.saving import save_model

_MEANT_FOR_A_GPU = 20
"""Seconds of one core for each frame, over all epochs."""


def train_model(request: TrainRequest, tracking: Callable[[], AbstractContextManager[Sequence[Logger]]]) -> ModelCard:
    """Train the model, resume its training, or find it already trained. It reaches its folder only when finished."""
    recipe, dataset = request.recipe, request.dataset
    if dataset.volumes:
        raise InputError(f"{dataset.name} holds 3D volumes, but rbqe trains only on 2D images. Export its slices.")
    _warn_if_slow(request)
    digests = read_digests(dataset.samples)
    split = split_samples(digests, request.split_seed)
    negatives = read_digests(polyp_free_samples(Path(recipe.negatives).expanduser()) if recipe.negatives else [])
    # Progressive resizing is a shortcut, so a model that was trained without it serves at least as well.
    at_full_size = {key: value for key, value in request.settings.items() if key != "progressive_resizing"}
    full_size_fingerprint = _fingerprint(replace(request, settings=at_full_size), split, digests, negatives)
    fingerprint = (
        _fingerprint(request, split, digests, negatives) if recipe.progressive_resizing else full_size_fingerprint
    )
    checkpoints = request.destination.parent / ".training"
    busy = f"Another process is training {recipe.name} into {request.destination}."
    with sole_writer(checkpoints / recipe.name, busy):
        if (card := _already_trained(request, {fingerprint, full_size_fingerprint})) is not None:
            return card
        _require_objects(request, split)
        folder = checkpoints / f"{recipe.name}-{short_hash(fingerprint)}"
        if request.overwrite:
            shutil.rmtree(folder, ignore_errors=True)
        _announce(request, split)
        history = History(folder / "history.csv")
        seed = recipe.model_seed(request.seed)
        job = TrainingJob(
            dataset, split, list(negatives), digests | negatives, seed, folder, request.compute, [history]
        )
        with tracking() as trackers:
            fitted = _fit(recipe, job, history, trackers)
        card = save_model(request, job, fitted, fingerprint, history.path)
        shutil.rmtree(folder)
    return card


def _fingerprint(
    request: TrainRequest, split: Split, digests: Mapping[Sample, Digest], negatives: Mapping[Sample, Digest]
) -> str:
    """Hash all that decides the model. Users' trained models hold this hash, so its parts must never change."""
    seen = [[(digests[sample].frame, digests[sample].truth) for sample in part] for part in vars(split).values()]
    settings = with_released_targets(dict(request.settings))
    return json_sha256(settings, request.seed, seen, [digest.frame for digest in negatives.values()])


def _fit(recipe: Recipe, job: TrainingJob, history: History, trackers: Sequence[Logger]) -> Fitted:
    if job.compute.devices == 1:
        return recipe.fit(replace(job, loggers=[*job.loggers, *trackers]))
    # A tracker's run cannot follow into the spawned processes, so it gets the history afterwards.
    fitted = recipe.fit(job)
    for tracker in trackers:
        history.replay(tracker)
    return fitted


def _warn_if_slow(request: TrainRequest) -> None:
    recipe, compute = request.recipe, request.compute
    if compute.accelerator == "auto" and (problem := gpu_problem()):
        log.warning(problem)
    cost = (recipe.cpu_seconds_per_frame or 0) * recipe.epochs
    if compute.device != "cpu" or cost < _MEANT_FOR_A_GPU:
        return
    seconds = cpu_seconds(cost, len(request.dataset.samples), torch.get_num_threads())
    log.warning(
        "%s: on this CPU, training takes roughly %s in fp32, and less with bf16. "
        "These settings are meant for a GPU; profile=cpu is made for two cores.",
        recipe.name,
        duration(seconds),
    )


def _require_objects(request: TrainRequest, split: Split) -> None:
    """A model that never sees an object learns to find none, and then scores a perfect Dice on empty truths."""
    if not any(sample.read()[1].any() for sample in split.train):
        raise InputError(
            f"No training frame of {request.dataset.name} shows an object, so there is nothing to learn. "
            "Check its masks, and the setting data.classes."
        )


def _announce(request: TrainRequest, split: Split) -> None:
    name, dataset = request.recipe.name, request.dataset
    log.info(
        "%s: training on %s of %s, validating on %d and holding out %d (%s). It runs on %s.",
        name,
        counted(len(split.train), "frame"),
        dataset.name,
        len(split.validation),
        len(split.held_out),
        "your own split" if dataset.has_split else "a random split",
        request.compute.description,
    )
    if len(dataset.masks.class_names) > 1:
        log.warning(
            "%s learns the classes %s as one object. To learn only one of them, name it with data.classes=.",
            name,
            ", ".join(dataset.masks.class_names),
        )


def _already_trained(request: TrainRequest, fingerprints: set[str]) -> ModelCard | None:
    if request.overwrite or not request.destination.exists():
        return None
    card = ModelCard.load(request.destination / CARD_NAME)
    if card.recipe_sha256 not in fingerprints:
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
