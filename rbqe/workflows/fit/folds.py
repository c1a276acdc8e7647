"""Dividing frames that must both teach the referee and calibrate the gate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, pixels_sha256
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Frame, Masks, Prediction, Predictor
from rbqe.data.datasets.copies import find_copies
from rbqe.data.datasets.layouts import Dataset, Sample
from rbqe.data.masks.label_maps import Classes
from rbqe.gate.record import Promise
from rbqe.stats.bounds import fewest_groups
from rbqe.workflows.fit.data import FitData
from rbqe.workflows.fit.referee import Trainer

FOLDS = 5
KEPT_FOR_A_PROMISE = 5
"""A certified promise keeps this many times the groups that a gate with no mistake would need."""


class CrossFitted:
    """Stands in for the referee on its own training frames. Each is predicted by a referee that never saw its group."""

    def __init__(self, trainer: Trainer, folds: Sequence[Sequence[Sample]], data: FitData, referee: object) -> None:
        self._trainer, self.folds = trainer, folds
        digests = ((number, data.digests[sample]) for number, fold in enumerate(folds) for sample in fold)
        self._fold_of = {frame: number for number, digest in digests for frame in digest.slices or [digest.frame]}
        self.many_classes, self.neighbours = (getattr(referee, name, False) for name in ("many_classes", "neighbours"))
        self._predictors: list[Predictor] = []
        self.identity = identity_of(referee).model_copy(update={"trained_on": ()})
        learnt = [[(data.digests[one].frame, data.digests[one].truth) for one in fold] for fold in folds]
        self.key = json_sha256(trainer.key, learnt)
        """A hash of all that the folds' referees learn from."""

    def train_folds(self) -> None:
        for number in range(len(self._predictors), len(self.folds)):
            log.info("Cross-fitting: training referee %d of %d.", number + 1, len(self.folds))
            rest = [sample for other, fold in enumerate(self.folds) if other != number for sample in fold]
            self._predictors.append(self._trainer.predictor(rest))

    def __call__(self, frame: Frame) -> Prediction:
        return self._predictor_for(frame)(frame)

    def classes(self, frame: Frame, classes: Classes) -> Masks:
        return self._predictor_for(frame).classes(frame, classes)

    def _predictor_for(self, frame: Frame) -> Any:
        return self._predictors[self._fold_of[pixels_sha256(frame)]]


def deal_folds(dataset: Dataset, data: FitData) -> list[list[Sample]]:
    """Folds of about equal size."""
    if len(units := independent_units(dataset, data)) < 2:
        raise InputError(
            f"{dataset.name} is a single group, or its groups share near-copies of a frame. So a referee cannot learn "
            "from one part and be tested on another. Add frames of other patients, or give --train as well."
        )
    folds: list[list[Sample]] = [[] for _ in range(min(FOLDS, len(units)))]
    for unit in sorted(units, key=len, reverse=True):
        min(folds, key=len).extend(unit)
    return folds


def spare_frames(dataset: Dataset, data: FitData, promise: Promise) -> list[Sample]:
    """Those of up to a third of the groups, which a certified promise can do without.

    The rest must stay a fair sample, so the choice looks at neither labels nor a group's size.
    """
    units = independent_units(dataset, data)
    units.sort(key=lambda unit: json_sha256(unit[0].group or data.digests[unit[0]].frame))
    kept = KEPT_FOR_A_PROMISE * fewest_for(promise)
    return [sample for unit in units[: max(min(len(units) // 3, len(units) - kept), 0)] for sample in unit]


def fewest_for(promise: Promise) -> int:
    return fewest_groups(promise.loss_limit, 1 - (promise.confidence or 0))


def independent_units(dataset: Dataset, data: FitData) -> list[list[Sample]]:
    """The smallest parts that may be on different sides. A group stays whole, and so do a frame and its near-copies."""
    samples, hashes = dataset.samples, data.perceptual_hashes(dataset.samples)
    unit_of = pd.factorize(pd.Series([sample.group or number for number, sample in enumerate(samples)]))[0]
    for copies in find_copies(hashes, hashes):
        if len(linked := np.unique(unit_of[copies])) > 1:
            unit_of[np.isin(unit_of, linked)] = linked[0]
    return [[samples[number] for number in np.flatnonzero(unit_of == unit)] for unit in np.unique(unit_of)]
