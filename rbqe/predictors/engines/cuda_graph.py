"""A network on a GPU: half precision, channels last, resized there, and replayed as a CUDA graph."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from rbqe.core.console import log
from rbqe.core.prediction import Frame
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.rewrites import for_gpu
from rbqe.predictors.formats.description import Description
from rbqe.predictors.network_predictor import EngineError, LoadedPredictor
from rbqe.predictors.processing.decoding import Outputs
from rbqe.predictors.processing.device_inputs import DeviceInputs

Forward = Callable[[Tensor], Sequence[Tensor]]
WARM_UP_PASSES = 3
_CAPTURING = threading.Lock()


class DevicePredictor(LoadedPredictor):
    """Runs a network on a GPU in half precision, and repeats in fp32 each frame on which that overflows.

    On the CPU it does the same without streams and graphs, which serves only to test it.
    """

    concurrent = True
    """Neither network fills a GPU, and each has a stream of its own."""

    def __init__(
        self, network: nn.Module, description: Description, device: str = "cuda", dtype: torch.dtype = torch.float16
    ) -> None:
        self.spec, self.output, self.device = description.input, description.output, torch.device(device)
        precision = {torch.float16: "fp16", torch.float32: "fp32"}[dtype]
        self.identity = description.identity(f"torch-{self.device.type}-{precision}")
        self._dtype, self._lock = dtype, threading.Lock()
        self._forwards: dict[tuple[int, ...], Forward] = {}
        # Weights that have been rounded to fp16 cannot be restored, so a copy waits in the CPU's memory.
        self._original = copy.deepcopy(network)
        try:
            self.network = for_gpu(network).eval().to(self.device, dtype, memory_format=torch.channels_last)
            self.inputs = DeviceInputs(self.spec, self.device)
        except RuntimeError as error:
            raise EngineError(f"It cannot be moved to {device}:", error) from error
        self._stream = None
        if self.device.type == "cuda":
            self._stream = torch.cuda.Stream(self.device)
            self._stream.wait_stream(torch.cuda.current_stream(self.device))

    def outputs(self, frame: Frame) -> Outputs:
        try:
            with self._lock, torch.inference_mode():
                outputs = self._on_cuda(frame) if self._stream else self._eagerly(frame)
        except RuntimeError as error:
            raise EngineError(f"PyTorch fails on {self.device}:", error) from error
        if self._dtype == torch.float32 or all(np.isfinite(output).all() for output in outputs):
            return outputs
        with self._lock:
            return self._in_fp32(self.spec.prepare(frame))

    @cached_property
    def _in_fp32(self) -> TorchEngine:
        log.warning("%s overflows in fp16. Each frame on which it does is run again in fp32.", self.identity.origin)
        return TorchEngine(self._original, self.device)

    def _eagerly(self, frame: Frame) -> Outputs:
        return [output.numpy() for output in _forward(self.network, self._dtype, self.inputs(frame))]

    def _on_cuda(self, frame: Frame) -> Outputs:
        assert self._stream is not None
        with torch.cuda.stream(self._stream):
            batch = self.inputs(frame)
            if batch.shape not in self._forwards:
                self._forwards[batch.shape] = _Replay(self.network, self._dtype, batch, self._stream)
            outputs = [output.to("cpu", non_blocking=True) for output in self._forwards[batch.shape](batch)]
        self._stream.synchronize()
        return [output.numpy() for output in outputs]


class _Replay:
    """One input shape's pass, recorded once. At batch 1, launching the kernels takes longer than running them."""

    def __init__(self, network: nn.Module, dtype: torch.dtype, batch: Tensor, stream: torch.cuda.Stream) -> None:
        self._batch, self._graph = batch.clone(), torch.cuda.CUDAGraph()
        forward = partial(_forward, network, dtype, self._batch)
        with _CAPTURING:
            for _ in range(WARM_UP_PASSES):
                forward()
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = forward()
        # The graph reads YOLO's anchors where they lie now, and YOLO drops them at the next shape.
        self._held = [value for part in network.modules() for value in vars(part).values() if torch.is_tensor(value)]

    def __call__(self, batch: Tensor) -> Sequence[Tensor]:
        self._batch.copy_(batch)
        self._graph.replay()
        return self._outputs


def _forward(network: nn.Module, dtype: torch.dtype, batch: Tensor) -> Sequence[Tensor]:
    outputs = network(batch.to(dtype, memory_format=torch.channels_last))
    return [output.float().contiguous() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
