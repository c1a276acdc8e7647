"""The nine views of test-time augmentation."""

from collections.abc import Callable

import cv2
import numpy as np

from rbqe.core.prediction import Frame, Mask, Prediction

_LEVELS = np.arange(256)


def view_masks(predict: Callable[[Frame], Prediction], frame: Frame, original: Mask) -> list[Mask]:
    """Predict the mask of each view, on the frame's grid. `original` is the first, so this costs eight passes."""
    flipped = predict(cv2.flip(frame, 1)).mask[:, ::-1]
    return [original, flipped, *(predict(view).mask for view in photometric_views(frame))]


def photometric_views(frame: Frame) -> list[Frame]:
    """Brighter, darker, more and less contrast, gamma, CLAHE and blur."""
    mean = frame.mean()
    curves = [
        _LEVELS * 1.1,
        _LEVELS * 0.9,
        mean + (_LEVELS - mean) * 1.1,
        mean + (_LEVELS - mean) * 0.9,
        255 * (_LEVELS / 255) ** 1.1,
    ]
    toned = [cv2.LUT(frame, np.clip(np.rint(curve), 0, 255).astype(np.uint8)) for curve in curves]
    return [*toned, _clahe(frame), cv2.GaussianBlur(frame, (5, 5), 1)]


def _clahe(frame: Frame) -> Frame:
    lightness, *colour = cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2LAB))
    evened = cv2.createCLAHE(clipLimit=2, tileGridSize=(8, 8)).apply(lightness)
    return cv2.cvtColor(cv2.merge([evened, *colour]), cv2.COLOR_LAB2RGB)
