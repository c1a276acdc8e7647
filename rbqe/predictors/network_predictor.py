"""A network on some engine, between its preprocessing and its decoding."""

from dataclasses import dataclass
from textwrap import shorten
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction, Predictor
from rbqe.predictors.processing.decoding import DenseOutput, Outputs, YoloOutput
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


class LoadedPredictor(Predictor, Protocol):
    @property
    def identity(self) -> ModelIdentity: ...


@dataclass(frozen=True)
class NetworkPredictor:
    engine: Engine
    spec: InputSpec
    output: DenseOutput | YoloOutput
    identity: ModelIdentity

    @property
    def concurrent(self) -> bool:
        """Whether it gains from running beside another model."""
        return getattr(self.engine, "concurrent", False)

    def __call__(self, frame: Frame) -> Prediction:
        outputs = self.engine(self.spec.prepare(frame))
        return self.output.decode(outputs, self.spec, (frame.shape[0], frame.shape[1]))
