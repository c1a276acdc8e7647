"""A model under MC dropout."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbqe.predictors.engines.backends import has_onnx_cuda
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.formats.card import DROPOUT_GRAPH_NAME, GRAPH_NAME, stored_graph
from rbqe.predictors.formats.detect import is_onnx, read_overrides, torch_source
from rbqe.predictors.network_predictor import LoadedPredictor, NetworkPredictor
from rbqe.predictors.processing.decoding import Outputs


@dataclass
class _Pass:
    """It drops the same units on every frame, so a frame's signals never change from run to run."""

    engine: OnnxRuntimeEngine
    seed: int
    backend: str

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        return self.engine(batch, np.random.default_rng(self.seed).random(self.engine.shapes[1], np.float32))


def dropout_passes(model: object, count: int) -> list[NetworkPredictor]:
    """Predictors that each drop other units of the model. There are none where it has no dropout to switch on."""
    if not isinstance(model, LoadedPredictor) or not (graph := _graph(model)):
        return []
    engine = OnnxRuntimeEngine(graph, "cuda" if "cuda" in str(model.identity.backend) and has_onnx_cuda() else "cpu")
    passes = [
        NetworkPredictor(_Pass(engine, seed, engine.backend), model.spec, model.output, model.identity)
        for seed in range(count)
    ]
    for each in passes:
        each.class_names, each.many_classes = model.class_names, model.many_classes
    return passes


def _graph(model: LoadedPredictor) -> bytes | None:
    if model.path is None:
        return None
    overrides = read_overrides(model.path)
    if is_onnx(overrides.model):
        stored = overrides.model.name == GRAPH_NAME and stored_graph(overrides.model.parent, DROPOUT_GRAPH_NAME)
        return stored.read_bytes() if stored else None
    from rbqe.predictors.export.dropout import dropout_graph

    return dropout_graph(*torch_source(overrides).load())
