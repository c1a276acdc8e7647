"""The backends by name, and the choice among them by what the machine has."""

from contextlib import suppress
from importlib.util import find_spec

from rbqe.core.console import warn_once
from rbqe.core.errors import InputError
from rbqe.predictors.engines import gpu
from rbqe.predictors.engines.openvino import has_bf16

REFERENCE, TORCH_CUDA, CUDA_GRAPHS = "torch-cpu-fp32", "torch-cuda-fp32", "torch-cuda-fp16"
ONNX_RUNTIME, ONNX_RUNTIME_CUDA = "onnxruntime-cpu-fp32", "onnxruntime-cuda-fp32"
INT8 = "onnxruntime-cpu-int8"
"""The only backend of a quick referee in int8. Asked of another model, it means `ONNX_RUNTIME`."""
BACKENDS = (
    REFERENCE,
    TORCH_CUDA,
    CUDA_GRAPHS,
    "openvino-cpu-bf16",
    "openvino-cpu-fp32",
    ONNX_RUNTIME,
    ONNX_RUNTIME_CUDA,
)
_SHORT_NAMES = {"torch": REFERENCE, "cuda": CUDA_GRAPHS, "onnxruntime": ONNX_RUNTIME, INT8: ONNX_RUNTIME}
_NO_CUDA_PROVIDER = (
    "This machine has a GPU, but the installed ONNX Runtime is built for the CPU alone. "
    "To run ONNX models on the GPU, replace the package onnxruntime with onnxruntime-gpu."
)


def choose_backends(requested: str, onnx_only: bool, prefer: str | None = None) -> list[str]:
    """The backends to try, in order. Only `auto` gives more than one, and it starts with `prefer` if it can."""
    if requested != "auto":
        return [_available(requested, onnx_only)]
    automatic = _automatic(onnx_only)
    if prefer:
        if prefer.endswith("fp32"):
            # Any backend in fp32 answers more like another than a faster one in bf16 does.
            automatic = [name.replace("bf16", "fp32") for name in automatic]
        with suppress(InputError):
            return list(dict.fromkeys([_available(prefer, onnx_only), *automatic]))
    return automatic


def has_cuda() -> bool:
    """Whether PyTorch can use a GPU."""
    # Importing PyTorch takes seconds, and without the driver its answer is known.
    if gpu.load_driver() is None or not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def has_onnx_cuda() -> bool:
    """Whether ONNX Runtime can use a GPU."""
    from rbqe.predictors.engines.onnxruntime import has_cuda_provider

    return has_cuda_provider() and gpu.has_gpu()


def _automatic(onnx_only: bool) -> list[str]:
    on_cpu = [*([_fastest_openvino()] if find_spec("openvino") else []), ONNX_RUNTIME]
    if onnx_only:
        if has_onnx_cuda():
            return [ONNX_RUNTIME_CUDA, *on_cpu]
        warn_once(_NO_CUDA_PROVIDER if gpu.has_gpu() else None)
        return on_cpu
    # CUDA_GRAPHS has never run on a GPU, so it is used only where it is asked for.
    if has_cuda():
        return [TORCH_CUDA, *on_cpu, REFERENCE]
    warn_once(gpu.gpu_problem())
    return [*on_cpu, REFERENCE]


def _available(requested: str, onnx_only: bool) -> str:
    """The backend's full name, or an error if it cannot run here."""
    if requested not in (names := ("openvino", *_SHORT_NAMES, *BACKENDS)):
        raise InputError(f"There is no backend {requested!r}. Choose one of: auto, {', '.join(names)}.")
    if requested.startswith("openvino") and not find_spec("openvino"):
        raise InputError(f"The backend {requested} needs OpenVINO, which is not installed. Use the backend auto.")
    backend = _fastest_openvino() if requested == "openvino" else _SHORT_NAMES.get(requested, requested)
    if onnx_only and backend.startswith("torch"):
        raise InputError(f"The backend {requested} cannot run an ONNX file. Use auto, openvino or onnxruntime.")
    if backend in (TORCH_CUDA, CUDA_GRAPHS) and not has_cuda():
        cause = gpu.gpu_problem() or "PyTorch finds none."
        raise InputError(f"The backend {requested} needs a CUDA GPU. {cause} Use the backend auto to run on the CPU.")
    if backend == ONNX_RUNTIME_CUDA and not has_onnx_cuda():
        raise InputError(f"The backend {requested} needs a GPU and the package onnxruntime-gpu. Use the backend auto.")
    if backend.endswith("bf16") and _fastest_openvino() != backend:
        raise InputError(f"The backend {requested} needs a CPU with bf16, which this one lacks. Use the backend auto.")
    return backend


def _fastest_openvino() -> str:
    return "openvino-cpu-bf16" if has_bf16() else "openvino-cpu-fp32"
