"""A second view of a training frame. Each view costs a pass through the encoder, so a frame gets only one."""

from collections.abc import Sequence

import cv2
import numpy as np

from rbqe.core.prediction import Frame, Mask
from rbqe.training.lightning.crops import distant_view, polyp_free_view

DISTANT_SHARE, EMPTY_SHARE = 0.55, 0.15
BLUR_SHARE = 0.35


def varied_view(
    frame: Frame, truth: Mask, negatives: Sequence[Frame], random: np.random.Generator
) -> tuple[Frame, Mask]:
    """The object small and far, or absent, or enlarged; and each of these mirrored and in another light.

    Negatives often come from another site than the labelled frames. Setting objects into them, and cutting empty views
    from the labelled frames, keeps the head from telling the two apart by the site.
    """
    kind = random.random()
    if kind < DISTANT_SHARE:
        background = (
            negatives[int(random.integers(len(negatives)))] if negatives else polyp_free_view(frame, truth, random)
        )
        if background is not None:
            frame, truth = distant_view(frame, truth, background, random)
    elif kind < DISTANT_SHARE + EMPTY_SHARE:
        if (empty := polyp_free_view(frame, truth, random)) is not None:
            frame, truth = empty, np.zeros_like(truth)
    else:
        frame, (truth,) = _zoomed(frame, [truth], random)
    if random.random() < 0.5:
        frame, truth = frame[:, ::-1], truth[:, ::-1]
    return _relit(np.ascontiguousarray(frame), random), np.ascontiguousarray(truth)


def moved_view(
    frame: Frame, truths: Sequence[Mask], random: np.random.Generator, grey: bool
) -> tuple[Frame, list[Mask]]:
    """A milder view, in which each class keeps its side and its surroundings. A `grey` frame gets no tint."""
    frame, moved = _zoomed(frame, truths, random, strength=0.5)
    return _relit(frame, random, grey), moved


def _zoomed(
    frame: Frame, truths: Sequence[Mask], random: np.random.Generator, strength: float = 1
) -> tuple[Frame, list[Mask]]:
    size = width, height = frame.shape[1::-1]
    angle, scale = strength * random.uniform(-30, 30), random.uniform(1 - 0.4 * strength, 1 + 0.4 * strength)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, scale)
    matrix[:, 2] += strength * random.uniform(-0.2, 0.2, 2) * size
    return cv2.warpAffine(frame, matrix, size), [cv2.warpAffine(one.view(np.uint8), matrix, size) > 0 for one in truths]


def _relit(frame: Frame, random: np.random.Generator, grey: bool = False) -> Frame:
    gain = random.uniform(0.7, 1.25) * (np.ones(3) if grey else random.uniform(0.88, 1.12, 3))
    curves = 255 * gain * np.linspace(0, 1, 256)[:, None] ** random.uniform(0.7, 1.4)
    frame = cv2.LUT(frame, curves.clip(0, 255).astype(np.uint8)[None])
    if random.random() < BLUR_SHARE:
        frame = cv2.GaussianBlur(frame, (0, 0), random.uniform(0.002, 0.007) * frame.shape[1])
    return frame
