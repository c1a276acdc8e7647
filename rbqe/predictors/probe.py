"""A few of a network's raw outputs on synthetic frames. Two backends that agree on them give the same masks.

Gates store these numbers. If the frames or the sampled positions ever change, give the series new names.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.identity import Probe
from rbqe.core.prediction import Frame
from rbqe.predictors.processing.decoding import DenseOutput, Output, Outputs, YoloOutput, require_finite
from rbqe.predictors.processing.inputs import InputSpec

HEIGHT, WIDTH = 480, 640
DENSE_FRAMES, YOLO_FRAMES = 3, 12
"""A frame yields only one score from a YOLO, so it needs more frames."""
_DOME_STRENGTHS = (1, 0.3, 0)
_GRID = 6
_PROTOTYPES = 8
_FLOOR = 1e-4
"""Below this, the engines' sigmoids differ by their own approximations."""


def measure_probe(run: Callable[[Frame], Outputs], spec: InputSpec, output: Output, int8: bool = False) -> Probe:
    """Run the network on the synthetic frames, and keep a few numbers from each."""
    if isinstance(output, YoloOutput):
        samples = [_yolo_sample(run(synthetic_frame(number)), spec, output) for number in range(YOLO_FRAMES)]
    else:
        samples = [_dense_sample(run(synthetic_frame(number)), output) for number in range(DENSE_FRAMES)]
    prefix = "int8_" if int8 else ""
    return {prefix + name: tuple(_stored(value) for sample in samples for value in sample[name]) for name in samples[0]}


@cache
def synthetic_frame(number: int) -> Frame:
    """A lit dome at the centre of a mottled, grainy wall. The dome is clear, faint or absent in turn."""
    # NumPy promises that this generator, unlike the newer ones, gives the same numbers in every version.
    random = np.random.RandomState(number)
    rows, columns = (axis.astype(np.float32) for axis in np.ogrid[: HEIGHT // 2, : WIDTH // 2])
    distance = np.hypot(rows - HEIGHT / 4, columns - WIDTH / 4)[..., None] / random.uniform(25, 70)
    dome = np.sqrt(np.maximum(1 - distance**2, 0))
    colour = random.uniform((130, 60, 40), (220, 150, 140))
    wall = colour + cv2.resize(random.uniform(-45, 45, (6, 8, 3)), (WIDTH // 2, HEIGHT // 2))
    image = np.where(distance < 1, colour * (0.7 + 0.6 * dome), wall * np.minimum(0.5 * distance, 1))
    image = wall + (image - wall) * _DOME_STRENGTHS[number % len(_DOME_STRENGTHS)]
    image = (image + random.randint(-8, 9, image.shape)).clip(0, 255).astype(np.uint8)
    return image.repeat(2, axis=0).repeat(2, axis=1)


def _dense_sample(outputs: Outputs, output: Output) -> dict[str, NDArray[np.float32]]:
    """The values at a grid of points. With several classes, the points take them in turn."""
    maps = require_finite(outputs[0][0])
    rows, columns = (((np.arange(_GRID) + 0.5) * side / _GRID).astype(int) for side in maps.shape[1:])
    values = maps[np.arange(_GRID**2) % len(maps), rows.repeat(_GRID), np.tile(columns, _GRID)]
    is_probability = isinstance(output, DenseOutput) and output.activation == "none"
    return {"maps": np.log(values.clip(0) + _FLOOR) if is_probability else values}


def _yolo_sample(outputs: Outputs, spec: InputSpec, output: YoloOutput) -> dict[str, NDArray[np.float32]]:
    """The best score, however far below a detection it is, and the prototypes at the centre and in a corner.

    An exported YOLO computes prototypes only inside the detections' boxes, or in the last corner if there are none.
    """
    prototypes = require_finite(outputs[1][0])
    rows, class_scores = output.candidates(outputs)
    scores = require_finite(class_scores.max(axis=1))
    boxes = output.boxes(rows[scores >= output.confidence])
    centre = np.array(spec.place(HEIGHT, WIDTH).canvas[::-1]) / 2
    covered = ((boxes[:, :2] < centre) & (centre < boxes[:, :2] + boxes[:, 2:])).all(axis=1).any()
    some, unknown = prototypes[:_PROTOTYPES], np.full(len(prototypes[:_PROTOTYPES]), np.nan)
    at_centre = some[:, some.shape[1] // 2, some.shape[2] // 2] if covered else unknown
    in_corner = unknown if len(boxes) else some[:, -4, -4]
    return {"scores": np.log([scores.max(initial=0) + _FLOOR]), "prototypes": np.concatenate([at_centre, in_corner])}


def _stored(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.6g}")
