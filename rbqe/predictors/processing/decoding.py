"""From a network's raw outputs to a prediction on the frame's own grid."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction, Windowed
from rbqe.data.masks.label_maps import labelled
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.predictors.processing.resampling import WHOLE, FrameSampler, Plane, Window

Outputs = Sequence[NDArray[np.float32]]
Activation = Literal["sigmoid", "softmax", "none"]
MAX_INSTANCES = 300
FAMILIES_WITH_FEATURES = ("dinov2", "dinov2_quick")
"""Their second output is their encoder's features. Exports before format version 3 lack it."""
ANY_CLASS = -1
"""The `class_index` where the user has chosen none. YOLO then takes all classes, and other networks need a choice."""
_ROUNDING = 0.01
_AROUND = np.ones((3, 3), np.uint8)


class DenseOutput(BaseModel):
    """One map for each class, which covers the whole input at any resolution."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["logits"] = "logits"
    activation: Activation = "sigmoid"
    """What turns the maps into probabilities."""
    class_index: int = 0

    def decode(self, outputs: Outputs, spec: InputSpec, shape: tuple[int, int]) -> Prediction:
        return self.decode_each(outputs, spec, shape, [self.class_index])[0]

    def decode_each(
        self, outputs: Outputs, spec: InputSpec, shape: tuple[int, int], indices: Sequence[int]
    ) -> list[Prediction]:
        maps, grid = require_finite(outputs[0][0]), FrameSampler(shape, spec.place(*shape))
        if self.activation == "softmax" and len(maps) > 2:
            softmax = _Softmax(grid, maps.copy())
            return [Prediction(softmax.labels == index, Windowed(softmax.probabilities, index)) for index in indices]
        if self.activation == "softmax":
            return [self._of_map(maps[index] - maps[1 - index], grid) for index in indices]
        return [self._of_map(maps[index], grid) for index in indices]

    def _of_map(self, own: Plane, grid: FrameSampler) -> Prediction:
        if self.activation == "none":
            if own.min() < -_ROUNDING or own.max() > 1 + _ROUNDING:
                raise InputError(
                    f"The model's output runs from {own.min():.3g} to {own.max():.3g}, so it holds no probabilities. "
                    "Set `activation: sigmoid` or `softmax` in its YAML, or `class:` if the output is a label map."
                )
            return Prediction(grid.above(own, 0.5), Windowed(grid.resample, own.clip(0, 1)))
        # A copy, since a GPU's outputs lie in pinned memory, of which there is little.
        return Prediction(grid.above(own, 0), Windowed(grid.resample, own.copy(), then=sigmoid))


class _Softmax:
    """What all classes share is computed once. Comparing each with each would take the square of their number."""

    def __init__(self, grid: FrameSampler, maps: Plane) -> None:
        self._grid, self._maps, self._totals = grid, maps, dict[str, Plane]()
        # Between cells, a map stays within its neighbours' values. Most classes can thus win nowhere.
        floor = reduce(np.maximum, (cv2.erode(own, _AROUND) for own in maps))
        first, *others = (index for index, own in enumerate(maps) if (cv2.dilate(own, _AROUND) >= floor).any())
        best, self.labels = grid.resample(maps[first]), np.full(grid.shape, first, np.min_scalar_type(len(maps)))
        for index in others:
            np.putmask(self.labels, (own := grid.resample(maps[index])) > best, index)
            np.maximum(best, own, out=best)

    def probabilities(self, index: int, window: Window = WHOLE) -> Plane:
        if (key := repr(window)) not in self._totals:
            self._totals[key] = reduce(np.logaddexp, (self._grid.resample(own, window) for own in self._maps))
        return np.exp(self._grid.resample(self._maps[index], window) - self._totals[key])


class LabelMapOutput(BaseModel):
    """One map of class indices, as an arg-max gives it. It has no probabilities."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["labels"] = "labels"
    class_index: int = 1

    def decode(self, outputs: Outputs, spec: InputSpec, shape: tuple[int, int]) -> Prediction:
        # Labels cannot be interpolated: between a 0 and a 2 there would be a 1.
        own = labelled(require_finite(outputs[0][0, 0]), [self.class_index]).astype(np.float32)
        return Prediction(FrameSampler(shape, spec.place(*shape)).above(own, 0.5))


class YoloOutput(BaseModel):
    """YOLO's candidates and mask prototypes. The mask is the union of the instances that survive suppression."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["yolo"] = "yolo"
    confidence: float = 0.25
    iou: float = 0.7
    class_index: int = ANY_CLASS
    suppressed: bool = False
    """The network does its own non-maximum suppression. Each row is then corners, score, class and coefficients."""

    def decode(self, outputs: Outputs, spec: InputSpec, shape: tuple[int, int]) -> Prediction:
        prototypes, grid = outputs[1][0], FrameSampler(shape, spec.place(*shape))
        boxes, scores, coefficients = self._instances(outputs)
        mask, instances = np.zeros(shape, dtype=bool), []
        for box, weights in zip(boxes, coefficients, strict=True):
            window = grid.inside(box)
            # Not a matrix product: BLAS would wake its threads, which then spin on the engines' cores.
            logits = grid.resample(require_finite(np.einsum("c,chw->hw", weights, prototypes)), window)
            mask[window] |= logits > 0
            instances.append((window, logits))
        return Prediction(mask, Windowed(_instance_probabilities, shape, instances), float(scores.max(initial=0)))

    def candidates(self, outputs: Outputs) -> tuple[Plane, Plane]:
        """A row for each candidate, and the columns of those rows that hold its scores."""
        rows = outputs[0][0] if self.suppressed else outputs[0][0].T
        return rows, rows[:, 4:5] if self.suppressed else rows[:, 4 : -outputs[1].shape[1]]

    def boxes(self, rows: Plane) -> NDArray[np.float64]:
        """The candidates' boxes as x, y, width and height."""
        boxes = rows[:, :4].astype(np.float64)
        if self.suppressed:
            boxes[:, 2:] -= boxes[:, :2]
        else:
            boxes[:, :2] -= boxes[:, 2:] / 2
        return boxes

    def _instances(self, outputs: Outputs) -> tuple[NDArray[np.float64], Plane, Plane]:
        """The boxes, scores and mask coefficients of the candidates that count."""
        rows, class_scores = self.candidates(outputs)
        scores = require_finite(class_scores.max(axis=1))
        chosen = np.flatnonzero(scores > self.confidence)
        classes = (rows[chosen, 5] if self.suppressed else class_scores[chosen].argmax(axis=1)).astype(int)
        if self.class_index != ANY_CLASS:
            chosen, classes = chosen[classes == self.class_index], classes[classes == self.class_index]
        boxes = self.boxes(rows[chosen])
        if not self.suppressed:
            kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores[chosen].tolist(), classes.tolist(), 0.0, self.iou)
            kept = list(kept)[:MAX_INSTANCES]
            boxes, chosen = boxes[kept], chosen[kept]
        return boxes, scores[chosen], rows[chosen, -outputs[1].shape[1] :]


Output = Annotated[DenseOutput | LabelMapOutput | YoloOutput, Field(discriminator="kind")]


def sigmoid(logits: Plane) -> Plane:
    odds = np.negative(logits)
    # An overflow gives infinite odds, and so a probability of 0.
    with np.errstate(over="ignore"):
        np.exp(odds, out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _instance_probabilities(
    shape: tuple[int, int], instances: list[tuple[Window, Plane]], window: Window = WHOLE
) -> Plane:
    axes = [range(side)[part] for side, part in zip(shape, window, strict=True)]
    probabilities = np.zeros([len(axis) for axis in axes], dtype=np.float32)
    for box, logits in instances:
        inside, taken = [], []
        for axis, own in zip(axes, box, strict=True):
            inside.append(slice(bisect_left(axis, own.start), bisect_left(axis, own.stop)))
            taken.append(slice(axis[inside[-1]].start - own.start, None, axis.step))
        probabilities[*inside] = np.maximum(probabilities[*inside], sigmoid(logits[*taken]))
    return probabilities


def require_finite(values: Plane) -> Plane:
    # NaN is above no threshold, and would pass for a frame with nothing in it.
    if not np.isfinite(values).all():
        raise InputError("The model's output is not finite. Its weights are damaged, or it needs an fp32 backend.")
    return values
