"""A predictor: a network on some engine, with its preprocessing before it and its decoding after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Masks, Prediction
from rbqe.data.io.images import array_frame
from rbqe.predictors.grading import with_grader
from rbqe.predictors.processing.classes import (
    Classes,
    class_indices,
    count_classes,
    counted_classes,
    decode_classes,
    has_background,
    named_indices,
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
    neighbours = False
    """These two are as in `Description`."""
    path: Path | None = None
    """What it was loaded from."""

    def outputs(self, frame: Frame) -> Outputs:
        """The network's raw outputs."""
        raise NotImplementedError

    def __call__(self, frame: Frame) -> Prediction:
        if needs_class(self.output):
            raise InputError(f"This model has {counted_classes(self.class_names)}. Choose with its method `classes`.")
        outputs = self.outputs(frame := array_frame(frame))
        prediction = self.output.decode(outputs, self.spec, (frame.shape[0], frame.shape[1]))
        return self._with_features({"": prediction}, outputs, frame)[""]

    def classes(self, frame: Frame, classes: Classes) -> dict[str, Prediction]:
        """Predict several classes with one forward pass.

        Args:
            frame: An array, RGB or grey.
            classes: The labels that make up each class, as in `{"organ": [1, 2], "tumour": ["tumour"]}`. A label is
                the index or the name of one of the model's own classes.
        """
        outputs, shape = self.outputs(frame := array_frame(frame)), (frame.shape[0], frame.shape[1])
        masks = decode_classes(self.output, outputs, self.spec, shape, self.indices(classes, outputs))
        return self._with_features(masks, outputs, frame)

    def indices(self, classes: Classes, outputs: Outputs, model: object = "The model") -> dict[str, list[int]]:
        names = self.class_names or numbered(count_classes(self.output, outputs))
        if self._learnt_classes:
            return named_indices(classes, names, model)
        return class_indices(classes, names, model, has_background(self.output))

    def graded(self, masks: Masks, frame: Frame) -> dict[str, Prediction]:
        """The model's own predictions, each of which can then grade another model's mask of its class."""
        indices = named_indices(masks, self.class_names) if self._learnt_classes else {}
        return {name: with_grader(own, frame, self.grader, *indices.get(name, ())) for name, own in masks.items()}

    @property
    def _learnt_classes(self) -> bool:
        """A quick referee has learnt each class as the user named it, whichever labels it is made of."""
        return self.identity.family == "dinov2_quick" and len(self.class_names) > 1

    def _with_features(self, masks: dict[str, Prediction], outputs: Outputs, frame: Frame) -> dict[str, Prediction]:
        if self.identity.family not in FAMILIES_WITH_FEATURES or len(outputs) < 2:
            return masks
        # A copy, since a GPU's outputs lie in pinned memory, of which there is little.
        features = outputs[1][0].copy()
        return self.graded({name: own.changed(features=features) for name, own in masks.items()}, frame)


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
