"""The probabilities that nnU-Net saves beside a label volume, as `NAME.npz`."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Probabilities

_ARRAYS = ("probabilities.npy", "softmax.npy")
"""As versions 2 and 1 of nnU-Net name it."""


class Softmax:
    """Channels × the labels' shape. One channel is read at a time, since all of a CT's take many gigabytes."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self._path, self._shape = path, shape
        self._file: IO[bytes]
        with self._explaining_damage(), ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name in _ARRAYS] or archive.namelist()
            # The member stays open, so that the next class goes on where the last one ended.
            self._file = archive.open(*names if len(names) == 1 else _ARRAYS[:1])
            first_version = npy.read_magic(self._file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            stored, column_major, self._dtype = read_header(self._file)
        if stored[-3:] != shape or len(stored) > 4 or self._dtype.kind != "f" or column_major:
            order = " in Fortran order" if column_major else ""
            raise InputError(
                f"{path} holds {self._dtype} of shape {stored}{order}, but its labels "
                f"need floats of shape (classes, {', '.join(map(str, shape))}). Save it as nnU-Net v2 does, or move "
                "the .npz files away to score the masks alone."
            )
        self.channels, self._start = math.prod(stored[:-3]), self._file.tell()

    def summed(self, channels: Sequence[int]) -> Probabilities:
        """The probability of any of these channels."""
        total = np.zeros(self._shape, dtype=np.float32)
        slice_bytes = total[0].size * self._dtype.itemsize
        with self._explaining_damage():
            for channel in sorted(channels):
                self._file.seek(self._start + channel * len(total) * slice_bytes)
                for values in total:
                    values += np.frombuffer(self._file.read(slice_bytes), self._dtype).reshape(values.shape)
        return total

    def require_fit(self, chances: Probabilities, mask: Mask) -> None:
        """The class that wins a voxel has at least an even share of it."""
        inside = chances[mask]
        fits = not inside.size or inside.mean(dtype=np.float64) >= 1 / max(self.channels, 2)
        if not (fits and -0.01 <= chances.min() <= chances.max() <= 1.01):
            raise InputError(
                f"{self._path} does not hold the probabilities of the labels beside it. It may hold logits, or have "
                "another order of axes or classes. Save it again, or move the .npz files away."
            )

    def require_whole(self) -> None:
        """Read on to the end, where the archive tests its checksum."""
        with self._explaining_damage():
            while self._file.read(1 << 22):
                pass

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, OSError, RuntimeError):
            raise InputError(
                f"{self._path} is cut short or damaged, or holds no array named `probabilities`. Save it again, or "
                "move the .npz files away to score the masks alone."
            ) from None
