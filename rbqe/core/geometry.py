"""The grid on which masks are compared, and where it lies in space."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Geometry:
    """Where a volume's voxels lie, in millimetres."""

    spacing: tuple[float, ...]
    """In the order of the array's axes."""
    origin: tuple[float, ...] = ()
    direction: tuple[float, ...] = ()


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    geometry: Geometry | None = None
    """None for a frame, whose distances are in pixels."""
