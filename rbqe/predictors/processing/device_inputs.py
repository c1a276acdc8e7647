"""`InputSpec.prepare` on a torch device, so that only the frame's own bytes travel to it.

It rounds where the CPU's libraries do. One grey level on a tenth of the pixels cost a trained YOLO 0.03 of Dice.
"""

from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rbqe.core.prediction import Frame, checked_frame
from rbqe.predictors.processing.inputs import LETTERBOX_GREY, InputSpec, resize

_ONE = 2048
"""In OpenCV's fixed-point weights."""


class DeviceInputs:
    def __init__(self, spec: InputSpec, device: torch.device) -> None:
        self.spec, self.device = spec, device
        self._mean, self._std = torch.tensor([spec.mean, spec.std], device=device)[..., None, None] * 255
        self._matrix, self._taps = lru_cache(maxsize=64)(self._new_matrix), cache(self._new_taps)

    def __call__(self, frame: Frame) -> Tensor:
        if self.spec.channels == "grey":
            return torch.from_numpy(self.spec.prepare(frame)).to(self.device)
        checked_frame(frame)
        box = self.spec.place(*frame.shape[:2])
        image = torch.from_numpy(np.require(frame, requirements=["C", "W"])).to(self.device).permute(2, 0, 1)
        enlarges = box.height > frame.shape[0] or box.width > frame.shape[1]
        # OpenCV's `area` reads only two neighbours, on both axes, as soon as either grows.
        two_taps = self.spec.interpolation == "linear" or (self.spec.interpolation == "area" and enlarges)
        image = (self._by_two_taps if two_taps else self._by_matrices)(image, box.height, box.width)
        if self.spec.letterbox:
            below, right = box.canvas[0] - box.top - box.height, box.canvas[1] - box.left - box.width
            image = functional.pad(image, (box.left, right, box.top, below), value=LETTERBOX_GREY)
        if self.spec.channels == "bgr":
            image = image.flip(0)
        return ((image - self._mean) / self._std)[None]

    def _by_two_taps(self, image: Tensor, height: int, width: int) -> Tensor:
        """OpenCV's integer arithmetic, shift for shift."""
        columns, weights = self._taps(image.shape[2], width, True)
        pairs = image[:, :, columns] * weights
        image = (pairs[:, :, 0] + pairs[:, :, 1]) >> 4
        rows, weights = self._taps(image.shape[1], height, False)
        pairs = (image[:, rows] * weights[..., None]) >> 16
        return (pairs[:, 0] + pairs[:, 1] + 2) >> 2

    def _by_matrices(self, image: Tensor, height: int, width: int) -> Tensor:
        pillow = self.spec.interpolation.startswith("pillow")
        halves = image.shape[1:] == (2 * height, 2 * width)
        image = image.to(torch.float32, memory_format=torch.contiguous_format) @ self._matrix(image.shape[2], width).T
        if pillow:
            image = _half_up(image)
        image = self._matrix(image.shape[1], height) @ image
        return _half_up(image) if pillow or halves else image.round_().clamp_(0, 255)

    def _new_matrix(self, old: int, new: int) -> Tensor:
        """A filter's weights are what it makes of the identity."""
        return torch.tensor(
            resize(np.eye(old, dtype=np.float32), new, old, self.spec.interpolation), device=self.device
        )

    def _new_taps(self, old: int, new: int, across: bool) -> tuple[Tensor, Tensor]:
        """Each new pixel's two sources, and their weights."""
        pixels, gain = np.arange(new), new / old
        if self.spec.interpolation == "linear":
            first, share = np.divmod(((pixels + 0.5) * (1 / gain) - 0.5).astype(np.float32), 1)
        else:
            first = np.floor(pixels * (1 / gain))
            share = (pixels + 1 - (first + 1) * gain).astype(np.float32).clip(min=0) % 1
        if across:
            share[(first < 0) | (first >= old - 1)] = 0
        sources = np.clip([first, first + 1], 0, old - 1).astype(np.int64)
        weights = np.rint(np.stack([1 - share, share]) * _ONE).astype(np.int32)
        return torch.tensor(sources, device=self.device), torch.tensor(weights, device=self.device)


def _half_up(image: Tensor) -> Tensor:
    return image.add_(0.5).floor_().clamp_(0, 255)
