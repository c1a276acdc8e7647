"""Baselines from the shape of the primary's mask."""

import math

import cv2
import numpy as np

from rbqe.core.prediction import Mask, Prediction
from rbqe.signals.catalog import Signal, signals


def morphology(mask: Mask) -> dict[str, float]:
    """Circularity, solidity and aspect ratio; all 0 for an empty mask.

    Circularity is 4πA/L², with A all foreground pixels and L the length of the largest outer contour.
    Solidity is that contour's area over its convex hull's, and the aspect ratio its box's short side over the long.

    >>> morphology(np.ones((5, 10), dtype=bool))["aspect_ratio"]
    0.5
    """
    rows = np.flatnonzero(mask.any(axis=1))
    if not rows.size:
        return {"circularity": 0.0, "solidity": 0.0, "aspect_ratio": 0.0}
    mask = mask[rows[0] : rows[-1] + 1]
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(contours, key=lambda contour: (cv2.contourArea(contour), cv2.arcLength(contour, True)))
    length = cv2.arcLength(largest, True)
    hull_area = cv2.contourArea(cv2.convexHull(largest))
    _, _, width, height = cv2.boundingRect(largest)
    return {
        "circularity": 4 * math.pi * int(np.count_nonzero(mask)) / length**2 if length else 0.0,
        "solidity": cv2.contourArea(largest) / hull_area if hull_area else 0.0,
        "aspect_ratio": min(width, height) / max(width, height),
    }


@signals(
    # Holes, specks and a few pixels' coarse outline can all take circularity past 1.
    Signal("circularity", "Circularity", bounds=(0, math.inf)),
    Signal("solidity", "Solidity"),
    Signal("aspect_ratio", "Aspect ratio"),
)
def shape_signals(primary: Prediction) -> dict[str, float]:
    """They describe an outline, so a volume has none of them."""
    return morphology(primary.mask) if primary.mask.ndim == 2 else {}
