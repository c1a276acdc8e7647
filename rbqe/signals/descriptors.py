"""The paper's five descriptors of agreement between two masks."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Prediction, as_mask
from rbqe.signals import packed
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
    *,
    spacing: Sequence[float] | None = None,
) -> Agreement:
    """The five descriptors of two masks on one grid, in 2D or 3D.

    Args:
        primary_mask: Booleans, zero and one other value, probabilities, or a `Prediction`.
        referee_mask: The same, of the same shape.
        boundary_tolerance: How far apart two boundaries may lie and still agree: in millimetres with a spacing,
            and else in pixels.
        spacing: The millimetres from one voxel to the next, in the order of the array's axes. A volume needs it.

    >>> primary, referee = np.zeros((2, 8, 8), dtype=bool)
    >>> primary[0:4, 0:4] = referee[0:4, 2:6] = True
    >>> agreement(primary, referee).agreement_dice
    0.5
    >>> primary, referee = np.zeros((2, 8, 8, 8), dtype=bool)
    >>> primary[2] = referee[4] = True
    >>> [agreement(primary, referee, spacing=(step, 0.8, 0.8)).boundary_agreement for step in (1.5, 2.5)]
    [1.0, 0.0]
    """
    steps = _spacing(primary_mask, referee_mask, spacing)
    first, second = _mask(primary_mask, steps), _mask(referee_mask, steps)
    require_same_grid(first, second)
    require_boundary_tolerance(boundary_tolerance)
    if steps is None:
        return _in_pixels(first, second, boundary_tolerance)
    if spacing is not None and first.shape[2:] == (3,):
        warnings.warn(
            f"Masks of shape {first.shape} are scored as volumes that are three voxels deep. If they are colour "
            "pictures, pass one channel and a spacing of two numbers.",
            stacklevel=2,
        )
    return _in_millimetres(first, second, boundary_tolerance, steps)


@signals(
    Signal("agreement_dice", "Agreement Dice"),
    Signal("agreement_iou", "Agreement IoU"),
    Signal("area_ratio", "Area ratio"),
    Signal("boundary_agreement", "Boundary agreement"),
    Signal("centroid_distance", "Centroid distance", higher_is_better=False),
)
def descriptors(primary: Prediction, referee: Prediction, *, boundary_tolerance: float) -> dict[str, Any]:
    """A gate on a frame's Agreement Dice needs only counts, so the other four wait until they are asked for."""
    if primary.geometry or referee.geometry:
        return vars(agreement(primary, referee, boundary_tolerance))
    require_same_grid(primary.mask, referee.mask)
    masks = primary.mask, referee.mask, primary.mask & referee.mask
    first, second, shared = (int(np.count_nonzero(mask)) for mask in masks)
    all_five = cache(lambda: agreement(primary, referee, boundary_tolerance))
    later = {each.name: lambda name=each.name: getattr(all_five(), name) for each in DESCRIPTORS}
    return later | {"agreement_dice": 2 * shared / max(first + second, 1)}


DESCRIPTORS = tuple(record for record in SIGNALS.values() if record.function is descriptors)


def require_same_grid(first: Mask, second: Mask) -> None:
    if first.shape != second.shape:
        raise InputError(f"The masks have shapes {first.shape} and {second.shape}. Bring both to the frame's grid.")


def require_boundary_tolerance(tolerance: object) -> None:
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= MAX_BOUNDARY_TOLERANCE:
        raise InputError(
            f"The boundary tolerance must be 0 to {MAX_BOUNDARY_TOLERANCE:g} pixels (for volumes, millimetres), "
            f"not {tolerance!r}."
        )


def _spacing(primary: object, referee: object, given: Sequence[float] | None) -> tuple[float, ...] | None:
    """The spacing that was given, or else that of the predictions."""
    geometries = {each.geometry for each in (primary, referee) if isinstance(each, Prediction) and each.geometry}
    if len(geometries) > 1:
        raise InputError("The two predictions have different geometries. Bring both to one grid.")
    if given is None:
        return geometries.pop().spacing if geometries else None
    steps = np.asarray(given)
    if steps.shape not in ((2,), (3,)) or steps.dtype.kind not in "iuf" or not np.all(np.isfinite(steps) & (steps > 0)):
        raise InputError(
            f"spacing must hold a positive number for each axis of the masks, such as (2.5, 0.8, 0.8), not {given!r}."
        )
    return tuple(map(float, steps))


def _mask(value: Prediction | ArrayLike, spacing: Sequence[float] | None) -> Mask:
    if isinstance(value, Prediction) and spacing is None:
        return value.mask
    return as_mask(value.mask if isinstance(value, Prediction) else value, len(spacing) if spacing else 2)


def _in_pixels(first: Mask, second: Mask, tolerance: float) -> Agreement:
    primary, referee = _crop_to_both(first.view(np.uint8), second.view(np.uint8))
    areas = _count(primary), _count(referee)
    if not all(areas):
        return _with_an_empty_mask(areas)
    profiles = _profiles(primary), _profiles(referee)
    offset = math.dist(_centroid(profiles[0], areas[0]), _centroid(profiles[1], areas[1]))
    boundary = _boundary_f1(primary, referee, tolerance, _meeting(*profiles, tolerance))
    return _from_counts(areas, _count(primary & referee), boundary, offset / math.hypot(*first.shape))


def _in_millimetres(first: Mask, second: Mask, tolerance: float, spacing: Sequence[float]) -> Agreement:
    first, second, spacing = packed.without_flat_axis(first, second, spacing)
    primary, referee = packed.pack_both(first, second)
    sizes = packed.count(primary), packed.count(referee)
    if not all(sizes):
        return _with_an_empty_mask(sizes)
    offset = math.dist(packed.centroid(primary, spacing), packed.centroid(referee, spacing))
    edges = [packed.boundary(bits, first.ndim) for bits in (primary, referee)]
    precision, recall = (
        packed.count_near(edge, other, spacing, tolerance) / packed.count(edge) for edge, other in (edges, edges[::-1])
    )
    diagonal = math.hypot(*np.multiply(first.shape, spacing))
    return _from_counts(sizes, packed.count(primary & referee), _f1(precision, recall), offset / diagonal)


def _with_an_empty_mask(sizes: tuple[int, int]) -> Agreement:
    return Agreement(0.0, 0.0, float(sizes[0] == sizes[1]), 0.0, 1.0)


def _from_counts(sizes: tuple[int, int], shared: int, boundary: float, distance: float) -> Agreement:
    return Agreement(
        2 * shared / sum(sizes), shared / (sum(sizes) - shared), min(sizes) / max(sizes), boundary, distance
    )


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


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
    return _f1(precision, recall)


def _boundary(mask: Plane) -> Plane:
    return mask ^ cv2.erode(mask, _FOUR_NEIGHBOURS, borderType=cv2.BORDER_CONSTANT, borderValue=0)


def _count_near(edge: Plane, other: Plane, tolerance: float) -> int:
    return _count(edge & cv2.dilate(other, _disk(tolerance)))


def _count(pixels: Plane) -> int:
    return cv2.countNonZero(pixels)


@lru_cache
def _disk(radius: float) -> Plane:
    steps = np.arange(-int(radius), int(radius) + 1)
    return (np.sqrt(steps[:, None] ** 2 + steps**2) <= radius).astype(np.uint8)
