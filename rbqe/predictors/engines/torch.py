"""PyTorch in fp32: the reference for every other engine."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray

from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.decoding import Outputs

_CUDNN_FLAGS = Lock()


class TorchEngine:
    def __init__(self, network: torch.nn.Module, device: str | torch.device = "cpu") -> None:
        self.device = torch.device(device)
        try:
            self.network = network.to(self.device).eval()
        except RuntimeError as error:
            raise EngineError(f"It cannot be moved to {device}:", error) from error
        self.backend = f"torch-{self.device.type}-fp32"

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        try:
            with torch.inference_mode(), _true_fp32() if self.device.type == "cuda" else nullcontext():
                outputs = self.network(torch.from_numpy(batch).to(self.device))
        except (RuntimeError, ValueError) as error:
            raise EngineError(f"PyTorch fails on an input of shape {batch.shape}:", error) from error
        return [output.float().cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


@contextmanager
def _true_fp32() -> Iterator[None]:
    """By default cuDNN rounds as coarsely as fp16. The flags are the whole process's, so they are put back."""
    with _CUDNN_FLAGS, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
