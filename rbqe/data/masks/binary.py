"""Mask files: what their values mean, and how they come to another grid."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Prediction
from rbqe.core.words import listed
from rbqe.data.io.images import Picture, full_scale, read_picture
from rbqe.data.masks.planes import NOISE, LabelMapError, flatten, painted_area

ASPECT_TOLERANCE = 0.02
MOST_LABELS = 64
VOID = 255
"""The label that Pascal VOC, Cityscapes and most training code give to pixels that are not labelled."""
_FEW_LEVELS = 5
"""Up to here, consecutive values are as likely nested classes as the contours of a faint map."""


def read_mask(path: Path) -> Prediction:
    """A file's mask, with probabilities where it is a soft map."""
    picture = read_picture(path)
    return plane_mask(flatten(picture), picture, path)


def plane_mask(plane: NDArray[Any], picture: Picture, source: object, *, soft: bool = False) -> Prediction:
    """The mask in the flattened `picture`. Raises `LabelMapError` for several classes, unless it must be `soft`."""
    if plane.ndim == 3:
        return Prediction(painted_area(plane, picture.lossy, source))
    if plane.dtype == np.bool_:
        return Prediction(plane)
    plane = _in_range(plane, source)
    if soft or plane.dtype.kind == "f":
        return _cut_at_half(plane)
    levels = distinct_values(plane)
    voided = len(levels) > 2 and levels[-1] == VOID and not picture.lossy and _has_void(plane, levels, picture)
    if not voided and _is_hard(levels, full_scale(plane)):
        return Prediction(plane == max(int(levels[-1]), 1))
    if picture.lossy:
        return Prediction(plane > 127) if _is_noisy_mask(plane) else _cut_at_half(plane)
    if voided or _is_label_map(plane, levels):
        raise LabelMapError(f"{source} looks like a label map (values {listed(levels)}). {_remedy(levels)}")
    return _cut_at_half(plane)


def _remedy(levels: NDArray[Any]) -> str:
    if levels[-1] == VOID and levels[-2] < VOID // 2:
        return (
            f"If {VOID} marks pixels that are not labelled, such as a rim around each object, pass --ignore {VOID}. "
            f"To choose the classes to score, name them, as in --classes object={levels[-2]}."
        )
    return (
        f"Name the classes to score, as in --classes object={levels[-1]}, "
        "or pass --soft if the values are probabilities."
    )


def to_grid(prediction: Prediction, size: tuple[int, ...], source: object, *, stretch: bool = False) -> Prediction:
    """Resize to (height, width): probabilities bilinearly and then cut, a hard mask by its nearest pixel."""
    if prediction.mask.shape == size:
        return prediction
    (height, width), (new_height, new_width) = prediction.mask.shape, size
    if not (stretch or same_aspect((height, width), size)):
        remedy = "Pass --stretch if it covers the whole frame; a padded or cropped mask must be saved again."
        if (width, height) == tuple(size):
            remedy = "It lies on its side, as if the photo's EXIF rotation was ignored. Turn it, and save it again."
        raise InputError(f"{source} is {width}×{height}, another aspect ratio than {new_width}×{new_height}. {remedy}")
    ignored = None if prediction.ignored is None else _resize_mask(prediction.ignored, size)
    if prediction.probabilities is None:
        return prediction.changed(mask=_resize_mask(prediction.mask, size), ignored=ignored)
    resized = cv2.resize(prediction.probabilities, (new_width, new_height), interpolation=cv2.INTER_LINEAR)
    return prediction.changed(mask=resized > 0.5, probabilities=resized, ignored=ignored)


def same_aspect(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two grids have one shape, but for a side's rounding to whole pixels."""
    rounding = 1 / min(*first[:2], *second[:2])
    return abs(math.log(first[0] * second[1] / (first[1] * second[0]))) <= max(ASPECT_TOLERANCE, rounding)


def _resize_mask(mask: Mask, size: tuple[int, ...]) -> Mask:
    return cv2.resize(mask.view(np.uint8), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT) != 0


def _in_range(plane: NDArray[Any], source: object) -> NDArray[Any]:
    """Floats from 0 to 1, or whole numbers from 0."""
    if plane.dtype == np.uint8:
        return plane
    low, high = float(plane.min()), float(plane.max())
    if plane.dtype.kind == "f" and 0 <= low <= high <= 65535 and np.array_equal(plane, np.rint(plane)):
        return plane.astype(np.int32)
    # Interpolated probabilities overshoot by a rounding error.
    if not (low >= -1e-3 and (high <= 1 + 1e-3 or plane.dtype.kind != "f")):
        raise InputError(
            f"{source} holds values from {low:g} to {high:g}, which are neither a mask nor probabilities. "
            "Save probabilities from 0 to 1 (logits need a sigmoid first)."
        )
    return plane.clip(0, 1) if plane.dtype.kind == "f" else plane


def distinct_values(plane: NDArray[Any]) -> NDArray[Any]:
    """In rising order. Of a map with more than `MOST_LABELS` values, some may be missed."""
    if plane.dtype != np.uint8:
        return np.unique(plane)
    high = plane.max()
    if np.count_nonzero(plane) == np.count_nonzero(plane == high) != plane.size:
        return np.array([0, high])
    # A sample of rows shows most soft maps for what they are, at a fraction of the cost.
    sampled = np.flatnonzero(cv2.calcHist([plane[::16]], [0], None, [256], [0, 256]))
    return sampled if len(sampled) > MOST_LABELS else np.flatnonzero(cv2.calcHist([plane], [0], None, [256], [0, 256]))


def _cut_at_half(plane: NDArray[Any]) -> Prediction:
    scale = full_scale(plane)
    half = scale / 2 if plane.dtype.kind == "f" else scale // 2
    probabilities = partial(np.divide, plane, scale, dtype=np.float32)
    # Bytes cannot leave the range of probabilities, so they need no check, and are converted only if a signal asks.
    return Prediction(plane > half, probabilities if plane.dtype == np.uint8 else probabilities())


def _is_noisy_mask(plane: NDArray[np.uint8]) -> bool:
    """Compression leaves a hard edge hard, whereas a soft map passes through the middle greys all along it."""
    outline = cv2.countNonZero(cv2.Laplacian((plane > 127).view(np.uint8), cv2.CV_8U))
    return cv2.countNonZero(cv2.inRange(plane, 80, 175)) <= outline / 8 and cv2.countNonZero(plane) < plane.size


def _is_hard(levels: NDArray[Any], scale: int) -> bool:
    if levels[-1] <= 1 or levels[0] == scale or (len(levels) == 2 and levels[0] == 0):
        return True
    # CVC-ClinicDB's masks keep patches of the frame's dark border. Labels beside an "ignore" of 255 start at 1.
    return bool(levels[-1] == scale and levels[-2] < scale * NOISE and levels[1] > _FEW_LEVELS)


def _has_void(plane: NDArray[Any], levels: NDArray[Any], picture: Picture) -> bool:
    """Whether 255 lies around or between labelled areas, and is not itself an object with a dark fringe."""
    if len(levels) > MOST_LABELS or levels[-2] >= VOID * NOISE:
        return False
    if picture.palette is not None and np.array_equal(plane, picture.pixels):
        return bool(np.ptp(picture.palette[levels, :3], axis=1).any())
    labelled, square = ((plane > 0) & (plane < VOID)).view(np.uint8), np.ones((3, 3), np.uint8)
    if cv2.countNonZero(cv2.erode(labelled, square)) < cv2.countNonZero(labelled) / 2:
        return False
    around = plane[cv2.dilate(labelled, square) > labelled]
    several = len(levels) > 3 and cv2.countNonZero(labelled) > np.count_nonzero(plane == VOID)
    return bool(several or np.mean(around == VOID) > 0.75)


def _is_label_map(plane: NDArray[Any], levels: NDArray[Any]) -> bool:
    """Labels fill flat areas with jumps between them. A soft map, however faint, is noisy or moves by single steps."""
    if not 1 < len(levels) <= MOST_LABELS:
        return False
    # Without a 0, two greys or many high ones are more likely a coarse soft map.
    if (
        levels[0] > 0
        and levels[-1] > MOST_LABELS
        and (len(levels) == 2 or levels[_FEW_LEVELS - 1 : -1].max(initial=0) > MOST_LABELS)
    ):
        return False
    values = plane.astype(np.float32)
    steps = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    flat = steps == 0
    # The greys of an anti-aliased edge, like noise, are hardly ever the same as their neighbours.
    # Among small labels there is no room for such greys, so a thin class counts together with the highest.
    between = (values > levels[0]) & ((values < levels[-1]) | (levels[-1] <= _FEW_LEVELS))
    if np.count_nonzero(flat & between) < 0.3 * np.count_nonzero(between):
        return False
    if len(levels) <= _FEW_LEVELS:
        return True
    filled = len(np.unique(values[flat])) > 0.7 * len(levels)
    return bool(filled and np.count_nonzero(steps > 1) > np.count_nonzero(steps) / 4)
