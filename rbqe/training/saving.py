"""Writing a trained model's folder: its weights, its history and its card."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rbqe.core.atomic import atomic_folder, write_bytes
from rbqe.core.console import log
from rbqe.core.hashing import file_sha256, short_hash
from rbqe.core.machine import installed_versions
from rbqe.data.datasets.dataset import Sample
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.dropout import dropout_graph
from rbqe.predictors.formats.card import (
    CARD_NAME,
    DROPOUT_GRAPH_NAME,
    GRAPH_NAME,
    ModelCard,
    SplitRecord,
    weights_sha256,
)
from rbqe.predictors.formats.description import Description
from rbqe.predictors.weights.fetch import start_name
from rbqe.training.graph import checked_graph
from rbqe.training.job import Fitted, TrainingJob, TrainRequest
from rbqe.training.labels import dice

LIBRARIES = ("rbqe", "torch", "lightning", "ultralytics", "transformers", "segmentation-models-pytorch")


def save_model(
    request: TrainRequest,
    job: TrainingJob,
    fitted: Fitted,
    fingerprint: str,
    history: Path,
) -> ModelCard:
    """Write the model to `request.destination`, which appears only once it is whole."""
    recipe, dataset, network = request.recipe, request.dataset, fitted.network
    data = "synthetic frames" if dataset.synthetic else dataset.name
    validation_dice, found = _measure(fitted, job.split.validation, job.compute.device)
    held_out_dice, _ = _measure(fitted, job.split.held_out, job.compute.device)
    if not found:
        log.warning(
            "%s finds nothing in any validation frame, so any Dice that it has comes from frames with no object. "
            "Train it for more epochs or on more frames.",
            recipe.name,
        )
    with atomic_folder(request.destination) as draft:
        network.save(draft)
        if history.exists():
            shutil.copyfile(history, draft / history.name)
        card = ModelCard(
            name=recipe.name,
            family=network.family,
            architecture=network.architecture,
            origin=f"{network.description} {start_name(recipe.weights)}, {recipe.schedule} on {data}, {recipe.size} px",
            # A quick referee that names classes has an output for each.
            classes=[] if network.family == "dinov2_quick" else dataset.masks.class_names,
            input=fitted.input,
            output=fitted.output,
            weights_sha256=weights_sha256(draft),
            int8=fitted.int8,
            seed=job.seed,
            synthetic=dataset.synthetic,
            split=_split_record(request, job),
            recipe=dict(request.settings),
            recipe_sha256=fingerprint,
            validation_dice=validation_dice,
            held_out_dice=held_out_dice,
            hardware=replace(job.compute, precision=fitted.precision or job.compute.precision).description,
            versions=installed_versions(LIBRARIES),
        )
        if card.family == "custom":
            description = Description(input=card.input, output=card.output, model=card.identity(""))
            write_bytes(draft / GRAPH_NAME, checked_graph(network.cpu(), description, job.split.validation))
            card = card.model_copy(update={"graph_sha256": file_sha256(draft / GRAPH_NAME)})
            if graph := dropout_graph(network, description):
                write_bytes(draft / DROPOUT_GRAPH_NAME, graph)
                card = card.model_copy(update={"dropout_graph_sha256": file_sha256(draft / DROPOUT_GRAPH_NAME)})
        card.save(draft / CARD_NAME)
    return card


def _split_record(request: TrainRequest, job: TrainingJob) -> SplitRecord:
    def hashes(samples: Sequence[Sample], prefix: str = "") -> dict[str, str]:
        return {prefix + sample.image: short_hash(job.digests[sample].frame) for sample in samples}

    return SplitRecord(
        dataset=request.dataset.name,
        seed=request.split_seed,
        train=hashes(job.split.train) | hashes(job.negatives, "negatives/"),
        validation=hashes(job.split.validation),
        held_out=hashes(job.split.held_out),
    )


def _measure(fitted: Fitted, samples: Sequence[Sample], device: str) -> tuple[float | None, bool]:
    """Return the mean Dice, measured on each frame's own grid as in an evaluation, and whether anything was found."""
    engine, dices, found = TorchEngine(fitted.network, device), [], False
    for frame, truth in map(Sample.read_labelled, samples):
        prediction = fitted.output.decode(engine(fitted.input.prepare(frame)), fitted.input, frame.shape[:2])
        dices.append(dice(prediction.mask, truth))
        found |= not prediction.empty
    return (float(np.mean(dices)) if dices else None), found
