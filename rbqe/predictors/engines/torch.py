"""PyTorch in fp32: the reference for every other engine."""

import numpy as np
import torch
from numpy.typing import NDArray

from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.decoding import Outputs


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
            with torch.inference_mode():
                outputs = self.network(torch.from_numpy(batch).to(self.device))
        except (RuntimeError, ValueError) as error:
            raise EngineError(f"PyTorch fails on an input of shape {batch.shape}:", error) from error
        return [output.float().cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
