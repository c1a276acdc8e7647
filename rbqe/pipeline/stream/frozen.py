"""Noticing a picture that no longer changes, as from a stalled frame grabber. Its verdicts would look calm."""

import numpy as np

from rbqe.core.prediction import Frame

SECONDS, FEWEST_FRAMES = 2, 5
WARNING = f"The picture has not changed for {SECONDS} seconds. If it is frozen, the verdicts are not of the live scene."
_CELLS, _SAMPLES, _NOISE = 8, 8, 1.0


def glimpse(frame: Frame) -> list[int]:
    """The green in 8 × 8 cells. Each is a mean, so that the noise of a codec or a cable does not pass for movement."""
    rows, columns = (
        np.arange(1, 2 * _CELLS * _SAMPLES, 2) * side // (2 * _CELLS * _SAMPLES) for side in frame.shape[:2]
    )
    cells = frame[rows[:, None], columns, 1].reshape(_CELLS, _SAMPLES, _CELLS, _SAMPLES).mean((1, 3))
    return cells.round().astype(int).ravel().tolist()


class FrozenWatch:
    def __init__(self) -> None:
        self._first: list[int] | None = None
        self._since, self._frames = 0.0, 0

    def update(self, seen: list[int] | None, time_s: float) -> bool:
        """Each frame is compared with the first of its stretch, so a slow movement adds up."""
        if not (seen and self._first) or np.abs(np.subtract(seen, self._first)).mean() > _NOISE:
            self._first, self._since, self._frames = seen, time_s, 0
        self._frames += 1
        return self._frames >= FEWEST_FRAMES and round(time_s - self._since, 3) >= SECONDS
