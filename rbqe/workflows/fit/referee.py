"""Training the referee at either effort, and cross-fitting it where its training frames must calibrate the gate too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from scipy.cluster.hierarchy import DisjointSet

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, pixels_sha256, short_hash
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction, Predictor
from rbqe.data.datasets.layouts import Dataset, Sample
from rbqe.predictors.loading import load_predictor
from rbqe.predictors.weights.fetch import check_weights
from rbqe.training.quick import sizes
from rbqe.workflows.fit.request import REFEREE, FitData, FitRequest

FOLDS = 5


class Trainer(Protocol):
    def train(self, destination: Path) -> None:
        """Write the referee that has learnt from all frames, unless it is there already."""

    def predictor(self, samples: Sequence[Sample]) -> Predictor:
        """A referee that has learnt from `samples` alone."""


def trainer_for(request: FitRequest, dataset: Dataset, data: FitData, work: Path) -> Trainer:
    check_weights(request.weights, "--weights")
    if not any(sample.read()[1].any() for sample in dataset.samples):
        raise InputError(
            f"Every mask of {dataset.name} is empty, so a referee could learn nothing from it. "
            "Check how its masks are read with `rbqe data check`."
        )
    if request.effort == "full":
        return _FullTrainer(request, dataset, work)
    from rbqe.training.quick.trainer import QuickTrainer

    size = sizes.REAL_TIME if request.real_time else sizes.STANDARD
    return QuickTrainer(dataset, data.negatives, data.digests, request.weights, size, work)


class _FullTrainer:
    def __init__(self, request: FitRequest, dataset: Dataset, work: Path) -> None:
        self._request, self._dataset, self._work = request, dataset, work

    def train(self, destination: Path) -> None:
        self._train(self._dataset.samples, destination)

    def predictor(self, samples: Sequence[Sample]) -> Predictor:
        folder = self._work / short_hash(json_sha256([sample.image for sample in samples])) / REFEREE
        self._train(samples, folder)
        return load_predictor(folder)

    def _train(self, samples: Sequence[Sample], destination: Path) -> None:
        from rbqe.training.referee import finetune_referee

        # The user's split has been used up by now, and training makes its own.
        dataset = replace(self._dataset, samples=[replace(sample, split="") for sample in samples])
        finetune_referee(dataset, self._request.negatives, destination, weights=self._request.weights)


class CrossFitted:
    """Stands in for the referee on its own training frames. Each is predicted by a referee that never saw its group."""

    def __init__(
        self, trainer: Trainer, folds: Sequence[Sequence[Sample]], data: FitData, identity: ModelIdentity
    ) -> None:
        self._trainer, self.folds = trainer, folds
        self._fold_of = {data.digests[sample].frame: number for number, fold in enumerate(folds) for sample in fold}
        self.identity = identity.model_copy(update={"trained_on": ()})

    @cached_property
    def predictors(self) -> list[Predictor]:
        predictors = []
        for number, fold in enumerate(self.folds, 1):
            log.info("Cross-fitting: training referee %d of %d.", number, len(self.folds))
            rest = [sample for other in self.folds if other is not fold for sample in other]
            predictors.append(self._trainer.predictor(rest))
        return predictors

    def __call__(self, frame: Frame) -> Prediction:
        return self.predictors[self._fold_of[pixels_sha256(frame)]](frame)


def deal_folds(dataset: Dataset, data: FitData) -> list[list[Sample]]:
    """Folds of about equal size. A group stays in one fold, and so do copies of a frame."""
    linked, units = DisjointSet(), defaultdict(list)
    for sample in dataset.samples:
        pair = data.digests[sample].frame, (sample.group,) if sample.group else data.digests[sample].frame
        for member in pair:
            linked.add(member)
        linked.merge(*pair)
    for sample in dataset.samples:
        units[linked[data.digests[sample].frame]].append(sample)
    if len(units) < 2:
        raise InputError(
            f"{dataset.name} is a single group, so a referee cannot learn from one part and be tested on another. "
            "Add frames of other patients, or give --train as well."
        )
    folds: list[list[Sample]] = [[] for _ in range(min(FOLDS, len(units)))]
    for unit in sorted(units.values(), key=len, reverse=True):
        min(folds, key=len).extend(unit)
    return folds
