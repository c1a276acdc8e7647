"""A mask against the ground truth, or against a map of probabilities."""

from dataclasses import dataclass

import cv2
import numpy as np

from rbqe.core.prediction import Mask, Probabilities
from rbqe.signals.descriptors import require_same_grid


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
    drawn, real, shared = (int(np.count_nonzero(pixels)) for pixels in (mask, truth, mask & truth))
    if not (drawn and real):
        return Overlap(*[float(drawn == real)] * 4)
    return Overlap(2 * shared / (drawn + real), shared / (drawn + real - shared), shared / drawn, shared / real)


def soft_dice(mask: Mask, probabilities: Probabilities) -> float:
    """2·Σ(p·y) / (Σp + Σy), and 0 for an empty mask. With a model's own map it is Soft Dice Confidence.

    >>> soft_dice(np.array([[True, False]]), np.array([[0.75, 0.25]]))
    0.75
    """
    inside = probabilities[mask]
    if not inside.size:
        return 0.0
    # OpenCV would take a volume's last axis for channels.
    rows = probabilities.reshape(-1, probabilities.shape[-1])
    return float(2 * inside.sum(dtype=np.float64) / (cv2.sumElems(rows)[0] + inside.size))
