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
from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.core.prediction import Mask, Probabilities
from rbqe.data.volumes.space import Resampling, Turn

_RAS = ((0, 0, 1), (0, -1, 0), (-1, 0, 0))
_ARRAYS = ("probabilities.npy", "softmax.npy")
"""As versions 2 and 1 of nnU-Net name it."""


class Softmax:
    """Channels × the labels' shape. One channel is read at a time, since all of a CT's take many gigabytes."""

    def __init__(self, path: Path, grid: PixelGrid) -> None:
        self._path, shape = path, grid.shape
        self._file: IO[bytes]
        with self._explaining_damage(), ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name in _ARRAYS] or archive.namelist()
            # The member stays open, so that the next class goes on where the last one ended.
            self._file = archive.open(*names if len(names) == 1 else _ARRAYS[:1])
            first_version = npy.read_magic(self._file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            stored, column_major, self._dtype = read_header(self._file)
        # nnU-Net's NibabelIOWithReorient turns the labels back as the scan was stored, and leaves these in RAS.
        directions, self._shape = geometry_of(grid).directions, stored[-3:]
        from_ras = Turn.towards(geometry_of(Turn.towards(directions, _RAS).grid(grid)).directions, directions)
        turns = dict.fromkeys((Turn(), from_ras) if len(stored) > 2 else ())
        self._turns = [turn for turn in turns if tuple(self._shape[axis] for axis in turn.axes) == shape]
        if not self._turns or len(stored) > 4 or self._dtype.kind != "f" or column_major:
            order = " in Fortran order" if column_major else ""
            raise InputError(
                f"{path} holds {self._dtype} of shape {stored}{order}, but its labels "
                f"need floats of shape (classes, {', '.join(map(str, shape))}). Save it as nnU-Net v2 does, or move "
                "the .npz files away to score the masks alone."
            )
        self.channels, self._start = math.prod(stored[:-3]), self._file.tell()

    def fitted_to(self, mask: Mask, channels: Sequence[int], fit: Resampling, exclusive: bool) -> Probabilities:
        """The probability of any of these channels, in whichever orientation agrees with their mask."""
        total, least, best = self._summed(channels, np.add if exclusive else np.maximum), math.inf, self._turns[0]
        for turn in self._turns if len(self._turns) > 1 else ():
            if (differing := int(np.count_nonzero(fit.apply(turn.apply(total > 0.5)) != mask))) < least:
                least, best = differing, turn
        # Where a mask cannot tell them apart, the orientation of the class before counts.
        self._turns.sort(key=lambda turn: turn != best)
        self._require_fit(chances := fit.apply(best.apply(total)), mask)
        return chances

    def _summed(self, channels: Sequence[int], join: np.ufunc) -> Probabilities:
        total = np.zeros(self._shape, dtype=np.float32)
        slice_bytes = total[0].size * self._dtype.itemsize
        with self._explaining_damage():
            for channel in sorted(channels):
                self._file.seek(self._start + channel * len(total) * slice_bytes)
                for values in total:
                    stored = np.frombuffer(self._file.read(slice_bytes), self._dtype).reshape(values.shape)
                    join(values, stored, out=values)
        return total

    def _require_fit(self, chances: Probabilities, mask: Mask) -> None:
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
