"""Running a graph's large matrix products in int8. That changes its outputs, so only a head that learns on it may."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.quant_utils import add_pre_process_metadata


def in_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    # Without this mark it logs advice through the root logger, and so configures the user's logging.
    add_pre_process_metadata(model)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        # Weights of all eight bits overflow on a CPU without VNNI, which would then give other answers.
        quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(path)
