"""A folder of DICOM files as one volume.

Tags are read to order and place the slices, and for nothing else. A message names the folder, and a file only by its
place there, since files are often named after a tag.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.volumes.files import Volume, stacked, volume_stem
from rbqe.data.volumes.itk import checked_grid, grid_of, open_header, simple_itk

_SERIES_TAG = "0020|000e"
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(11|66|88|104|481))(?![0-9])")
"""The classes of indexes, presentation states, segmentations, reports, documents and radiotherapy objects."""
_EVEN = 0.1
"""How far a slice may lie from its place in an even stack, as a share of the step."""


class _File(NamedTuple):
    path: Path
    grid: PixelGrid
    series: str
    damaged: str
    """The message for a file that cannot be read."""


def is_dicom_image(path: Path) -> bool:
    """By its content, since DICOM files often have no extension. A `.dcm` counts even if it is damaged."""
    other_format = path.suffix.lower() in IMAGE_SUFFIXES or volume_stem(path.name)
    if path.name.startswith(".") or other_format or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(256)
    return (start[128:132] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")) and not _NO_IMAGE.search(start)


def series_files(source: Path) -> list[Path]:
    """The DICOM images that lie directly in a folder, or the one file that `source` is."""
    return list(filter(is_dicom_image, sorted(source.iterdir()) if source.is_dir() else [source]))


def read_series(source: Path) -> Volume:
    """The series in its own units, such as Hounsfield's: each slice's slope and intercept are applied."""
    files, grid = _in_order(source)
    return Volume(stacked((values for file in files for values in _slices(file)), grid.shape), geometry_of(grid))


def _slices(file: _File) -> Iterator[NDArray[Any]]:
    with simple_itk(file.damaged) as sitk:
        voxels = sitk.GetArrayFromImage(open_header(sitk, file.path, "GDCMImageIO").Execute())
    yield from voxels.reshape(file.grid.shape)


def _headers(source: Path) -> Iterator[_File]:
    paths = series_files(source)
    if not paths:
        raise InputError(f"{source} holds no DICOM image.")
    for number, path in enumerate(paths, 1):
        which = f"In {source}, DICOM file {number} of {len(paths)} (in order of name)" if source.is_dir() else source
        damaged = f"{which} is cut short or damaged. Copy or export the series again."
        with simple_itk(damaged) as sitk:
            header = open_header(sitk, path, "GDCMImageIO")
        if header.GetNumberOfComponents() > 1:
            raise InputError(f"{which} is in colour, and volumes must be grey. Save its frames as PNG or as a video.")
        series = header.GetMetaData(_SERIES_TAG) if header.HasMetaDataKey(_SERIES_TAG) else ""
        yield _File(path, grid_of(header, source), series, damaged)


def _in_order(source: Path) -> tuple[list[_File], PixelGrid]:
    """Slices are ordered by their position. Neither their names nor their numbers need follow it."""
    files = list(_headers(source))
    if len(series := Counter(file.series for file in files)) > 1:
        sizes = ", ".join(map(str, sorted(series.values(), reverse=True)))
        raise InputError(f"{source} holds {len(series)} DICOM series (of {sizes} files). Give each its own folder.")
    if len(files) == 1:
        return files, files[0].grid
    geometries = [geometry_of(file.grid) for file in files]
    first, shape = geometries[0], (1, *files[0].grid.shape[1:])
    planes = np.array([[*each.spacing[1:], *np.ravel(each.directions)] for each in geometries])
    if any(file.grid.shape != shape for file in files) or np.ptp(planes, axis=0).max() > 1e-3:
        raise InputError(
            f"The DICOM files in {source} differ in size, spacing or orientation, so they are not one stack of "
            "slices. Move out any that do not belong to it, such as a localizer."
        )
    places = np.array([each.origin for each in geometries]) @ np.transpose(first.directions)
    order = np.argsort(places[:, 0], kind="stable")
    step = _even_step(places[order], min(first.spacing[1:]), source)
    origin, spacing = geometries[order[0]].origin, (step, *first.spacing[1:])
    grid = checked_grid((len(files), *shape[1:]), spacing, origin, first.directions, source)
    return [files[index] for index in order], grid


def _even_step(places: NDArray[np.float64], pixel: float, source: Path) -> float:
    """`places` holds each slice's position across the slices, down the rows and along them."""
    across = places[:, 0] - places[0, 0]
    step = float(across[-1] / (len(across) - 1))
    if np.diff(across).min() <= _EVEN * step:
        raise InputError(
            f"Several DICOM files in {source} lie at the same position. They may be copies, several phases or "
            "echoes, or have no position at all. Keep one file for each slice."
        )
    if np.abs(across - step * np.arange(len(across))).max() > _EVEN * step:
        raise InputError(
            f"The slices in {source} are not evenly spaced, so some may be missing. Copy the series again or, if it "
            "was scanned like that, resample it to NIfTI with a converter such as dcm2niix."
        )
    if np.ptp(places[:, 1:], axis=0).max() > pixel / 2:
        raise InputError(
            f"The slices in {source} are shifted against each other, as a tilted gantry leaves them. "
            "Resample the series to NIfTI with a converter such as dcm2niix."
        )
    return step
