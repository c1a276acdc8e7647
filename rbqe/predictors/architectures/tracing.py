"""Tracing a PyTorch network to an ONNX graph."""

import io
import threading
import warnings
from typing import Any

import onnx
import torch

OPSET = 17
_TRACING = threading.Lock()


def traced(network: torch.nn.Module, *examples: torch.Tensor, **options: Any) -> onnx.ModelProto:
    """`options` are those of `torch.onnx.export`."""
    content = io.BytesIO()
    with _TRACING, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(network.eval(), examples, content, dynamo=False, opset_version=OPSET, **options)
    model = onnx.load_from_string(content.getvalue())
    # The tracer's notes are stack traces, with the paths of this machine.
    onnx.helper.strip_doc_string(model)
    return model
