"""OpenVINO on the CPU, in fp32 or bf16. Import OpenVINO only from here."""

import hashlib
import io
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.cache import cache_key, model_cache
from rbqe.core.errors import RbqeError
from rbqe.predictors.engines.threads import engine_threads, leaves_half_the_cores
from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.decoding import Outputs

_CONVERTER = "openvino.tools.ovc"


class OpenVinoEngine:
    """Compiles the graph for each input shape that it meets, since a fixed shape runs faster."""

    def __init__(self, graph: bytes, precision: str) -> None:
        self.backend = f"openvino-cpu-{precision}"
        self.concurrent = leaves_half_the_cores(engine_threads())
        self._settings: dict[str, Any] = {
            "INFERENCE_PRECISION_HINT": {"fp32": "f32", "bf16": "bf16"}[precision],
            "INFERENCE_NUM_THREADS": engine_threads(),
            "NUM_STREAMS": 1,
            # Two models would be pinned to the same cores.
            "ENABLE_CPU_PINNING": False,
        }
        self._requests: dict[tuple[int, ...], SimpleQueue[Any]] = {}
        """For each shape, those that are idle."""
        self._lock, self._sha256 = threading.Lock(), hashlib.sha256(graph).hexdigest()
        try:
            self._model = _core().read_model(graph)
        except Exception as error:  # Its front end's errors share no base class.
            raise EngineError("OpenVINO cannot load it:", error) from error

    def expect_callers(self, count: int) -> None:
        """Divide the cores among that many threads, which wastes less than all cores on each frame."""
        with self._lock:
            self._settings["NUM_STREAMS"], self._requests = count, {}

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        try:
            request = (idle := self._idle_requests(batch.shape)).get()
            try:
                return request.infer([batch], share_inputs=True).to_tuple()
            finally:
                idle.put(request)
        except RuntimeError as error:
            raise EngineError(f"OpenVINO fails on an input of shape {batch.shape}:", error) from error

    def _idle_requests(self, shape: tuple[int, ...]) -> SimpleQueue[Any]:
        with self._lock:
            if shape not in self._requests:
                compiled, idle = self._compiled(shape), SimpleQueue[Any]()
                for _ in range(self._settings["NUM_STREAMS"]):
                    idle.put(compiled.create_infer_request())
                self._requests[shape] = idle
            return self._requests[shape]

    def _compiled(self, shape: tuple[int, ...]) -> Any:
        """OpenVINO's own cache has no limit on its size, and no checksum."""
        cpu = [_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        name = f"{cache_key(self._sha256, shape, self._settings, cpu, code=(), libraries=['openvino'])}.compiled"
        if stored := model_cache().get(name):
            with suppress(RuntimeError):
                return _core().import_model(io.BytesIO(stored), "CPU", self._settings)
        model = self._model.clone()
        model.reshape(list(shape))
        compiled = _core().compile_model(model, "CPU", self._settings)
        # Where nothing can be written, compiling again costs only a moment.
        with suppress(RbqeError):
            model_cache().put(name, compiled.export_model().getvalue())
        return compiled


def has_bf16() -> bool:
    """Whether the CPU computes in bf16 itself. OpenVINO also lists it for CPUs on which it only emulates it."""
    return _core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name() == "bf16"


@cache
def _core() -> Any:
    if "openvino" not in sys.modules:
        _import_without_telemetry()
    return import_module("openvino").Core()


def _import_without_telemetry() -> None:
    """Its model converter reports every import to Google Analytics. The runtime does without it, and sends nothing."""
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        openvino: Any = import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]
    # The user's own code may still ask for the converter.
    openvino.convert_model = lambda *given, **named: import_module(_CONVERTER).convert_model(*given, **named)
