"""ONNX Runtime on the CPU, for platforms and operators that OpenVINO lacks."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from rbqe.predictors.engines.threads import engine_threads
from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.decoding import Outputs

onnxruntime.disable_telemetry_events()
_FATAL_ONLY = 4


class OnnxRuntimeEngine:
    backend = "onnxruntime-cpu-fp32"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = engine_threads(), _FATAL_ONLY
        # An idle model's spinning threads would hold the cores that the other model needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise EngineError("ONNX Runtime cannot load it:", error) from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        try:
            return self._session.run(None, {self._input: batch})
        except Exception as error:
            raise EngineError(f"ONNX Runtime fails on an input of shape {batch.shape}:", error) from error
