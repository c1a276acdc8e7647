"""Bringing a volume to another's grid, by where their voxels lie in the patient."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry, PixelGrid, geometry_of

_SAME_DIRECTION = 2e-3
"""In radians. Across 500 voxels it moves the last by one."""
_SAME_PLACE = 0.25
"""In voxels. Headers round positions, but by far less than this."""


class Turn(NamedTuple):
    """A new order of an array's axes, and then a reversal of some. No voxel is copied."""

    axes: tuple[int, ...] = (0, 1, 2)
    reversed_axes: tuple[int, ...] = ()

    @classmethod
    def towards(cls, directions: ArrayLike, wanted: ArrayLike) -> "Turn":
        """The turn that brings axes with these `directions` nearest to the `wanted` ones."""
        cosines = np.asarray(wanted) @ np.transpose(directions)
        axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(new for new, old in enumerate(axes) if cosines[new, old] < 0))

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels.transpose(self.axes), self.reversed_axes)

    def grid(self, grid: PixelGrid) -> PixelGrid:
        """The same voxels in the same places, as the turned array has them."""
        old = geometry_of(grid)
        shape, spacing, directions = (
            np.array(values)[list(self.axes)] for values in (grid.shape, old.spacing, old.directions)
        )
        origin = np.array(old.origin)
        for axis in self.reversed_axes:
            origin = origin + (shape[axis] - 1) * spacing[axis] * directions[axis]
            directions[axis] *= -1
        geometry = Geometry(tuple(spacing.tolist()), tuple(origin.tolist()), tuple(map(tuple, directions.tolist())))
        return PixelGrid(tuple(shape.tolist()), geometry)


@dataclass(frozen=True, eq=False)
class Resampling:
    """Gives each voxel of one grid the value of the nearest voxel of another."""

    turn: Turn
    nearest: list[NDArray[np.intp]]
    """For each axis of the new grid, the index of each voxel in the turned array."""
    resizes: bool
    """The count of voxels changes, and not only their order."""

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        voxels = self.turn.apply(voxels)
        # The axes that shrink go first, so that no step is larger than both ends.
        for axis in np.argsort([len(new) / old for new, old in zip(self.nearest, voxels.shape, strict=True)]):
            if not np.array_equal(self.nearest[axis], np.arange(voxels.shape[axis])):
                voxels = voxels.take(self.nearest[axis], axis)
        return np.ascontiguousarray(voxels)


def resampling(own: PixelGrid, wanted: PixelGrid, source: object, *, stretch: bool = False) -> Resampling:
    """From a volume's `own` grid to one that covers the same part of the patient, in any orientation and spacing.

    Any other grid is refused. With `stretch`, such a volume's header is set aside, and its array spans the grid.
    """
    if wanted.geometry is None:
        raise InputError(f"{source} is a volume, but its case is a 2D picture. Give volumes for all of a case's files.")
    turn = Turn.towards(geometry_of(own).directions, wanted.geometry.directions)
    nearest = _nearest(turn.grid(own), wanted)
    if nearest is not None:
        return Resampling(turn, nearest, turn.grid(own).shape != wanted.shape)
    if stretch:
        sizes = zip(own.shape, wanted.shape, strict=True)
        spread = [(2 * np.arange(new) + 1) * old // (2 * new) for old, new in sizes]
        return Resampling(Turn(), spread, own.shape != wanted.shape)
    # Positions and spacings stay out of the message, since a DICOM series has them from its tags.
    own_size, size = ("×".join(map(str, reversed(grid.shape))) for grid in (own, wanted))
    if own.shape == wanted.shape:
        raise InputError(
            f"{source} has the {size} voxels of its case, but its header puts them in another place. If it is the "
            "right patient's and was saved without the image's origin, spacing or orientation, pass --stretch."
        )
    raise InputError(
        f"{source} ({own_size} voxels) does not cover the same part of space as its case ({size} voxels). It may be "
        "another patient's. If it is only cropped or rotated, resample it to the image's grid."
    )


def _nearest(own: PixelGrid, wanted: PixelGrid) -> list[NDArray[np.intp]] | None:
    """None unless the axes are parallel and the grids end in the same places."""
    old, new = geometry_of(own), geometry_of(wanted)
    directions = np.array(old.directions)
    if np.abs(directions - new.directions).max() > _SAME_DIRECTION:
        return None
    offsets = np.linalg.solve(directions.T, np.subtract(new.origin, old.origin))
    nearest = []
    for axis, (size, new_size) in enumerate(zip(own.shape, wanted.shape, strict=True)):
        ratio = new.spacing[axis] / old.spacing[axis]
        centres = offsets[axis] / old.spacing[axis] + ratio * np.arange(new_size)
        if not _same_ends(centres, size, ratio):
            return None
        # A centre midway between two voxels takes the same one of them, whichever way the arrays run.
        lean = 1e-3 * np.sign(max(directions[axis], key=abs))
        nearest.append(np.rint(centres + lean).astype(np.intp).clip(0, size - 1))
    return nearest


def _same_ends(centres: NDArray[np.float64], size: int, ratio: float) -> bool:
    """`centres` are those of the new voxels, which are `ratio` old ones long, counted in the `size` old ones."""
    if size == len(centres) and (size - 1) * abs(ratio - 1) <= _SAME_PLACE:
        return bool(abs(centres[0]) <= _SAME_PLACE)
    if abs(ratio - 1) < 1e-5:
        return False
    # Libraries resample from the first voxel's centre or from its edge, and round the count of voxels either way.
    gaps = np.abs([centres[0] - ratio / 2 + 0.5, centres[-1] + ratio / 2 - (size - 0.5)]) / max(ratio, 1)
    return bool(gaps.min() <= 0.501 and gaps.max() <= 1.501)
