"""What the values in a volume of masks mean."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.data.volumes.files import Volume, read_volume, stacked

_ROUNDING = 0.02
"""A NIfTI file's slope, or an interpolation, moves a value by up to this much."""
_FEW_LABELS = 16


def read_labels(path: Path, *, soft: bool = False) -> Volume:
    """A volume of labels, which are whole numbers, or of probabilities, which are float32.

    With `soft`, several values from 0 to 255 are probabilities too.
    """
    volume = read_volume(path)
    voxels, low, high = volume.voxels, float(volume.voxels.min()), float(volume.voxels.max())
    if voxels.dtype.kind == "f" and -_ROUNDING <= low <= high <= 1 + _ROUNDING:
        return Volume(voxels.clip(0, 1, out=voxels), volume.geometry)
    if not -_ROUNDING <= low <= high < 2**24 or not _are_whole(voxels):
        raise InputError(
            f"{path} holds values from {low:g} to {high:g}, which are neither labels nor probabilities. If it is the "
            "image, give its masks instead. Save labels as whole numbers from 0, resampled by the nearest voxel."
        )
    if voxels.dtype.kind == "f":
        voxels = stacked(map(np.rint, voxels), voxels.shape) if high < 2**15 else np.rint(voxels).astype(np.int32)
    if soft and high <= 255 and len(labels_in(voxels)) > 1:
        voxels = np.divide(voxels, 255, dtype=np.float32)
    elif high > _FEW_LABELS and _is_shaded(voxels, high):
        raise InputError(
            f"{path} looks like an image or a map of probabilities, and not like labels: its values change from one "
            "voxel to the next. Give its masks instead, or pass --soft if 0 to 255 stand for probabilities."
        )
    return Volume(voxels, volume.geometry)


def labels_in(voxels: NDArray[Any]) -> list[int]:
    """The labels other than 0, in rising order."""
    found: set[int] = set()
    for values in filter(np.any, voxels):
        if values.dtype == np.uint8:
            found.update(np.flatnonzero(cv2.calcHist([values], [0], None, [256], [0, 256])).tolist())
        else:
            found.update(np.unique(values[values != 0]).tolist())
    return sorted(found - {0})


def _are_whole(voxels: NDArray[Any]) -> bool:
    return voxels.dtype.kind != "f" or all(np.abs(values - np.rint(values)).max() <= _ROUNDING for values in voxels)


def _is_shaded(voxels: NDArray[Any], high: float) -> bool:
    """Labels fill regions. Between its extremes, an image or a soft map seldom repeats a value."""
    sample = voxels[:: max(1, len(voxels) // 24)]
    between = ((sample > 0) & (sample < high))[:, 1:, 1:]
    own = sample[:, 1:, 1:]
    repeats = between & ((own == sample[:, 1:, :-1]) | (own == sample[:, :-1, 1:]))
    return bool(repeats.sum() < between.sum() / 2) and len(np.unique(own[between])) > _FEW_LABELS
