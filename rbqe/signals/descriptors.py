"""The paper's five descriptors of agreement between two masks."""

import math
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Prediction, as_mask
from rbqe.signals.catalog import SIGNALS, Signal, signals

BOUNDARY_TOLERANCE = 3.0
MAX_BOUNDARY_TOLERANCE = 100.0
_FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

Plane = NDArray[np.uint8]
Profiles = tuple[NDArray[np.int32], NDArray[np.int32]]
Window = tuple[slice, ...]


@dataclass(frozen=True)
class Agreement:
    agreement_dice: float
    agreement_iou: float
    area_ratio: float
    boundary_agreement: float
    centroid_distance: float


def agreement(
    primary_mask: Prediction | ArrayLike,
    referee_mask: Prediction | ArrayLike,
    boundary_tolerance: float = BOUNDARY_TOLERANCE,
) -> Agreement:
    """The five descriptors of two masks on one grid. `boundary_tolerance` is in pixels.

    >>> primary, referee = np.zeros((2, 8, 8), dtype=bool)
    >>> primary[0:4, 0:4] = referee[0:4, 2:6] = True
    >>> agreement(primary, referee).agreement_dice
    0.5
    """
    first, second = (m.mask if isinstance(m, Prediction) else as_mask(m) for m in (primary_mask, referee_mask))
    require_same_grid(first, second)
    require_boundary_tolerance(boundary_tolerance)
    primary, referee = _crop_to_both(first.view(np.uint8), second.view(np.uint8))
    primary_area, referee_area = _count(primary), _count(referee)
    if not (primary_area and referee_area):
        return Agreement(0.0, 0.0, float(primary_area == referee_area), 0.0, 1.0)
    shared = _count(primary & referee)
    profiles = _profiles(primary), _profiles(referee)
    offset = math.dist(_centroid(profiles[0], primary_area), _centroid(profiles[1], referee_area))
    return Agreement(
        agreement_dice=2 * shared / (primary_area + referee_area),
        agreement_iou=shared / (primary_area + referee_area - shared),
        area_ratio=min(primary_area, referee_area) / max(primary_area, referee_area),
        boundary_agreement=_boundary_f1(primary, referee, boundary_tolerance, _meeting(*profiles, boundary_tolerance)),
        centroid_distance=offset / math.hypot(*first.shape),
    )


@signals(
    Signal("agreement_dice", "Agreement Dice"),
    Signal("agreement_iou", "Agreement IoU"),
    Signal("area_ratio", "Area ratio"),
    Signal("boundary_agreement", "Boundary agreement"),
    Signal("centroid_distance", "Centroid distance", higher_is_better=False),
)
def descriptors(primary: Prediction, referee: Prediction, *, boundary_tolerance: float) -> dict[str, float]:
    return vars(agreement(primary, referee, boundary_tolerance))


DESCRIPTORS = tuple(record for record in SIGNALS.values() if record.function is descriptors)


def require_same_grid(first: Mask, second: Mask) -> None:
    if first.shape != second.shape:
        raise InputError(f"The masks have shapes {first.shape} and {second.shape}. Bring both to the frame's grid.")


def require_boundary_tolerance(tolerance: object) -> None:
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= MAX_BOUNDARY_TOLERANCE:
        raise InputError(f"The boundary tolerance must be 0 to {MAX_BOUNDARY_TOLERANCE:g} pixels, not {tolerance!r}.")


def _crop_to_both(first: Plane, second: Plane) -> tuple[Plane, Plane]:
    # All that is cut away is background, as the outside of an image is, so no descriptor changes.
    # Sums find the box three times as fast as `cv2.boundingRect` does.
    rows = (_sums(first, 1) + _sums(second, 1)).nonzero()[0]
    band = np.s_[rows[0] : rows[-1] + 1] if rows.size else np.s_[:1]
    columns = (_sums(first[band], 0) + _sums(second[band], 0)).nonzero()[0]
    box = band, np.s_[columns[0] : columns[-1] + 1] if columns.size else np.s_[:1]
    crops = first[box], second[box]
    # Pillow stores True as 255, and a view of its booleans shows that.
    return (crops[0] != 0).view(np.uint8), (crops[1] != 0).view(np.uint8)


def _sums(mask: Plane, axis: int) -> NDArray[np.int32]:
    return cv2.reduce(mask, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()


def _profiles(mask: Plane) -> Profiles:
    return _sums(mask, 1), _sums(mask, 0)


def _centroid(profiles: Profiles, area: int) -> list[float]:
    return [int(sums @ np.arange(sums.size)) / area for sums in profiles]


def _meeting(first: Profiles, second: Profiles, tolerance: float) -> Window:
    """The box that holds every pixel of either mask that can lie within the tolerance of the other."""
    window, reach = [], int(tolerance)
    for along_axis in zip(first, second, strict=True):
        one, other = (sums.nonzero()[0] for sums in along_axis)
        window.append(slice(max(one[0], other[0], reach) - reach, min(one[-1], other[-1]) + reach + 1))
    return tuple(window)


def _boundary_f1(primary: Plane, referee: Plane, tolerance: float, meeting: Window) -> float:
    if not primary[meeting].size:
        return 0.0
    primary_edge, referee_edge = _boundary(primary), _boundary(referee)
    precision = _count_near(primary_edge[meeting], referee_edge[meeting], tolerance) / _count(primary_edge)
    recall = _count_near(referee_edge[meeting], primary_edge[meeting], tolerance) / _count(referee_edge)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: Plane) -> Plane:
    return mask ^ cv2.erode(mask, _FOUR_NEIGHBOURS, borderType=cv2.BORDER_CONSTANT, borderValue=0)


def _count_near(edge: Plane, other: Plane, tolerance: float) -> int:
    return _count(edge & cv2.dilate(other, _disk(tolerance)))


def _count(pixels: Plane) -> int:
    return int(np.count_nonzero(pixels))


@lru_cache
def _disk(radius: float) -> Plane:
    steps = np.arange(-int(radius), int(radius) + 1)
    return (np.sqrt(steps[:, None] ** 2 + steps**2) <= radius).astype(np.uint8)
