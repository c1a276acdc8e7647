"""Reading and writing NIfTI, NRRD and MetaImage files. Arrays are slices × rows × columns, as in SimpleITK."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.atomic import atomic_path
from rbqe.core.console import warn_once
from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry, PixelGrid, geometry_of
from rbqe.data.volumes.itk import grid_of, open_header, require_voxel_limit, simple_itk
from rbqe.data.volumes.nifti import Nifti
from rbqe.data.volumes.text_headers import StoredVoxels, metaimage_voxels, nrrd_voxels, segment_names

_NIFTI, _NRRD, _META = "NiftiImageIO", "NrrdImageIO", "MetaImageIO"
_READERS = {
    ".nii.gz": _NIFTI,
    ".nii": _NIFTI,
    ".seg.nrrd": _NRRD,
    ".nrrd": _NRRD,
    ".nhdr": _NRRD,
    ".mha": _META,
    ".mhd": _META,
}
_FORMAT_NAMES = {_NRRD: "NRRD", _META: "MetaImage"}
VOLUME_SUFFIXES = tuple(_READERS)
"""A suffix stands before any that it ends with."""


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: NDArray[Any]
    geometry: Geometry

    @property
    def grid(self) -> PixelGrid:
        return PixelGrid(self.voxels.shape, self.geometry)


def volume_stem(name: str) -> str | None:
    """The name without its volume suffix, or None for any other kind of file.

    >>> volume_stem("liver_1.nii.gz"), volume_stem("liver_1.png")
    ('liver_1', None)
    """
    return next((name[: -len(suffix)] for suffix in VOLUME_SUFFIXES if name.lower().endswith(suffix)), None)


def volume_files(path: Path) -> list[Path]:
    """The file and, where it is only a header, the one that holds its voxels."""
    with suppress(ValueError, OSError):
        if _image_io(path) in (_NRRD, _META) and (voxels := _stored_voxels(path).path) != path:
            return [path, voxels]
    return [path]


def read_volume(path: Path, *, first_channel: bool = False) -> Volume:
    """A file's voxels: in the smallest type that holds them where they are whole numbers, and else as float32.

    A file with several channels or time points is refused, unless `first_channel` says that the first will do.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if not (image_io := _image_io(path)):
        raise InputError(f"{path} is not a volume. The formats are {', '.join(VOLUME_SUFFIXES)}.")
    if image_io == _NIFTI:
        nifti = Nifti(path)
        _require_readable(path, nifti.shape, nifti.components, nifti.channels, first_channel)
        geometry = geometry_of(nifti.grid)
        return Volume(stacked(nifti.slices(), nifti.shape), geometry)
    with simple_itk(
        f"{path} cannot be read as {_FORMAT_NAMES[image_io]}. It is cut short or damaged, or its name has the "
        "extension of another format. Copy or save it again."
    ) as sitk:
        # SimpleITK would print its own complaint about this.
        if not _stored_voxels(path).path.is_file():
            raise InputError(f"{path} is only a header, and the file of voxels that it names is missing. Copy both.")
        header = open_header(sitk, path, image_io)
        grid, components = grid_of(header, path), header.GetNumberOfComponents()
        shape, channels = grid.shape, components * math.prod(header.GetSize()[3:])
        _require_readable(path, shape, components, channels, first_channel)
        _stored_voxels(path).require_whole((channels, *shape))
        image = header.Execute()
        return Volume(stacked(sitk.GetArrayViewFromImage(image).reshape(-1, *shape)[0], shape), geometry_of(grid))


def label_names(path: Path) -> dict[int, str]:
    """The names that the file's own header gives its labels."""
    if _image_io(path) == _NIFTI:
        return Nifti(path).label_names()
    with suppress(ValueError, OSError):
        return segment_names(path) if _image_io(path) == _NRRD else {}
    return {}


def _require_readable(path: Path, shape: tuple[int, ...], components: int, channels: int, first_channel: bool) -> None:
    if components > 1 or (channels > 1 and not first_channel):
        raise InputError(
            f"{path} holds {channels} values for each voxel, such as channels, time points or overlapping "
            "segments. Save it as a 3D volume with one value for each voxel."
        )
    require_voxel_limit((channels, *shape) if channels > 1 else shape, path)
    if channels > 1:
        warn_once(f"In {path.parent}, some scans have several channels or time points. Only the first is used.")


def write_volume(path: Path, volume: Volume) -> None:
    """Write a `.nii.gz` file atomically. It holds the voxels and their geometry, and no other field of any header."""
    failure = f"Cannot write {path}. Check the folder, its permissions and the free space."
    with simple_itk(failure) as sitk, atomic_path(path) as draft:
        voxels, geometry = volume.voxels, volume.geometry
        image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == np.bool_ else voxels)
        image.SetSpacing(geometry.spacing[::-1])
        image.SetOrigin(geometry.origin)
        image.SetDirection(np.transpose(geometry.directions[::-1]).ravel().tolist())
        sitk.WriteImage(image, str(draft))


def stacked(slices: Iterable[NDArray[Any]], shape: tuple[int, ...]) -> NDArray[Any]:
    """The slices as one array, whose type widens only when a slice needs it. Labels are often saved as floats."""
    voxels: NDArray[Any] = np.zeros(shape, dtype=np.uint8)
    for index, values in enumerate(slices):
        with np.errstate(invalid="ignore", over="ignore"):
            voxels[index] = values
            for wider in (np.int16, np.float32):
                if voxels.dtype in (np.float32, values.dtype) or np.array_equal(voxels[index], values):
                    break
                voxels = voxels.astype(wider, copy=False)
                voxels[index] = values
    return voxels


def _image_io(path: Path) -> str | None:
    return next((reader for suffix, reader in _READERS.items() if path.name.lower().endswith(suffix)), None)


def _stored_voxels(path: Path) -> StoredVoxels:
    return (nrrd_voxels if _image_io(path) == _NRRD else metaimage_voxels)(path)
