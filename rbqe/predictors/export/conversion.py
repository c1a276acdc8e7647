"""Converts a PyTorch network to an ONNX graph, and checks the graph against the original."""

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from rbqe.predictors.architectures.tracing import traced
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.int8 import in_int8
from rbqe.predictors.export.rewrites import for_cpu
from rbqe.predictors.formats.description import METADATA_KEY, Description, OnnxModel
from rbqe.predictors.network_predictor import ConversionError, EngineError
from rbqe.predictors.processing.decoding import Outputs, YoloOutput
from rbqe.predictors.processing.inputs import probe_frame

_TOLERANCE = 0.01


def convert(network: torch.nn.Module, description: Description) -> OnnxModel:
    batch = description.input.prepare(probe_frame())
    expected = TorchEngine(network)(batch)
    graph = trace(for_cpu(network, description.output), batch, description)
    try:
        found = OnnxRuntimeEngine(graph)(batch)
    except EngineError as error:
        raise ConversionError("Its conversion to ONNX does not run.", error) from error
    ours, theirs = _comparable_outputs(found, description), _comparable_outputs(expected, description)
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise ConversionError("Its conversion to ONNX gives other outputs than it does in PyTorch.")
    return OnnxModel(with_precision(graph, description), description)


def with_precision(graph: bytes, description: Description) -> bytes:
    return _described(in_int8(onnx.load_from_string(graph)), description) if description.int8 else graph


def trace(
    network: torch.nn.Module,
    batch: NDArray[np.float32],
    description: Description,
    noise: NDArray[np.float32] | None = None,
) -> bytes:
    """`noise` is the second input of a network under MC dropout."""
    inputs = {"images": batch} | ({} if noise is None else {"noise": noise})
    names = ["candidates", "prototypes"] if isinstance(description.output, YoloOutput) else ["logits"]
    if getattr(network, "gives_features", False):
        names.append("features")
    axes = {"images": {2: "height", 3: "width"}} if description.input.stride else None
    try:
        model = traced(
            network,
            *map(torch.from_numpy, inputs.values()),
            input_names=[*inputs],
            output_names=names,
            dynamic_axes=axes,
        )
    except Exception as error:  # A foreign network can fail to trace in any way.
        raise ConversionError("It cannot be converted to ONNX:", error) from error
    _demote_doubles(model)
    return _described(model, description)


def _described(model: onnx.ModelProto, description: Description) -> bytes:
    model.producer_name, model.producer_version = "rbqe", ""
    onnx.helper.set_model_props(model, {METADATA_KEY: description.model_dump_json()})
    return model.SerializeToString()


def _demote_doubles(model: onnx.ModelProto) -> None:
    """The tracer makes fp64 of some Python floats, as in Mask2Former, and engines lack some operators in fp64."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == onnx.TensorProto.DOUBLE:
                attribute.i = onnx.TensorProto.FLOAT
            elif attribute.t.data_type == onnx.TensorProto.DOUBLE:
                values = onnx.numpy_helper.to_array(attribute.t).astype(np.float32)
                attribute.t.CopyFrom(onnx.numpy_helper.from_array(values, attribute.t.name))


def _comparable_outputs(outputs: Outputs, description: Description) -> NDArray[np.float32]:
    """The outputs that the rewrites leave unchanged: all logits, or YOLO's best score."""
    if not isinstance(description.output, YoloOutput):
        return outputs[0]
    _, scores = description.output.candidates(outputs)
    return np.log(scores.max(keepdims=True).ravel() + 1e-6)
