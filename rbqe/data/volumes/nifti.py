"""NIfTI-1 and NIfTI-2 files.

The voxels are read slice by slice, since labels that were saved as float64 take eight times their size.
"""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.console import warn_once
from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.data.volumes.itk import checked_grid

_MILLIMETRES = {1: 1000, 3: 0.001}
"""By the header's code for its unit, which is the metre or the micrometre here."""
_RAS_TO_LPS = np.array([-1, -1, 1])
_SCANNER = 1
_LONGEST_EXTENSIONS = 1 << 22
_LABEL = re.compile(r'<Label [^>]*?Key="([0-9]{1,9})"[^>]*>(?:<!\[CDATA\[)?([^<\]]+)')


class Nifti:
    """An opened file's header."""

    def __init__(self, path: Path) -> None:
        from nibabel import Nifti1Header, Nifti2Header

        self._path = path
        with self._opened() as file:
            start = file.read(Nifti2Header.sizeof_hdr)
            kind: Any = Nifti2Header if start[4:8] == b"n+2\0" else Nifti1Header
            if kind is Nifti1Header and start[344:348] != b"n+1\0":
                raise ValueError("The header lacks its mark.")
            self._header = header = kind(start[: kind.sizeof_hdr], check=False)
            self._dtype, self._start = header.get_data_dtype(), max(int(header["vox_offset"]), kind.sizeof_hdr + 4)
            self._extensions = kind.sizeof_hdr
            sizes = [*header.get_data_shape(), 1, 1]
            if min(sizes) < 1 or (self._dtype.kind not in "iuf" and not self._dtype.names):
                raise ValueError("The header describes no array of numbers.")
            self.shape: tuple[int, ...] = tuple(sizes[2::-1])
            self.components = len(self._dtype.names or "v") * math.prod(sizes[4:])
            self.channels = self.components * math.prod(sizes[3:4])

    @property
    def grid(self) -> PixelGrid:
        """Where the two transforms differ, it takes the one that ITK and 3D Slicer take."""
        header = self._header
        with self._explaining_damage():
            qform, sform = self._qform(), header.get_sform(coded=True)[0]
        takes_sform = sform is not None and (qform is None or header["sform_code"] == _SCANNER)
        affine = sform if takes_sform else qform
        steps = np.where(np.arange(3) < header["dim"][0], np.abs(header["pixdim"][1:4]), 1).astype(float)
        if affine is None:
            affine = np.diag([*(_RAS_TO_LPS * np.where(steps > 0, steps, 1)), 1])
        corners = np.array([[0, 0, 0, 1], *np.c_[np.diag(self.shape[::-1]), np.ones(3)]]).T
        if qform is not None and sform is not None and np.abs((qform - sform) @ corners).max() > steps.min() / 2:
            warn_once(
                f"In {self._path.parent}, a NIfTI file's qform and sform put its voxels in different places. Its "
                f"{'sform' if takes_sform else 'qform'} is taken, as ITK does. nibabel always takes the sform."
            )
        placed = affine[:3] * _RAS_TO_LPS[:, None] * _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)
        lengths = np.linalg.norm(placed[:, :3], axis=0)
        with np.errstate(invalid="ignore"):
            directions = (placed[:, :3] / lengths).T
        return checked_grid(self.shape, lengths[::-1], placed[:, 3], directions[::-1], self._path)

    def slices(self) -> Iterator[NDArray[Any]]:
        """Those of the first volume in the file."""
        slope, intercept = float(self._header["scl_slope"]), float(self._header["scl_inter"])
        scaled = math.isfinite(slope + intercept) and slope != 0 and (slope, intercept) != (1, 0)
        with self._opened() as file:
            file.seek(self._start)
            for _ in range(self.shape[0]):
                content = file.read(self.shape[1] * self.shape[2] * self._dtype.itemsize)
                values = np.frombuffer(content, self._dtype).reshape(self.shape[1:])
                yield values * slope + intercept if scaled else values
            # gzip tests its checksum at the end of the file.
            while file.read(1 << 20):
                pass

    def label_names(self) -> dict[int, str]:
        """The table that TotalSegmentator writes into an extension of the header."""
        with self._opened() as file:
            text = file.read(min(self._start, _LONGEST_EXTENSIONS))[self._extensions :].decode(errors="replace")
        return {int(label): name for label, name in _LABEL.findall(text) if int(label)}

    def _qform(self) -> Any:
        from nibabel.quaternions import quat2mat

        header, affine = self._header, np.eye(4)
        if not header["qform_code"]:
            return None
        steps = np.where(header["pixdim"][1:4] == 0, 1, np.abs(header["pixdim"][1:4]))
        # nibabel's own `get_qform` refuses the rounding of a half turn, and a `qfac` of 0.
        vector = np.array([header[f"quatern_{part}"] for part in "bcd"], dtype=float)
        real = math.sqrt(rest) if (rest := 1 - vector @ vector) > 1e-7 else 0
        affine[:3, :3] = quat2mat([real, *vector]) * steps * (1, 1, -1 if header["pixdim"][0] < 0 else 1)
        affine[:3, 3] = [header[f"qoffset_{axis}"] for axis in "xyz"]
        return affine

    @contextmanager
    def _opened(self) -> Iterator[BufferedIOBase]:
        path = self._path
        with self._explaining_damage(), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        from nibabel.spatialimages import HeaderDataError
        from nibabel.wrapstruct import WrapStructError

        kinds = (ValueError, KeyError, OverflowError, EOFError, OSError, struct.error, zlib.error)
        try:
            yield
        except (*kinds, HeaderDataError, WrapStructError):
            raise InputError(
                f"{self._path} cannot be read as NIfTI. It is cut short or damaged, or its name has the extension of "
                "another format. Copy or save it again."
            ) from None
