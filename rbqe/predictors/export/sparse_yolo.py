"""YOLO's head, computed only where it is read: boxes and coefficients at confident cells, prototypes in their boxes.

That is up to two fifths of the network's work, and no prediction changes.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 5
"""Two 3 × 3 convolutions see so many cells."""
MARGIN = 2
"""The cells around a box that reach it through the prototypes' convolutions and the interpolation."""
WINDOW_STEP = 8
"""An engine prepares kernels for each new shape, so windows come in few sizes."""


class SparseYolo(nn.Module):
    """Gives only the candidates that reach `confidence`, and each level's best. Prototypes hold inside their boxes."""

    def __init__(self, model: Any, confidence: float) -> None:
        super().__init__()
        self.body, self.head, self.confidence = model.model[:-1], model.model[-1], confidence
        self.strides = self.head.stride.tolist()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = [images]
        for layer in self.body:
            maps.append(layer(_inputs_of(layer, maps)))
        levels = _inputs_of(self.head, maps)
        found = torch.cat([self._candidates(index, level) for index, level in enumerate(levels)])
        if type(self.head.proto).__name__ != "Proto":
            return found.T[None], self.head.proto(levels)
        return found.T[None], self._prototypes(levels[0], found)

    def _candidates(self, index: int, level: Tensor) -> Tensor:
        """A row each: centre, size, class scores, coefficients."""
        scores = self.head.cv3[index](level)[0].sigmoid().flatten(1)
        best = scores.amax(0)
        # A level's best cell is always taken, since engines fail on empty tensors.
        cells = ((best >= self.confidence) | (torch.arange(best.shape[0]) == best.argmax())).nonzero()[:, 0]
        rows, columns = cells // level.shape[3], cells % level.shape[3]
        patches, within = _patches(level, rows, columns)
        distances = _at_centre(self.head.cv2[index], patches, within)
        if (bins := self.head.reg_max) > 1:
            distances = (distances.view(-1, 4, bins).softmax(2) * torch.arange(bins)).sum(2)
        before, after = distances[:, :2], distances[:, 2:]
        centres = torch.stack([columns, rows], 1) + 0.5 + (after - before) / 2
        boxes = torch.cat([centres, before + after], 1) * self.strides[index]
        return torch.cat([boxes, scores.T[cells], _at_centre(self.head.cv4[index], patches, within)], 1)

    def _prototypes(self, level: Tensor, found: Tensor) -> Tensor:
        centres, reach = found[:, :2] / self.strides[0], found[:, 2:4].abs() / self.strides[0] / 2
        confident = found[:, 4 : 4 + self.head.nc].amax(1, keepdim=True) >= self.confidence
        grid = torch.stack([torch.as_tensor(side) for side in (level.shape[3], level.shape[2])]).float()
        first = (torch.where(confident, centres - reach, grid).amin(0).floor() - MARGIN).clamp(min=0)
        last = torch.where(confident, centres + reach, 0).amax(0).ceil() + MARGIN
        size = torch.minimum(((last - first) / WINDOW_STEP).ceil().clamp(min=1) * WINDOW_STEP, grid)
        first = torch.minimum(first, grid - size)
        (left, top), (right, bottom), rest = first.long(), (first + size).long(), (grid - first - size).long()
        prototypes = self.head.proto(level[:, :, top:bottom, left:right])
        return functional.pad(prototypes, [2 * left, 2 * rest[0], 2 * top, 2 * rest[1]])


def has_usual_head(model: Any) -> bool:
    head = model.model[-1]
    return type(head).__name__ in ("Segment", "Segment26") and not head.end2end


def _inputs_of(layer: Any, maps: list[Tensor]) -> Any:
    """Ultralytics names a layer's inputs by number, or from the end. `maps` starts with the image."""
    if isinstance(layer.f, int):
        return maps[layer.f + (layer.f >= 0)]
    return [maps[source + (source >= 0)] for source in layer.f]


def _patches(level: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """The features around each cell, and where they lie inside the map. Outside they are 0, as padding is."""
    _, channels, height, width = level.shape
    steps = torch.arange(PATCH) - PATCH // 2
    rows, columns = (rows[:, None] + steps)[:, :, None], (columns[:, None] + steps)[:, None, :]
    within = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    features = level.permute(0, 2, 3, 1).reshape(-1, channels)[(rows * width + columns) * within]
    return features.permute(0, 3, 1, 2) * within[:, None], within[:, None, 1:-1, 1:-1]


def _at_centre(branch: Any, patches: Tensor, within: Tensor) -> Tensor:
    first, second, last = branch
    inner = first.act(functional.conv2d(patches, first.conv.weight, first.conv.bias)) * within
    return last(second.act(functional.conv2d(inner, second.conv.weight, second.conv.bias))).flatten(1)
