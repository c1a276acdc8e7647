"""The meeting point with SimpleITK, which is imported on first use."""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry, PixelGrid

MAX_VOXELS = 1_000_000_000
"""A whole-body CT of 512×512×2,000 has about half as many."""


@contextmanager
def simple_itk(failure: str) -> Iterator[Any]:
    """Yield SimpleITK, and turn any fault of the file into `failure`. Its own messages may quote a header."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield SimpleITK
    except InputError:
        raise
    except (RuntimeError, ValueError, EOFError, OSError, struct.error, zlib.error) as error:
        if re.search("allocate memory|bad_alloc", str(error)):
            raise MemoryError from None
        raise InputError(failure) from None


def open_header(sitk: Any, path: Path, image_io: str) -> Any:
    """A reader that has read the file's header, and no voxel yet."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def grid_of(header: Any, source: Path) -> PixelGrid:
    """The grid of a header's first three axes. A plane is a volume of one slice."""
    own = header.GetDimension()
    axes = min(own, 3)
    size, spacing, origin, directions = np.ones(3, dtype=int), np.ones(3), np.zeros(3), np.eye(3)
    size[:axes], spacing[:axes] = header.GetSize()[:axes], header.GetSpacing()[:axes]
    origin[:axes] = header.GetOrigin()[:axes]
    directions[:axes, :axes] = np.reshape(header.GetDirection(), (own, own))[:axes, :axes].T
    return checked_grid(size[::-1], spacing[::-1], origin, directions[::-1], source)


def checked_grid(shape: Any, spacing: Any, origin: Any, directions: Any, source: Path) -> PixelGrid:
    """All in the order of the array's axes. A negative spacing runs against its direction."""
    shape, directions = tuple(map(int, shape)), np.sign(spacing)[:, None] * directions
    require_voxel_limit(shape, source)
    if not (min(shape) > 0 and np.isfinite([*spacing, *origin]).all() and abs(np.linalg.det(directions)) > 0.5):
        raise InputError(f"{source} has no usable size, spacing or orientation in its header. Save it again.")
    vectors = [tuple(np.asarray(vector, float).tolist()) for vector in (np.abs(spacing), origin, *directions)]
    return PixelGrid(shape, Geometry(vectors[0], vectors[1], tuple(vectors[2:])))


def require_voxel_limit(shape: tuple[int, ...], source: Path) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{source} has {'×'.join(map(str, reversed(shape)))} voxels, and the limit is {MAX_VOXELS:,}. "
            "Crop it, or resample it to a coarser spacing."
        )
