"""From a mask file's palette, colours and alpha channel to one number for each pixel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.data.io.images import Picture

NOISE = 1 / 8
"""The share of full scale by which lossy compression shifts a flat area or tints a grey one."""
_VIRIDIS_ZERO = (68, 1, 84)
"""The background of a mask that matplotlib's `imsave` wrote."""


class LabelMapError(InputError):
    """A file holds several values or colours, which may be classes."""


def flatten(picture: Picture) -> NDArray[Any]:
    """Height × width for a grey image, and height × width × 3 for one in colour on black."""
    pixels = picture.pixels if picture.palette is None else _without_palette(picture.pixels, picture.palette)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels = _without_alpha(pixels[..., :-1], pixels[..., -1])
    if pixels.ndim == 2:
        return pixels
    first = np.ascontiguousarray(pixels[..., 0])
    if all(np.array_equal(first, pixels[..., channel]) for channel in range(1, pixels.shape[2])):
        return first
    if picture.lossy and (_brightest(pixels) - np.minimum.reduce(cv2.split(pixels))).max() < 255 * NOISE:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.where((pixels == _VIRIDIS_ZERO).all(axis=2, keepdims=True), 0, pixels)


def painted_area(colours: NDArray[Any], lossy: bool, source: object) -> NDArray[np.bool_]:
    """The foreground of one colour on black, whose edge may be blurred or noisy."""
    strength = _brightest(colours)
    area = strength > strength.max() / 2
    # Edges are left out, since lossy files keep colour at half the resolution.
    core = cv2.erode((strength > strength.max() * NOISE).view(np.uint8), np.ones((9, 9) if lossy else (3, 3))) > 0
    if core.any():
        inside = colours[core].astype(np.float32)
        usual = np.median(inside, axis=0)
        hue_shift = np.abs(inside / inside.max(axis=1, keepdims=True) - usual / usual.max()).max(axis=1)
        if np.mean(hue_shift > 2 * NOISE) > (0.02 if lossy else 0) or _is_shaded(strength[core], float(usual.max())):
            raise LabelMapError(
                f"{source} holds several colours, as a photograph, a heat map or a label map does. "
                "If it is a label map, name its classes, as in --classes 'liver=#ff0000,tumour=#00ff00'."
            )
        area = strength > usual.max() / 2
    return area


def _is_shaded(strength: NDArray[Any], usual: float) -> bool:
    """Mucosa has nearly one hue, but unlike paint it has light and shade."""
    return bool(np.mean(np.abs(strength - usual) > usual * NOISE) > 0.15)


def _brightest(colours: NDArray[Any]) -> NDArray[Any]:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _without_palette(indices: NDArray[np.uint8], palette: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Indices are labels, unless an encoder merely packed a grey or black-backed image into a palette."""
    used = np.flatnonzero(np.bincount(indices.ravel(), minlength=256))
    colours = palette[used]
    distinct = len(np.unique(colours, axis=0)) == len(used)
    grey = (colours[:, :3] == colours[:, :1]).all()
    blank = (colours[:, :3].max(axis=1) == 0) | (colours[:, 3] == 0)
    return palette[indices] if distinct and (grey or blank[used > 0].any()) else indices


def _without_alpha(colours: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    if alpha.min() == alpha.max() > 0:
        return colours
    visible = colours[alpha > 0]
    if (visible == visible[:1]).all():
        return alpha
    return np.where(alpha[..., None] > alpha.max() / 2, colours, 0)
