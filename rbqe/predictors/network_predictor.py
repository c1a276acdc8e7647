"""A network on some engine, between its preprocessing and its decoding."""

from dataclasses import dataclass
from textwrap import shorten
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction
from rbqe.predictors.processing.decoding import Output, Outputs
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

    def outputs(self, frame: Frame) -> Outputs:
        """The network's raw outputs."""
        raise NotImplementedError

    def __call__(self, frame: Frame) -> Prediction:
        return self.output.decode(self.outputs(frame), self.spec, (frame.shape[0], frame.shape[1]))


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
