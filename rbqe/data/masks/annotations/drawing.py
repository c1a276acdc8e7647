"""Outlines and run lengths as masks. Each format is drawn as its own tool draws it, so that edges agree."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask

Polygon: TypeAlias = NDArray[np.float64]
"""Points × (x, y), in pixels."""

MAX_SHAPES = 20_000
MAX_POINTS = 1_000_000
MAX_OUTLINE_PIXELS = 5_000_000
"""These three are for one image. A slide's tile with 5,000 nuclei has about a tenth of each."""
_MOST_RUN_DIGITS = 7


def as_polygon(numbers: Any, shape: tuple[int, ...], source: str) -> Polygon:
    """Check pairs of x and y in pixels. They may lie outside the image, but not by more than its size."""
    try:
        points = np.array(numbers, dtype=np.float64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{source} has an outline that is not a list of x and y. Export it again.") from None
    size = np.array(shape[::-1])
    if not ((points >= -size) & (points <= 2 * size)).all():
        raise InputError(
            f"{source} has a point far outside its image of {shape[1]}×{shape[0]}. Check the size it gives."
        )
    return points


def require_drawable(shapes: int, polygons: Sequence[Polygon], source: str) -> None:
    sizes = {
        "shapes": (shapes, MAX_SHAPES),
        "points": (sum(map(len, polygons)), MAX_POINTS),
        "pixels of outline": (
            sum(np.abs(np.diff(one, axis=0)).max(axis=1).sum() for one in polygons),
            MAX_OUTLINE_PIXELS,
        ),
    }
    for unit, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{source} is above the limit of {limit:,} {unit} for one image. Cut it into tiles.")


def fill_as_ultralytics(polygons: Sequence[Polygon], shape: tuple[int, ...]) -> Mask:
    """The pixels that hold the points are part of the object."""
    mask = np.zeros(shape, dtype=np.uint8)
    for polygon in polygons:
        # Six decimals of a share can fall just short of the pixel that they came from.
        cv2.fillPoly(mask, [np.floor(polygon + 0.01).astype(np.int32)], 1)
    return mask.view(np.bool_)


def fill_as_coco(polygons: Sequence[Polygon], shape: tuple[int, ...]) -> Mask:
    """The points are corners of pixels."""
    from pycocotools import mask as coco

    merged = coco.merge(coco.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *shape))
    return from_run_lengths(merged["counts"].decode(), shape, "a polygon")


def from_run_lengths(counts: str | Sequence[int], shape: tuple[int, ...], source: str) -> Mask:
    """Decode COCO's RLE. pycocotools does not check that the runs fill the image, and returns stray memory if not."""
    runs = _unpacked(counts) if isinstance(counts, str) else list(counts)
    if not runs or min(runs) < 0 or sum(runs) != shape[0] * shape[1]:
        raise InputError(
            f"{source} has run lengths that do not fill its {shape[1]}×{shape[0]} pixels. Export it again."
        )
    return np.ascontiguousarray(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape[::-1]).T)


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits and a flag that more follow. From the fourth run on, a number is a difference."""
    runs: list[int] = []
    value = digits = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or digits > _MOST_RUN_DIGITS:
            return []
        value, digits = value | (code & 0x1F) << 5 * digits, digits + 1
        if not code & 0x20:
            value -= (1 << 5 * digits) if code & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = digits = 0
    return [] if digits else runs
