"""A predictor: a network on some engine, with its preprocessing before it and its decoding after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction
from rbqe.predictors.grading import with_grader
from rbqe.predictors.processing.classes import (
    Classes,
    class_indices,
    count_classes,
    counted_classes,
    decode_classes,
    needs_class,
    numbered,
)
from rbqe.predictors.processing.decoding import FAMILIES_WITH_FEATURES, Output, Outputs
from rbqe.predictors.processing.inputs import InputSpec


class EngineError(RbqeError):
    """This engine cannot run the network. Another may."""

    def __init__(self, failure: str, cause: object = "") -> None:
        super().__init__(f"{failure} {shorten(str(cause), 300)}".strip())


class ConversionError(EngineError):
    """No engine but PyTorch can run the network."""


class Engine(Protocol):
    backend: str

    def __call__(self, batch: NDArray[np.float32], /) -> Outputs: ...


class LoadedPredictor:
    """What `load_predictor` returns: call it with a frame to get its `Prediction`."""

    spec: InputSpec
    output: Output
    identity: ModelIdentity
    class_names: Sequence[str] = ()
    many_classes = False
    """Whether a user's classes need the method `classes`. If not, the model's one mask stands for the one class."""
    grader = ""
    """As in `Description`."""

    def outputs(self, frame: Frame) -> Outputs:
        """The network's raw outputs."""
        raise NotImplementedError

    def __call__(self, frame: Frame) -> Prediction:
        if needs_class(self.output):
            raise InputError(f"This model has {counted_classes(self.class_names)}. Choose with its method `classes`.")
        outputs = self.outputs(frame)
        prediction = self.output.decode(outputs, self.spec, (frame.shape[0], frame.shape[1]))
        if self.identity.family in FAMILIES_WITH_FEATURES and len(outputs) > 1:
            # A copy, since a GPU's outputs lie in pinned memory, of which there is little.
            return with_grader(prediction.changed(features=outputs[1][0].copy()), frame, self.grader)
        return prediction

    def classes(self, frame: Frame, classes: Classes) -> dict[str, Prediction]:
        """Predict several classes with one forward pass.

        Args:
            frame: An RGB uint8 array.
            classes: The labels that make up each class, as in `{"organ": [1, 2], "tumour": ["tumour"]}`. A label is
                the index or the name of one of the model's own classes.
        """
        outputs, shape = self.outputs(frame), (frame.shape[0], frame.shape[1])
        indices = class_indices(classes, self.class_names or numbered(count_classes(self.output, outputs)))
        return {name: decode_classes(self.output, outputs, self.spec, shape, own) for name, own in indices.items()}


@dataclass
class NetworkPredictor(LoadedPredictor):
    engine: Engine
    spec: InputSpec
    output: Output
    identity: ModelIdentity

    @property
    def concurrent(self) -> bool:
        """Whether it gains from running beside another model."""
        return getattr(self.engine, "concurrent", False)

    def outputs(self, frame: Frame) -> Outputs:
        return self.engine(self.spec.prepare(frame))
