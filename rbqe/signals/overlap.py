"""A mask against the ground truth, or against a map of probabilities."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from rbqe.core.prediction import Mask, Prediction, Probabilities
from rbqe.signals.descriptors import require_same_grid

_own_soft_dice: WeakKeyDictionary[Prediction, float] = WeakKeyDictionary()


@dataclass(frozen=True)
class Overlap:
    dice: float
    iou: float
    precision: float
    recall: float


def overlap(mask: Mask, truth: Mask) -> Overlap:
    """All four are 1 where both are empty (a frame rightly left blank), and 0 where only one is.

    >>> overlap(np.array([[True, True]]), np.array([[True, False]]))
    Overlap(dice=0.6666666666666666, iou=0.5, precision=0.5, recall=1.0)
    """
    require_same_grid(mask, truth)
    predicted, real, shared = (int(np.count_nonzero(pixels)) for pixels in (mask, truth, mask & truth))
    if not (predicted and real):
        return Overlap(*[float(predicted == real)] * 4)
    return Overlap(
        2 * shared / (predicted + real), shared / (predicted + real - shared), shared / predicted, shared / real
    )


def soft_dice(mask: Mask, probabilities: Probabilities) -> float:
    """2·Σ(p·y) / (Σp + Σy), and 0 for an empty mask. With a model's own map it is Soft Dice Confidence.

    >>> soft_dice(np.array([[True, False]]), np.array([[0.75, 0.25]]))
    0.75
    """
    inside = probabilities[mask]
    if not inside.size:
        return 0.0
    # OpenCV's sum is faster, but its last bit depends on where the array lies in memory.
    return float(2 * inside.sum(dtype=np.float64) / (probabilities.sum(dtype=np.float64) + inside.size))


def own_soft_dice(prediction: Prediction) -> float | None:
    """A mask against its own probabilities, where it has them. Several signals use it, so it is remembered."""
    if prediction not in _own_soft_dice and prediction.probabilities is not None:
        _own_soft_dice[prediction] = soft_dice(prediction.mask, prediction.probabilities)
    return _own_soft_dice.get(prediction)
