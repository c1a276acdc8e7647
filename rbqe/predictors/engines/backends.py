"""The engines by name, and the choice among them by what the machine has."""

import ctypes
import sys
from contextlib import suppress
from importlib.util import find_spec

from rbqe.core.errors import InputError
from rbqe.predictors.engines.openvino import has_bf16

REFERENCE = "torch-cpu-fp32"
ONNX_RUNTIME = "onnxruntime-cpu-fp32"
BACKENDS = (REFERENCE, "torch-cuda-fp16", "torch-cuda-fp32", "openvino-cpu-bf16", "openvino-cpu-fp32", ONNX_RUNTIME)
_SHORT_NAMES = {"torch": REFERENCE, "cuda": "torch-cuda-fp16", "onnxruntime": ONNX_RUNTIME}


def choose_backends(requested: str, onnx_only: bool, prefer: str | None = None) -> list[str]:
    """The backends to try, the fastest first. Only `auto` gives more than one, and starts with `prefer` if it can."""
    if requested != "auto":
        return [_available(requested, onnx_only)]
    if prefer:
        with suppress(InputError):
            return list(dict.fromkeys([_available(prefer, onnx_only), *choose_backends("auto", onnx_only)]))
    on_cpu = [*([_fastest_openvino()] if find_spec("openvino") else []), ONNX_RUNTIME]
    if onnx_only:
        return on_cpu
    return ["torch-cuda-fp16", "torch-cuda-fp32", REFERENCE] if has_cuda() else [*on_cpu, REFERENCE]


def _available(requested: str, onnx_only: bool) -> str:
    """The backend's full name, or an error if it cannot run here."""
    if requested not in (names := ("openvino", *_SHORT_NAMES, *BACKENDS)):
        raise InputError(f"There is no backend {requested!r}. Choose one of: auto, {', '.join(names)}.")
    if requested.startswith("openvino") and not find_spec("openvino"):
        raise InputError(f"The backend {requested} needs OpenVINO, which is not installed. Use the backend auto.")
    backend = _fastest_openvino() if requested == "openvino" else _SHORT_NAMES.get(requested, requested)
    if onnx_only and backend.startswith("torch"):
        raise InputError(f"The backend {requested} cannot run an ONNX file. Use auto, openvino or onnxruntime.")
    if "cuda" in backend and not has_cuda():
        raise InputError(f"The backend {requested} needs a CUDA GPU, and PyTorch finds none. Use the backend auto.")
    if backend.endswith("bf16") and _fastest_openvino() != backend:
        raise InputError(f"The backend {requested} needs a CPU with bf16, which this one lacks. Use the backend auto.")
    return backend


def has_cuda() -> bool:
    # Importing PyTorch takes seconds, and without the driver its answer is known.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _fastest_openvino() -> str:
    return "openvino-cpu-bf16" if has_bf16() else "openvino-cpu-fp32"
