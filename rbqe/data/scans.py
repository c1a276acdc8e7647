"""Finding and reading the images of volumes: files, and folders that each hold a DICOM series."""

from pathlib import Path

from rbqe.data.folders import find_parts
from rbqe.data.pairing import index_frames, natural_order
from rbqe.data.volumes.dicom import is_dicom_slice, read_series, series_files
from rbqe.data.volumes.files import VOLUME_SUFFIXES, Volume, read_volume, volume_files, volume_stem

STRUCTURES_FOLDER = "segmentations"
"""Beside a scan, it holds a mask for each class."""


def find_scans(path: Path, prefer: str | None = None) -> dict[str, Path]:
    """The volumes at `path` by name, or the images of a data set there. A series is named after its folder."""
    if not path.is_dir():
        if stem := volume_stem(path.name):
            return {stem: path}
        return {path.stem: path} if is_dicom_slice(path) else {}
    if parts := [(part.split, part.frames) for part in find_parts(path) if part.frames]:
        prefixes = {frames: f"{split}/" if len(parts) > 1 else "" for split, frames in parts}
        return {prefixes[each] + name: scan for each in prefixes for name, scan in find_scans(each, prefer).items()}
    folders = (folder for folder in (path, *path.rglob("*/")) if _holds_series(folder, path))
    series = {
        folder.relative_to(path).as_posix() if folder != path else path.resolve().name: folder for folder in folders
    }
    files = index_frames(path, prefer, VOLUME_SUFFIXES)
    scans = series | {name: file for name, file in files.items() if STRUCTURES_FOLDER not in name.split("/")[:-1]}
    return {name: scans[name] for name in sorted(scans, key=natural_order)}


def is_scan(path: Path) -> bool:
    """Whether `path` is one volume, and not a folder of several."""
    if not path.is_dir():
        return path.is_file() and bool(find_scans(path))
    return _holds_series(path, path) and len(find_scans(path)) == 1


def data_set_of(truth: Path) -> Path | None:
    """The folder that holds both the truth and its images, as `Task04` holds `labelsTr` and `imagesTr`."""
    if any(part.frames for part in find_parts(truth)):
        return truth
    return truth.parent if any(part.masks == truth and part.frames for part in find_parts(truth.parent)) else None


def read_scan(path: Path) -> Volume:
    """Of several channels, it is the first."""
    return read_volume(path, first_channel=True) if _is_volume_file(path) else read_series(path)


def scan_files(path: Path) -> list[Path]:
    """Every file that `read_scan` reads."""
    return volume_files(path) if _is_volume_file(path) else series_files(path)


def _is_volume_file(path: Path) -> bool:
    return bool(volume_stem(path.name)) and not path.is_dir()


def _holds_series(folder: Path, root: Path) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in folder.relative_to(root).parts)
    return not hidden and any(map(is_dicom_slice, folder.iterdir()))
