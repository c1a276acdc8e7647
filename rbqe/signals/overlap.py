"""A mask against the ground truth, or against a map of probabilities."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from rbqe.core.prediction import Mask, Prediction, Probabilities
from rbqe.signals.descriptors import require_same_grid

_remembered: WeakKeyDictionary[Prediction, "SoftOverlap"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Overlap:
    dice: float
    iou: float
    precision: float
    recall: float


def overlap(mask: Mask, truth: Mask, truth_area: int | None = None) -> Overlap:
    """All four are 1 where both are empty (a frame rightly left blank), and 0 where only one is.

    >>> overlap(np.array([[True, True]]), np.array([[True, False]]))
    Overlap(dice=0.6666666666666666, iou=0.5, precision=0.5, recall=1.0)
    """
    require_same_grid(mask, truth)
    predicted, shared = int(np.count_nonzero(mask)), int(np.count_nonzero(mask & truth))
    real = int(np.count_nonzero(truth)) if truth_area is None else truth_area
    if not (predicted and real):
        return Overlap(*[float(predicted == real)] * 4)
    return Overlap(
        2 * shared / (predicted + real), shared / (predicted + real - shared), shared / predicted, shared / real
    )


@dataclass(frozen=True)
class SoftOverlap:
    dice: float
    """2·Σ(p·y) / (Σp + Σy). With a model's own map, it is Soft Dice Confidence."""
    precision: float
    """The mean probability inside the mask."""


def soft_overlap(mask: Mask, probabilities: Probabilities) -> SoftOverlap:
    """Both are 0 for an empty mask.

    >>> soft_overlap(np.array([[True, False]]), np.array([[0.75, 0.75]]))
    SoftOverlap(dice=0.6, precision=0.75)
    """
    inside = probabilities[mask]
    if not inside.size:
        return SoftOverlap(0.0, 0.0)
    # `cv2.sumElems` is faster still, but its last bit depends on where the array lies in memory.
    by_column = cv2.reduce(probabilities.reshape(-1, mask.shape[-1]), 0, cv2.REDUCE_SUM, dtype=cv2.CV_64F)
    shared = float(inside.sum(dtype=np.float64))
    return SoftOverlap(2 * shared / (float(by_column.sum()) + inside.size), shared / inside.size)


def own_soft_overlap(prediction: Prediction) -> SoftOverlap | None:
    """A mask against its own probabilities, where it has them. Several signals use it, so it is remembered."""
    if prediction not in _remembered and prediction.probabilities is not None:
        _remembered[prediction] = soft_overlap(prediction.mask, prediction.probabilities)
    return _remembered.get(prediction)
