"""The referee's trainer at either effort, and the record of what the referee learnt from."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.core.prediction import Predictor
from rbqe.core.stored import StoredRecord
from rbqe.data.datasets.layouts import Dataset, Sample
from rbqe.data.groups import folder_groups
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, weights_sha256
from rbqe.scores.meta import load_meta
from rbqe.training.quick import sizes
from rbqe.training.quick.features import Task
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.data import FitData
from rbqe.workflows.fit.request import CACHE, TRAINED, FitRequest

TRAINING_RECORD = Path(REFEREE, "training.json")


class TrainingRecord(StoredRecord):
    """It describes the referee as it was before any tuning on a site."""

    key: str
    """The trainer's."""
    cross_fitted: bool
    """The referee learnt from `--validation`."""
    patients: list[str]
    perceptual_hashes: list[str] = []

    @classmethod
    def of_bundle(cls, bundle: Path, card: ModelCard) -> "TrainingRecord":
        """A bundle of version 1 has no record, so it is pieced together from the other files."""
        if (bundle / TRAINING_RECORD).is_file():
            return cls.load(bundle / TRAINING_RECORD)
        # The scores list no training frames for a referee whose folds stood in for it.
        scored = meta.model(REFEREE) if (meta := load_meta(bundle / SCORES)) else None
        cross_fitted = not scored.identity.trained_on if scored else (bundle / CACHE / "cross-fitted").exists()
        patients = set(folder_groups([*card.split.train, *card.split.validation]).values()) - {""}
        return cls(key=card.recipe_sha256, cross_fitted=cross_fitted, patients=sorted(patients))


class Trainer(Protocol):
    @property
    def key(self) -> str:
        """A hash of all that the referee learns from."""

    def train(self, destination: Path) -> None:
        """Write the referee that has learnt from all frames."""

    def predictor(self, samples: Sequence[Sample]) -> Predictor:
        """A referee that has learnt from `samples` alone."""


def trainer_for(request: FitRequest, datasets: Sequence[Dataset], data: FitData, work: Path) -> Trainer:
    for dataset in datasets:
        if not any(data.digests[sample].found for sample in dataset.samples):
            raise InputError(
                f"Every mask of {dataset.name} is empty, so a referee could learn nothing from it. Check how its "
                "masks are read with `rbqe data check`. Frames with nothing to find belong in --negatives."
            )
    found = {name for dataset in datasets for sample in dataset.samples for name in data.digests[sample].found}
    if unseen := [name for name in request.classes if name not in found]:
        raise InputError(
            f"No mask that the referee would learn from holds the class {unseen[0]!r}. Check its label in --classes, "
            "or name only the other classes there."
        )
    dataset, digests = datasets[0], dict(data.digests)
    if len(datasets) > 1:
        # The model's card lists its frames by name, and names repeat across data sets.
        renamed = {
            replace(sample, image=f"{number}/{sample.image}"): digests[sample]
            for number, part in enumerate(datasets, 1)
            for sample in part.samples
        }
        name, synthetic = " + ".join(part.name for part in datasets), any(part.synthetic for part in datasets)
        dataset, digests = replace(dataset, name=name, samples=list(renamed), synthetic=synthetic), digests | renamed
    if request.effort == "full":
        from rbqe.training.referee import FullTrainer

        assert isinstance(request.negatives, Path | None)
        return FullTrainer(dataset, request.negatives, digests, request.weights, work)
    from rbqe.training.quick.trainer import QuickTrainer

    # Slice by slice, the larger referee took four times as long and was no better.
    size = sizes.REAL_TIME if request.real_time or dataset.volumes else sizes.STANDARD
    task = Task(request.classes, dataset.volumes)
    return QuickTrainer(dataset, data.negatives, digests, request.weights, size, work, task)


def trained_referee(request: FitRequest, trainer: Trainer) -> Path:
    """The folder of the trainer's referee, which is trained unless the bundle or its cache holds it."""
    own, folder = request.out / REFEREE, request.out / TRAINED / short_hash(trainer.key) / REFEREE
    if is_whole(own) and ModelCard.load(own / CARD_NAME).recipe_sha256 == trainer.key:
        return own
    if not is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        trainer.train(folder)
    return folder


def is_whole(model: Path) -> bool:
    return (model / CARD_NAME).is_file() and ModelCard.load(model / CARD_NAME).weights_sha256 == weights_sha256(model)
