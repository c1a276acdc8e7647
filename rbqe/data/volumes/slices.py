"""A volume as the 8-bit pictures that a 2D model or a reviewer sees."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry
from rbqe.core.prediction import Frame
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.space import Turn

Plane: TypeAlias = Literal["auto", "axial", "coronal", "sagittal", "stored", "stored-transposed"]

DEFAULT_WINDOW = "0.5%:99.5%"
CT_WINDOWS = {"soft-tissue": "-160:240", "lung": "-1350:150", "bone": "-500:1300", "brain": "0:80"}
"""In Hounsfield units."""
_UPRIGHT: dict[Plane, tuple[tuple[int, int, int], ...]] = {
    "axial": ((0, 0, 1), (0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 1, 0), (0, 0, -1), (1, 0, 0)),
    "sagittal": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
}
"""The directions across the slices, down a picture and along it, as radiologists view each plane."""
_AS_STORED: dict[Plane, Turn] = {"stored": Turn(), "stored-transposed": Turn((0, 2, 1))}
_THICK = 1.2
"""Slices that are this much thicker than their pixels are wide show in which plane the scan was made."""
_END = r"\s*([-+]?\d+(?:\.\d+)?)\s*(%?)\s*"


@dataclass(frozen=True)
class Window:
    """The intensities that become black and white. They are the volume's own percentiles where `relative`."""

    low: float
    high: float
    relative: bool = False

    @classmethod
    def parse(cls, text: str | None) -> "Window":
        """Read the text of `--window`. None stands for the default.

        >>> print(Window.parse("lung"), "|", Window.parse("1%:99%"))
        -1350 to 150 | percentiles 1 to 99 of each volume
        """
        text = DEFAULT_WINDOW if text is None else text
        if ends := re.fullmatch(f"{_END}:{_END}", CT_WINDOWS.get(text.strip().lower(), text).replace("−", "-")):
            low, high, relative = float(ends[1]), float(ends[3]), bool(ends[2])
            if ends[2] == ends[4] and low < high and (not relative or 0 <= low < high <= 100):
                return cls(low, high, relative)
        raise InputError(
            f"--window cannot use {text!r}. Give the intensities of black and white as LOW:HIGH (such as -160:240, "
            f"not a level and a width), percentiles (such as {DEFAULT_WINDOW}), or one of: {', '.join(CT_WINDOWS)}."
        )

    def __str__(self) -> str:
        ends = f"{self.low:g} to {self.high:g}"
        return f"percentiles {ends} of each volume" if self.relative else ends

    def of(self, voxels: NDArray[Any]) -> "Window":
        """The window in the intensities of one volume."""
        if not self.relative:
            return self
        finite = voxels[np.isfinite(voxels)] if voxels.dtype.kind == "f" else voxels.flatten()
        if not finite.size:
            return Window(0, 0)
        return Window(*np.percentile(finite, [self.low, self.high], method="nearest", overwrite_input=True).tolist())

    def grey(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        shares = (values.astype(np.float32) - self.low) / max(self.high - self.low, 1e-20)
        return np.rint(255 * np.nan_to_num(shares.clip(0, 1))).astype(np.uint8)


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
