"""Running a graph's large matrix products in int8. That changes its outputs, so only a head that learns on it may."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.quantization import quantize_dynamic


def in_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    with TemporaryDirectory() as scratch, _root_logger_untouched():
        path = Path(scratch, "int8.onnx")
        # Weights of all eight bits overflow on a CPU without VNNI, which would then give other answers.
        quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(path)


@contextmanager
def _root_logger_untouched() -> Iterator[None]:
    """The quantiser logs each tensor through the root logger, and so would also configure the user's logging."""
    root, handler, mute = logging.getLogger(), logging.NullHandler(), logging.Filter("no logger has this name")
    root.addHandler(handler)
    root.addFilter(mute)
    try:
        yield
    finally:
        root.removeHandler(handler)
        root.removeFilter(mute)
