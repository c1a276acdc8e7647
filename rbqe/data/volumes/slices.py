"""A volume as the 8-bit pictures that a 2D model or a reviewer sees."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.geometry import Geometry
from rbqe.core.prediction import Frame
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.space import Turn
from rbqe.data.volumes.window import Plane, Window

_UPRIGHT: dict[Plane, tuple[tuple[int, int, int], ...]] = {
    "axial": ((0, 0, 1), (0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 1, 0), (0, 0, -1), (1, 0, 0)),
    "sagittal": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
}
"""The directions across the slices, down a picture and along it, as radiologists view each plane."""
_AS_STORED: dict[Plane, Turn] = {"stored": Turn(), "stored-transposed": Turn((0, 2, 1))}
_NEIGHBOURS_MM = 2
_THICK = 1.2
"""Slices that are this much thicker than their pixels are wide show in which plane the scan was made."""


class Slices:
    """A volume's slices as RGB frames. Each is made when it is asked for."""

    def __init__(self, volume: Volume, window: Window, plane: Plane = "auto") -> None:
        self.grid, self.window = volume.grid, window.of(volume.voxels)
        self.plane = scanned_plane(volume.geometry) if plane == "auto" else plane
        self.turn = _AS_STORED.get(self.plane) or Turn.towards(volume.geometry.directions, _UPRIGHT[self.plane])
        """From an array on the volume's grid to slices × height × width."""
        self._voxels = self.turn.apply(volume.voxels)

    def to_volume(self, stack: NDArray[Any]) -> NDArray[Any]:
        """From slices × height × width back to the volume's own order of axes."""
        return np.flip(stack, self.turn.reversed_axes).transpose(np.argsort(self.turn.axes))

    def __len__(self) -> int:
        return len(self._voxels)

    def __getitem__(self, index: int) -> Frame:
        return cv2.cvtColor(np.ascontiguousarray(self.window.grey(self._voxels[index])), cv2.COLOR_GRAY2RGB)

    def with_neighbours(self, index: int) -> Frame:
        """The slice in the middle channel, and in the others the slices that lie about 2 mm before and after it."""
        assert self.grid.geometry
        gap = max(round(_NEIGHBOURS_MM / self.grid.geometry.spacing[self.turn.axes[0]]), 1)
        three = np.clip([index - gap, index, index + gap], 0, len(self) - 1)
        return np.ascontiguousarray(np.moveaxis(self.window.grey(self._voxels[three]), 0, 2))


def describe_slices(window: str | None, plane: Plane) -> str:
    """
    >>> describe_slices("brain", "coronal")
    'Slices are coronal, and their window from black to white is 0 to 80.'
    """
    taken = (
        "in the plane of the scan" if plane == "auto" else plane.replace("stored", "as stored").replace("-", " and ")
    )
    return f"Slices are {taken}, and their window from black to white is {Window.parse(window)}."


def scanned_plane(geometry: Geometry) -> Plane:
    """The plane of the thick slices or, where the voxels are about cubic, the axial one."""
    _, middle, thickest = np.argsort(geometry.spacing)
    if geometry.spacing[thickest] < _THICK * geometry.spacing[middle]:
        return "axial"
    return max(_UPRIGHT, key=lambda plane: abs(np.dot(_UPRIGHT[plane][0], geometry.directions[thickest])))
