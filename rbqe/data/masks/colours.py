"""The flat colours of a painted mask, which a JPEG keeps only roughly."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Colour: TypeAlias = tuple[int, ...]
BLACK = (0, 0, 0)
SAME_PAINT = 48
"""Compression moves no channel of a flat area further than this."""
_MOST_PAINTS = 32
_PIXELS_SAMPLED = 100_000


def find_paints(pixels: NDArray[Any], lossy: bool) -> list[Colour] | None:
    """The colours that fill areas of an RGB picture. None for a photograph or a heat map."""
    if pixels.dtype != np.uint8:
        return None
    change = cv2.morphologyEx(np.ascontiguousarray(pixels), cv2.MORPH_GRADIENT, np.ones((5, 5) if lossy else (2, 2)))
    flat = np.maximum.reduce(cv2.split(change)) <= (SAME_PAINT // 2 if lossy else 0)
    if flat.mean() < 0.5:
        return None
    stride = 1 + round((flat.size / _PIXELS_SAMPLED) ** 0.5 / 2)
    left = pixels[::stride, ::stride][flat[::stride, ::stride]].astype(np.int32)
    paints: list[Colour] = []
    painted = shaded = 0
    while len(left):
        if len(paints) == _MOST_PAINTS:
            return None
        codes = (left >> (4 if lossy else 0)) @ np.array([1 << 16, 1 << 8, 1])
        values, counts = np.unique(codes, return_counts=True)
        paint = np.median(left[codes == values[counts.argmax()]], axis=0).astype(int)
        off = np.abs(left - paint).max(axis=1)
        taken = off <= (SAME_PAINT if lossy else 0)
        paints.append(BLACK if lossy and paint.max() < SAME_PAINT / 2 else tuple(paint.tolist()))
        if paints[-1] != BLACK:
            painted, shaded = painted + taken.sum(), shaded + (off[taken] > SAME_PAINT / 3).sum()
        left = left[~taken]
    return None if shaded > 0.2 * painted else paints


def nearest_paint(pixels: NDArray[Any], paints: Sequence[Colour]) -> NDArray[np.intp]:
    """For each pixel, the index of the paint that is closest to it."""
    centres = np.array(paints, dtype=np.float32)
    return (pixels.astype(np.float32) @ (2 * centres.T) - (centres**2).sum(axis=1)).argmax(axis=2)


def is_near(first: Colour, second: Colour) -> bool:
    return max(abs(one - other) for one, other in zip(first, second, strict=True)) <= SAME_PAINT
