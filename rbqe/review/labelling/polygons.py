"""A mask as polygons that a person can edit. Formats differ in how they fill a polygon, so there are two kinds."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import KDTree

from rbqe.core.prediction import Mask

TOLERANCE_PIXELS = 1.0
_LARGEST_CHANGE_OF_AREA = 0.02
_INSIDE_A_PIXEL = np.array([[-0.4, -0.4], [0.4, -0.4], [0.4, 0.4], [-0.4, 0.4]])


def corner_polygons(mask: Mask) -> list[np.ndarray]:
    """One array of x, y for each region, around the outer corners of its pixels. COCO fills what lies inside.

    >>> corner_polygons(np.array([[0, 1, 1], [0, 1, 1]], dtype=bool))[0].tolist()
    [[1, 0], [1, 2], [3, 2], [3, 0]]
    """
    # OpenCV traces the centres of the outermost pixels. At twice the size, those round to the pixels' outer corners.
    return _regions(mask.repeat(2, axis=0).repeat(2, axis=1), lambda contour: (contour + 1) // 2)


def centre_polygons(mask: Mask) -> list[np.ndarray]:
    """One array of x, y for each region, through the centres of its outermost pixels. YOLO fills the outline too."""
    regions = _regions(np.ascontiguousarray(mask), lambda contour: contour)
    # A dot or a line has too few points for a polygon.
    return [0.5 + (points if len(points) > 2 else points[[0, 0, -1, -1]] + _INSIDE_A_PIXEL) for points in regions]


def _regions(mask: Mask, to_points: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    rings, parents = [_simplified(to_points(contour)) for contour in contours], hierarchy[0, :, 3].tolist()
    regions = {index: ring for index, ring in enumerate(rings) if parents[index] < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            regions[parent] = _with_hole(regions[parent], hole)
    return list(regions.values())


def _simplified(contour: np.ndarray) -> np.ndarray:
    simple, area = cv2.approxPolyDP(contour, TOLERANCE_PIXELS, closed=True), cv2.contourArea(contour)
    # A speck or a thin line would lose much of its area.
    return (simple if abs(cv2.contourArea(simple) - area) < _LARGEST_CHANGE_OF_AREA * area else contour)[:, 0]


def _with_hole(outline: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Neither format has holes, so a hole is joined to its region's outline by a cut of no width."""
    distances, nearest = KDTree(outline).query(hole)
    start = int(distances.argmin())
    cut = nearest[start]
    return np.concatenate([outline[: cut + 1], hole[start:], hole[: start + 1], outline[cut:]])
