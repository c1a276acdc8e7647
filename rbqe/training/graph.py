"""The ONNX graph from which a network of the user's own class is loaded."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from rbqe.core.errors import InputError
from rbqe.data.datasets.dataset import Sample
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.conversion import convert
from rbqe.predictors.formats.description import Description
from rbqe.predictors.network_predictor import EngineError

_CHECKED_FRAMES = 8
_TOLERANCE = 0.01


def checked_graph(network: nn.Module, description: Description, samples: Sequence[Sample]) -> bytes:
    """Convert `network` to ONNX, and require that the graph gives the same logits on real frames."""
    refusal = f"{description.model.origin} could not be loaded after training, because rbqe stores it as ONNX."
    try:
        graph = convert(network, description).graph
        engines = OnnxRuntimeEngine(graph), TorchEngine(network)
        # Tracing records only the branch that one image takes. A black and a white one are likely to take others.
        frames = [sample.read()[0] for sample in samples[:_CHECKED_FRAMES]]
        for frame in (*frames, np.zeros_like(frames[0]), np.full_like(frames[0], 255)):
            ours, theirs = (engine(description.input.prepare(frame))[0] for engine in engines)
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE, equal_nan=True):
                raise InputError(
                    f"{refusal} As ONNX it gives other outputs than in PyTorch. "
                    "Its forward method must not branch on the image's content, or use NumPy or random numbers."
                )
    except EngineError as error:
        raise InputError(f"{refusal} {error}") from error
    return graph
