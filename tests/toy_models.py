"""One-layer ONNX models that find what is bright in one channel of a frame."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save_channel_model(path, channel, size, gain=20):
    """Write `path`.onnx and the YAML that describes it, and return the YAML."""
    return _save(path, gain * np.eye(3)[[channel]], [-gain / 2], size, "sigmoid")


def save_level_model(path, channel, size):
    """A softmax over three classes: 0 where the channel is near 20, 1 where it is near 120, and 2 near 220."""
    slopes = 51 * np.arange(3)
    return _save(path, np.outer(slopes, np.eye(3)[channel]), [0, -14, -48], size, "softmax")


def _save(path, weights, bias, size, activation):
    weights = np.float32(weights).reshape(-1, 3, 1, 1)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["frame", "weights", "bias"], ["logits"])],
        path.name,
        [helper.make_tensor_value_info("frame", TensorProto.FLOAT, [1, 3, *size])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, len(bias), *size])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.float32(bias), "bias")],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path.with_suffix(".onnx"))
    path.with_suffix(".yaml").write_text(f"model: {path.name}.onnx\nnormalisation: unit\nactivation: {activation}\n")
    return path.with_suffix(".yaml")
