"""Running a referee's grader. Its graph travels in the referee's description, and needs no PyTorch."""

import base64
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.prediction import Frame, Grade, Mask, Prediction
from rbqe.predictors.processing.decoding import Outputs

CELLS = 4
"""A mask or a truth is kept at this many cells along a patch's side."""
COLOURS = 3
_SAMPLED_ROWS = 64


def with_grader(prediction: Prediction, frame: Frame, graph: str, class_index: int | None = None) -> Prediction:
    """A prediction that can grade other masks of its frame and class, if the referee has a grader."""
    if not graph or prediction.features is None:
        return prediction
    of_frame = np.array([*colour_of(frame), *([] if class_index is None else [class_index])], dtype=np.float32)
    return prediction.changed(grade=partial(_grade, graph, prediction.features, of_frame))


def colour_of(frame: Frame) -> NDArray[np.float32]:
    """Brightness, and red against green and against blue, as logarithms. The encoder hardly notices any of them."""
    step = max(len(frame) // _SAMPLED_ROWS, 1)
    red, green, blue = np.log(frame[::step, ::step].mean((0, 1)) + 4)
    return np.array([(red + green + blue) / 3, red - green, red - blue], dtype=np.float32)


def _grade(graph: str, features: NDArray[np.float32], of_frame: NDArray[np.float32], mask: Mask) -> Grade:
    rows, columns = features.shape[:2]
    levels = cv2.compare(mask.view(np.uint8), 0, cv2.CMP_GT)
    shares = cv2.resize(levels, (CELLS * columns, CELLS * rows), interpolation=cv2.INTER_AREA) / np.float32(255)
    cells = shares.reshape(rows, CELLS, columns, CELLS).swapaxes(1, 2).reshape(rows, columns, -1)
    packed = np.concatenate([features, cells, np.broadcast_to(of_frame, (rows, columns, len(of_frame)))], axis=2)
    return Grade(*_engine(graph)(packed[None])[0].tolist())


@lru_cache(16)
def _engine(graph: str) -> Callable[[NDArray[np.float32]], Outputs]:
    from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine

    return OnnxRuntimeEngine(base64.b64decode(graph), threads=1)
