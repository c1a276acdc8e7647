"""Views that a training frame does not show by itself: no object at all, or a small and distant one."""

import cv2
import numpy as np

from rbqe.core.prediction import Frame, Mask

_TRIES = 60
_DARK = 25
_MARGIN_SHARE = 0.03


def polyp_free_view(frame: Frame, truth: Mask, random: np.random.Generator) -> Frame | None:
    """Crop the frame away from every object, and enlarge that to its size. Return None if there is no room.

    The frame's own dark border is laid over it, or a network would tell negatives by the lack of one.
    """
    height, width = truth.shape
    margin = 2 * round(_MARGIN_SHARE * width) + 1
    border = _dark(frame)
    object_sums = cv2.integral(cv2.dilate(truth.view(np.uint8), np.ones((margin, margin), np.uint8)))
    border_sums = cv2.integral(border.view(np.uint8))
    # Large windows come first: the less it is enlarged, the less blur gives a negative away.
    for share in np.linspace(0.8, 0.3, _TRIES):
        rows, columns = (max(round(side * share * random.uniform(0.8, 1.2)), 1) for side in (height, width))
        top, left = random.integers(height - rows + 1), random.integers(width - columns + 1)
        covered, dark = (
            sums[top + rows, left + columns] - sums[top, left + columns] - sums[top + rows, left] + sums[top, left]
            for sums in (object_sums, border_sums)
        )
        if covered == 0 and dark < 0.15 * rows * columns:
            view = cv2.resize(frame[top : top + rows, left : left + columns], (width, height))
            return np.where(border[..., None], frame, view)
    return None


def distant_view(frame: Frame, truth: Mask, background: Frame, random: np.random.Generator) -> tuple[Frame, Mask]:
    """Shrink the frame and blend it into `background`, so that its object is small but not framed in black."""
    height, width = truth.shape
    share = random.uniform(0.25, 0.6)
    rows, columns = max(round(height * share), 1), max(round(width * share), 1)
    small = cv2.resize(frame, (columns, rows), interpolation=cv2.INTER_AREA)
    small_truth = cv2.resize(truth.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    lit = cv2.copyMakeBorder((~_dark(small)).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    fade = cv2.distanceTransform(lit, cv2.DIST_L2, 3)[1:-1, 1:-1] / (0.15 * min(rows, columns))
    opacity = np.maximum(np.minimum(fade, 1), small_truth)[..., None]
    top, left = (round((side - part) * random.uniform(0.1, 0.9)) for side, part in ((height, rows), (width, columns)))
    window = np.s_[top : top + rows, left : left + columns]
    view, view_truth = background.copy(), np.zeros_like(truth)
    view[window] = np.rint(opacity * small + (1 - opacity) * background[window])
    view_truth[window] = small_truth
    return view, view_truth


def _dark(frame: Frame) -> Mask:
    return cv2.inRange(frame, (0, 0, 0), (_DARK, _DARK, _DARK)) > 0
