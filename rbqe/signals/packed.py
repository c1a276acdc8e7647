"""Counts, centroids and boundaries of masks with a spacing, at one bit for each voxel.

A CT mask has some 80 million voxels. As bits it fits the processor's cache, and each operation moves 64 of them.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from rbqe.core.prediction import Mask

Bits: TypeAlias = NDArray[np.uint64]
"""Slices × rows × words. Bit `b` of word `w` is the voxel in column 64·w + b."""

_WORD = 64
_ROUNDING = 1 + 1e-6
"""NIfTI stores 0.6 mm as 0.60000002, and five such steps are still within 3 mm."""
_MOST_SHIFTS = 2000
"""Past this many rows within the tolerance, a search tree is faster than a shift for each."""
_PLACES = [sum(1 << bit for bit in range(_WORD) if bit >> power & 1) for power in range(6)]
"""For each binary digit of a bit's place in its word, the bits whose place has that digit set."""


def without_flat_axis(first: Mask, second: Mask, spacing: Sequence[float]) -> tuple[Mask, Mask, Sequence[float]]:
    """A single slice is a plane. As a volume, all of it would be boundary."""
    if first.ndim == 2 or 1 not in first.shape:
        return first, second, spacing
    flat = first.shape.index(1)
    return first.squeeze(flat), second.squeeze(flat), (*spacing[:flat], *spacing[flat + 1 :])


def pack_both(first: Mask, second: Mask) -> tuple[Bits, Bits]:
    """Both masks, cut to the box that holds them. All that is cut away is background, as the outside is."""
    packed = [np.packbits(mask.reshape(-1, *mask.shape[-2:]), axis=2, bitorder="little") for mask in (first, second)]
    either = packed[0] | packed[1]
    slices = _span(either.max(axis=(1, 2)))
    shadow = either[slices].max(axis=0)
    box = slices, _span(shadow.max(axis=1)), _span(shadow.max(axis=0))
    return _words(packed[0][box]), _words(packed[1][box])


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum(dtype=np.int64))


def centroid(bits: Bits, spacing: Sequence[float]) -> list[float]:
    """In the units of `spacing`, from the corner of the box."""
    counts = np.bitwise_count(bits)
    by_row, by_word = counts.sum(axis=2, dtype=np.int64), counts.sum(axis=(0, 1), dtype=np.int64)
    slices, rows, words = (int(sums @ np.arange(sums.size)) for sums in (by_row.sum(1), by_row.sum(0), by_word))
    columns = _WORD * words + sum(count(bits & np.uint64(places)) << power for power, places in enumerate(_PLACES))
    moments = (slices, rows, columns)[-len(spacing) :]
    return [moment / int(by_word.sum()) * step for moment, step in zip(moments, spacing, strict=True)]


def boundary(bits: Bits, dimensions: int) -> Bits:
    """The voxels with a face on the background or on the outside. A plane's pixels have no upper and lower face."""
    inner = bits & _shifted(bits, 1) & _shifted(bits, -1)
    for axis in range(3 - dimensions, 2):
        own, beside = inner.swapaxes(0, axis), bits.swapaxes(0, axis)
        own[1:] &= beside[:-1]
        own[:-1] &= beside[1:]
        own[0] = own[-1] = 0
    return bits ^ inner


def count_near(edge: Bits, other: Bits, spacing: Sequence[float], tolerance: float) -> int:
    """How many voxels of `edge` have their centre within `tolerance` of that of a voxel of `other`."""
    steps, radius = (1.0, *spacing)[-3:], tolerance * _ROUNDING
    sizes = (*edge.shape[:2], edge.shape[2] * _WORD)
    reach = [int(min(radius / step, size - 1)) for step, size in zip(steps, sizes, strict=True)]
    if (2 * reach[0] + 1) * (2 * reach[1] + 1) + reach[2] > _MOST_SHIFTS:
        return int(np.isfinite(distances(edge, other, spacing, radius)).sum())
    # The ball is a bundle of runs along the rows. Each length of run is made once, and moved to where it occurs.
    runs = defaultdict(list)
    for up in range(-reach[0], reach[0] + 1):
        for down in range(-reach[1], reach[1] + 1):
            if (left := radius**2 - (up * steps[0]) ** 2 - (down * steps[1]) ** 2) >= 0:
                runs[int(min(math.sqrt(left) / steps[2], reach[2]))].append((up, down))
    near, widened = np.zeros_like(other), other
    for half_length in range(reach[2] + 1):
        if half_length:
            widened = widened | _shifted(widened, 1) | _shifted(widened, -1)
        for up, down in runs[half_length]:
            near[_inside(up), _inside(down)] |= widened[_inside(-up), _inside(-down)]
    return count(edge & near)


def distances(edge: Bits, other: Bits, spacing: Sequence[float], within: float = math.inf) -> NDArray[np.float64]:
    """From each voxel of `edge` to the nearest of `other`, in no order. Those not `within` reach are infinite."""
    from scipy.spatial import KDTree

    points, others = (_places(bits) * (1.0, *spacing)[-3:] for bits in (edge & ~other, other))
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    return np.append(tree.query(points, distance_upper_bound=within)[0], np.zeros(count(edge & other)))


def _places(bits: Bits) -> NDArray[np.intp]:
    words = np.argwhere(bits)
    word, bit = np.unpackbits(bits[bits != 0].view(np.uint8).reshape(-1, 8), axis=1, bitorder="little").nonzero()
    return np.column_stack([words[word, :2], words[word, 2] * _WORD + bit])


def _span(profile: NDArray[np.uint8]) -> slice:
    filled = profile.nonzero()[0]
    return slice(filled[0], filled[-1] + 1) if filled.size else slice(1)


def _words(packed: NDArray[np.uint8]) -> Bits:
    whole = np.zeros((*packed.shape[:2], -(-packed.shape[2] // 8) * 8), dtype=np.uint8)
    whole[..., : packed.shape[2]] = packed
    return whole.view("<u8")


def _shifted(bits: Bits, step: int) -> Bits:
    """Moved by one column, to the right for 1 and to the left for -1."""
    moved: Bits = np.empty_like(bits)
    if step > 0:
        np.left_shift(bits, 1, out=moved)
        moved[..., 1:] |= bits[..., :-1] >> _WORD - 1
    else:
        np.right_shift(bits, 1, out=moved)
        moved[..., :-1] |= bits[..., 1:] << _WORD - 1
    return moved


def _inside(offset: int) -> slice:
    """The part of an axis that is still filled after a move by `offset`."""
    return slice(offset, None) if offset >= 0 else slice(offset)
