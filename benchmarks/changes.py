"""What a new scope, a dirty lens or a weak lamp might do to a frame. The changes are synthetic, and the frames real."""

from collections.abc import Callable

import cv2
import numpy as np

from rbqe.core.prediction import Frame

Change = Callable[[Frame, np.random.Generator], np.ndarray]


def glare(frame: Frame, random: np.random.Generator) -> np.ndarray:
    """Three soft white spots."""
    rows, columns = np.ogrid[: frame.shape[0], : frame.shape[1]]
    spots = random.uniform(0.2, 0.8, (3, 2)) * frame.shape[:2]
    light = sum(np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * (0.08 * frame.shape[1]) ** 2)) for y, x in spots)
    return frame + 220 * np.asarray(light)[..., None]


CHANGES: dict[str, Change] = {
    "unchanged": lambda frame, _: frame,
    "blur": lambda frame, _: cv2.GaussianBlur(frame, (0, 0), 0.01 * frame.shape[1]),
    "tint": lambda frame, _: frame * [0.75, 1.1, 1.25],
    "glare": glare,
    "darkness": lambda frame, _: frame * 0.35,
}


def changed(frame: Frame, change: str, random: np.random.Generator) -> Frame:
    return CHANGES[change](frame, random).clip(0, 255).astype(np.uint8)
