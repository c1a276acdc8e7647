"""A network as an ONNX graph in which its dropout stays on."""

from contextlib import ExitStack
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rbqe.predictors.export.conversion import trace
from rbqe.predictors.formats.description import Description
from rbqe.predictors.processing.inputs import probe_frame

_OF_CHANNELS = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


class _Thinned(nn.Module):
    """Its second input holds a uniform random number for each unit that may be dropped, so the graph draws none."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.units = network, 0
        self._noise: Tensor | None = None

    def forward(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        self._noise, self.units = noise, 0
        outputs = self.network(images)
        return outputs[0] if isinstance(outputs, tuple) else outputs

    def drop(self, layer: Any, _: object, output: Tensor) -> Tensor:
        shape = [
            1 if axis > 1 and isinstance(layer, _OF_CHANNELS) else int(side) for axis, side in enumerate(output.shape)
        ]
        start, self.units = self.units, self.units + prod(shape)
        if self._noise is None:
            return output
        return output * (self._noise[start : self.units].reshape(shape) >= layer.p).float() / (1 - layer.p)


def dropout_graph(network: nn.Module, description: Description) -> bytes | None:
    """None where no dropout layer takes part in a pass. Batch normalisation keeps its learnt statistics."""
    thinned, batch = _Thinned(network).eval(), description.input.prepare(probe_frame())
    with ExitStack() as hooks, torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, (nn.Dropout, *_OF_CHANNELS)) and 0 < layer.p < 1:
                hooks.enter_context(layer.register_forward_hook(thinned.drop))
        thinned(torch.from_numpy(batch))
        return trace(thinned, batch, description, np.ones(thinned.units, np.float32)) if thinned.units else None
