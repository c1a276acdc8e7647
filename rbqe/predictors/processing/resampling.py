"""Maps of a network's input, brought to the frame's own grid. Only the box that matters is interpolated."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.predictors.processing.inputs import Placement

Plane = NDArray[np.float32]
Window = tuple[slice, slice]
WHOLE: Window = np.s_[:, :]
_BAND_PIXELS = 60_000
"""A large frame is interpolated band by band, so that the intermediate arrays stay in the CPU's cache."""


@dataclass(frozen=True)
class FrameSampler:
    """A frame's pixels, and where they lie in the network's input."""

    shape: tuple[int, int]
    placed: Placement

    def resample(self, plane: Plane, window: Window = WHOLE, then: Callable[[Plane], Plane] | None = None) -> Plane:
        """Interpolate a map of the whole input bilinearly at the frame's pixels in `window`, and apply `then`."""
        rows, columns = (self._positions(axis, plane.shape[axis])[window[axis]] for axis in (0, 1))
        widened = np.ascontiguousarray(_interpolate_rows(plane.T, columns).T)
        resampled, step = np.empty((len(rows), len(columns)), plane.dtype), _BAND_PIXELS // max(len(columns), 1) + 1
        for top in range(0, len(rows), step):
            band = _interpolate_rows(widened, rows[top : top + step])
            resampled[top : top + step] = then(band) if then else band
        return resampled

    def above(self, plane: Plane, level: float) -> NDArray[np.bool_]:
        """`resample(plane) > level`, which can hold only next to a cell that is above it."""
        mask = np.zeros(self.shape, dtype=bool)
        left, top, width, height = cv2.boundingRect((plane > level).view(np.uint8))
        if width:
            window = self._near(0, plane.shape[0], top, height), self._near(1, plane.shape[1], left, width)
            mask[window] = self.resample(plane, window) > level
        return mask

    def inside(self, box: NDArray[np.float64]) -> Window:
        """The frame's pixels inside a box (x, y, width, height) of the input."""
        placed, (height, width) = self.placed, self.shape
        corners = np.array([box[:2], box[:2] + box[2:]]) - (placed.left, placed.top)
        pixels = np.ceil(corners * (width / placed.width, height / placed.height))
        left, top, right, bottom = np.clip(pixels, 0, (width, height)).astype(int).ravel().tolist()
        return np.s_[top:bottom, left:right]

    def _positions(self, axis: int, cells: int) -> NDArray[np.float64]:
        """Where the centres of the frame's pixels lie in a map of the input with so many cells."""
        placed, pixels = self.placed, self.shape[axis]
        padding, length = ((placed.top, placed.height), (placed.left, placed.width))[axis]
        centres = (np.arange(pixels) + 0.5) * (length / pixels) + padding
        return np.clip(centres * cells / placed.canvas[axis] - 0.5, 0, cells - 1)

    def _near(self, axis: int, cells: int, first: int, count: int) -> slice:
        return slice(*np.searchsorted(self._positions(axis, cells), [first - 1, first + count]).tolist())


def _interpolate_rows(plane: Plane, positions: NDArray[np.float64]) -> Plane:
    before = positions.astype(np.intp)
    weight = (positions - before).astype(np.float32)[:, None]
    plane = np.ascontiguousarray(plane)
    first, second = plane[before], plane[np.minimum(before + 1, len(plane) - 1)]
    first *= 1 - weight
    second *= weight
    first += second
    return first
