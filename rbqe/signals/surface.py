"""How far a volume's contour lies from the true one, as radiotherapy judges it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rbqe.core.prediction import Mask
from rbqe.signals import packed


class SurfaceError(NamedTuple):
    surface_dice: float
    """The share of both surfaces' voxels that lie within the tolerance of the other surface."""
    hd95: float
    """In millimetres: the larger of the two surfaces' 95th percentiles of the distance to the other."""


def surface_error(mask: Mask, truth: Mask, spacing: Sequence[float], tolerance: float) -> SurfaceError:
    """Where only one is empty, the HD95 is the volume's diagonal, which no distance in it exceeds.

    >>> mask, truth = np.zeros((2, 8, 8, 8), dtype=bool)
    >>> mask[2] = truth[4] = True
    >>> surface_error(mask, truth, (2.5, 1, 1), tolerance=3)
    SurfaceError(surface_dice=0.0, hd95=5.0)
    """
    mask, truth, spacing = packed.without_flat_axis(mask, truth, spacing)
    edges = [packed.boundary(bits, mask.ndim) for bits in packed.pack_both(mask, truth)]
    sizes = [packed.count(edge) for edge in edges]
    if not all(sizes):
        return (
            SurfaceError(0.0, math.hypot(*np.multiply(mask.shape, spacing))) if any(sizes) else SurfaceError(1.0, 0.0)
        )
    near = sum(packed.count_near(edge, other, spacing, tolerance) for edge, other in (edges, edges[::-1]))
    farthest = max(np.percentile(packed.distances(edge, other, spacing), 95) for edge, other in (edges, edges[::-1]))
    return SurfaceError(near / sum(sizes), float(farthest))
