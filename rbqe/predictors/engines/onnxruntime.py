"""ONNX Runtime, on the CPU or through its CUDA provider."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from rbqe.predictors.engines.threads import engine_threads, usable_cores
from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.decoding import Outputs

onnxruntime.disable_telemetry_events()
_FATAL_ONLY = 4
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# By default it rounds as coarsely as fp16, and times every algorithm again for each new shape of frame.
_CUDA_SETTINGS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


class OnnxRuntimeEngine:
    def __init__(self, graph: bytes, device: str = "cpu", threads: int | None = None) -> None:
        self.backend = f"onnxruntime-{device}-fp32"
        self.concurrent = device == "cuda"
        self._graph, self._device = graph, device
        self._start(threads or engine_threads())

    def expect_callers(self, count: int) -> None:
        """Divide the cores among that many threads, which wastes less than all cores on each frame."""
        if self._device == "cpu":
            self._start(max(usable_cores() // count, 1))

    def _start(self, threads: int) -> None:
        graph, device = self._graph, self._device
        wanted = _CUDA if device == "cuda" else _CPU
        providers = [(_CUDA, _CUDA_SETTINGS), _CPU] if device == "cuda" else [_CPU]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
        # An idle model's spinning threads would hold the cores that the other model needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
        try:
            if device == "cuda":
                # CUDA's libraries are often those that pip installed for PyTorch, which the system does not find.
                onnxruntime.preload_dlls()
            self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        except Exception as error:  # Its errors share no base class.
            raise EngineError("ONNX Runtime cannot load it:", error) from error
        # Left to itself, it goes on with the CPU, and the backend's name would be wrong.
        if wanted not in self._session.get_providers():
            raise EngineError("ONNX Runtime cannot start its CUDA provider. Check that CUDA and cuDNN are installed.")
        self._session.disable_fallback()
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.shapes = [each.shape for each in self._session.get_inputs()]

    def __call__(self, batch: NDArray[np.float32], *others: NDArray[np.float32]) -> Outputs:
        try:
            return self._session.run(None, dict(zip(self._inputs, (batch, *others), strict=False)))
        except Exception as error:
            raise EngineError(f"ONNX Runtime fails on an input of shape {batch.shape}:", error) from error


def has_cuda_provider() -> bool:
    """Whether this is ONNX Runtime's build for GPUs, which is the package onnxruntime-gpu."""
    return _CUDA in onnxruntime.get_available_providers()


def read_metadata(graph: bytes) -> dict[str, str]:
    """The entries that the graph's writer stored in it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=[_CPU]).get_modelmeta().custom_metadata_map
    except Exception as error:
        raise EngineError("ONNX Runtime cannot load it:", error) from error
