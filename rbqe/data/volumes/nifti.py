"""The voxels of a NIfTI file.

SimpleITK reads the header, but not the voxels: it takes a file that was cut short for a whole one, and it holds two
copies of a volume while it reads, which for labels saved as float64 is 16 times their size.
"""

import gzip
import math
import struct
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HEADER_BYTES = 348
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def require_nifti(path: Path) -> None:
    """Raises ValueError, EOFError or what gzip raises, unless the file starts with a NIfTI-1 header."""
    with _open(path) as file:
        if file.read(_HEADER_BYTES)[_HEADER_BYTES - 4 :] != b"n+1\0":
            raise ValueError("The header lacks its mark.")


def nifti_slices(path: Path, shape: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    """Each slice of the first volume in the file. A damaged file raises ValueError, EOFError or what gzip raises."""
    with _open(path) as file:
        header = file.read(_HEADER_BYTES)
        order = "<" if int.from_bytes(header[:4], "little") == _HEADER_BYTES else ">"
        code, start, slope, intercept = struct.unpack_from(f"{order}70xh36xfff", header)
        if code not in _TYPES or not math.isfinite(start):
            raise ValueError("The header describes no array of numbers.")
        dtype = np.dtype(order + _TYPES[code])
        scaled = math.isfinite(slope + intercept) and slope != 0 and (slope, intercept) != (1, 0)
        file.seek(max(int(start), _HEADER_BYTES + 4))
        for _ in range(shape[0]):
            values = np.frombuffer(file.read(shape[1] * shape[2] * dtype.itemsize), dtype).reshape(shape[1:])
            yield values * slope + intercept if scaled else values
        # gzip tests its checksum at the end of the file.
        while file.read(1 << 20):
            pass


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
