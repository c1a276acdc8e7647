"""Where the pixels or voxels of a mask lie."""

from dataclasses import dataclass
from typing import TypeAlias

Vector: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class Geometry:
    """The place of a volume in the patient, in DICOM's coordinates: x to the left, y to the back, z to the head.

    `spacing` and `directions` are in the order of the array's axes, which is the reverse of SimpleITK's.
    """

    spacing: Vector
    """Millimetres from one voxel to the next, along each axis."""
    origin: Vector = (0.0, 0.0, 0.0)
    """The centre of the first voxel."""
    directions: tuple[Vector, ...] = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0))
    """The unit vector along each axis."""


@dataclass(frozen=True)
class PixelGrid:
    """The shape on which a case's masks are compared. Only a volume has a geometry."""

    shape: tuple[int, ...]
    geometry: Geometry | None = None


def geometry_of(grid: PixelGrid) -> Geometry:
    """For code that only volumes reach."""
    if grid.geometry is None:
        raise TypeError("A frame's grid has no geometry.")
    return grid.geometry
