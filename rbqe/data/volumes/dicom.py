"""A folder of DICOM files as one volume.

Tags are read to order and place the slices, and for nothing else. A message names the folder, and a file only by its
place there, since files are often named after a tag.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.data.io.dicom import dicom_kind, dicom_tags, has_decoder, is_dicom, require_decoder
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.volumes.files import Volume, stacked, volume_stem
from rbqe.data.volumes.itk import checked_grid, grid_of, open_header, simple_itk

_SERIES_TAG = "0020|000e"
_EVEN = 0.1
"""How far a slice may lie from its place in an even stack, as a share of the step."""


class _File(NamedTuple):
    path: Path
    grid: PixelGrid
    series: str
    damaged: str
    """The message for a file that cannot be read."""
    frame: int | None = None
    """In a file that places each of its frames, which one this is."""


def is_dicom_image(path: Path) -> bool:
    other_format = path.suffix.lower() in IMAGE_SUFFIXES or volume_stem(path.name)
    return not other_format and is_dicom(path)


def is_dicom_slice(path: Path) -> bool:
    """Whether it is part of a volume."""
    return is_dicom_image(path) and dicom_kind(path) == "slices"


def series_files(source: Path) -> list[Path]:
    """The DICOM images that lie directly in a folder, or the one file that `source` is."""
    return list(filter(is_dicom_image, sorted(source.iterdir()) if source.is_dir() else [source]))


def read_series(source: Path) -> Volume:
    """The series in its own units, such as Hounsfield's: each slice's slope and intercept are applied."""
    files, grid = _in_order(source)
    opened = lru_cache(1)(_voxels)
    slices = (
        values for file in files for values in opened(file.path, file.damaged, file.frame is not None)[_part(file)]
    )
    return Volume(stacked(slices, grid.shape), geometry_of(grid))


def _part(file: _File) -> slice:
    return slice(None) if file.frame is None else slice(file.frame, file.frame + 1)


def _voxels(path: Path, damaged: str, by_frame: bool) -> NDArray[Any]:
    """SimpleITK decodes more kinds of compression, but ignores a slope that differs from frame to frame."""
    if by_frame:
        with dicom_tags(path, damaged, pixels=True) as tags:
            rescales = [
                (float(own.RescaleSlope), float(own.RescaleIntercept)) if own else None
                for own in _of_frames(tags, "PixelValueTransformationSequence")
            ]
            if len(set(rescales)) > 1 or (all(rescales) and has_decoder(tags)):
                require_decoder(tags, damaged.partition(" is cut")[0])
                frames = zip(tags.pixel_array, (each or (1, 0) for each in rescales), strict=True)
                return stacked(
                    (values * slope + intercept for values, (slope, intercept) in frames), tags.pixel_array.shape
                )
    with simple_itk(damaged) as sitk:
        voxels = sitk.GetArrayFromImage(open_header(sitk, path, "GDCMImageIO").Execute())
    return voxels.reshape(-1, *voxels.shape[-2:])


def _of_frames(tags: Any, group: str) -> list[Any]:
    """Each frame's item of a functional group: its own, or the one that all share, or None."""
    shared = (tags.get("SharedFunctionalGroupsSequence") or [{}])[0].get(group)
    return [(own.get(group) or shared or [None])[0] for own in tags.get("PerFrameFunctionalGroupsSequence") or ()]


def _placed_frames(file: _File, source: Path) -> list[_File]:
    """SimpleITK takes a file's frames as they are stored, and gives up on their spacing if one is missing."""
    with dicom_tags(file.path, file.damaged) as tags:
        groups = (
            _of_frames(tags, f"{name}Sequence") for name in ("PlanePosition", "PlaneOrientation", "PixelMeasures")
        )
        frames, placed = list(zip(*groups, strict=True)), []
        if len(frames) != file.grid.shape[0] or any(item is None for frame in frames for item in frame):
            return [file]
        for number, (position, orientation, measures) in enumerate(frames):
            along, down = np.reshape(orientation.ImageOrientationPatient, (2, 3)).astype(float)
            place = np.array([1, *measures.PixelSpacing], float), np.array(position.ImagePositionPatient, float)
            grid = checked_grid(
                (1, *file.grid.shape[1:]), *place, np.array([np.cross(along, down), down, along]), source
            )
            placed.append(file._replace(grid=grid, frame=number))
        return placed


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
            raise InputError(f"{which} is in colour, and volumes must be grey. Move it out of the series' folder.")
        series = header.GetMetaData(_SERIES_TAG) if header.HasMetaDataKey(_SERIES_TAG) else ""
        file = _File(path, grid_of(header, source), series, damaged)
        yield from _placed_frames(file, source) if file.grid.shape[0] > 1 else [file]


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
            f"Several DICOM slices in {source} lie at the same position. They may be copies, several phases or "
            "echoes, or have no position at all. Keep one image for each slice."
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
