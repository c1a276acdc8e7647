"""A torch module in memory. It gets a batch of one frame, channels first, with values from 0 to 1."""

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.conversion import convert
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.loading import made_ready
from rbqe.predictors.network_predictor import ConversionError, EngineError, LoadedPredictor, NetworkPredictor
from rbqe.predictors.processing.classes import Classes, numbered
from rbqe.predictors.processing.decoding import ANY_CLASS, DenseOutput, LabelMapOutput
from rbqe.predictors.processing.inputs import InputSpec, probe_frame

_MOST_LABELS = 256
_SAME_OUTPUTS = 0.999


class _Maps(nn.Module):
    """The module's answer as batch × class × height × width, in whichever container its library returns it."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module, self.takes_logarithm = module, False

    def answer(self, images: Tensor) -> Tensor:
        answer: Any = self.module(images)
        if isinstance(answer, Mapping):
            answer = answer["logits" if "logits" in answer else "out"]
        answer = answer[0] if isinstance(answer, tuple | list) else answer
        return answer[:, None] if answer.dim() == 3 else answer

    def forward(self, images: Tensor) -> Tensor:
        maps = self.answer(images).float()
        return maps.clamp(min=1e-30).log() if self.takes_logarithm else maps


def module_predictor(module: nn.Module, shape: tuple[int, int], classes: Classes) -> LoadedPredictor:
    """Runs a copy of the module where its weights are, on frames that are resized to `shape`."""
    network, description = _described(module, shape, classes)
    engine = TorchEngine(network, next(module.parameters(), torch.empty(0)).device)
    predictor = NetworkPredictor(engine, description.input, description.output, description.identity(engine.backend))
    return made_ready("The module", predictor, description, classes or None)


def exported_module(module: nn.Module, shape: tuple[int, int], classes: Classes, frames: Sequence[Frame]) -> OnnxModel:
    """Raises `EngineError` if it cannot be exported. A trace takes one branch of each `if`, so `frames` check it."""
    network, description = _described(module, shape, classes)
    model = convert(network, description)
    exported, original = OnnxRuntimeEngine(model.graph), TorchEngine(network)
    for batch in map(description.input.prepare, frames):
        if np.isclose(exported(batch)[0], original(batch)[0], rtol=0.01, atol=0.01).mean() < _SAME_OUTPUTS:
            raise ConversionError("Its conversion to ONNX gives other outputs than it does in PyTorch.")
    return model


def _described(module: nn.Module, shape: tuple[int, int], classes: Classes) -> tuple[_Maps, Description]:
    network, failures = _Maps(deepcopy(module)).cpu().eval(), []
    for channels in ("rgb", "grey"):
        spec = InputSpec(size=shape, channels=channels, interpolation="linear", mean=(0, 0, 0), std=(1, 1, 1))
        try:
            with torch.no_grad():
                maps = network.answer(torch.from_numpy(spec.prepare(probe_frame())))
            break
        except Exception as error:  # It is the user's own code.
            failures.append(error)
    else:
        raise InputError(
            f"The module fails on a batch of shape (1, 3, {shape[0]}, {shape[1]}), and with one channel too. "
            f"{EngineError(type(failures[0]).__name__ + ':', failures[0])} If it needs frames of another size or "
            "form, give a function that prepares a frame and calls it."
        )
    if maps.dim() != 4 or len(maps) != 1:
        raise InputError(f"The module must return batch × class × height × width, but returns {tuple(maps.shape)}.")
    count, labels = maps.shape[1], {label for own in classes.values() for label in own}
    output: DenseOutput | LabelMapOutput
    if not maps.is_floating_point():
        count, output = _MOST_LABELS, LabelMapOutput(class_index=ANY_CLASS if classes else 1)
    else:
        are_probabilities = bool(maps.min() >= 0 and maps.max() <= 1)
        network.takes_logarithm = count > 1 and are_probabilities and bool((maps.sum(1) - 1).abs().max() < 1e-3)
        exclusive = network.takes_logarithm or (count not in (1, len(labels)) and not are_probabilities)
        activation: Any = "softmax" if exclusive else "none" if are_probabilities else "sigmoid"
        output = DenseOutput(activation=activation, class_index=count - 1 if count <= 2 else ANY_CLASS)
    identity = ModelIdentity(origin=f"{type(module).__name__}, the user's torch module", weights_sha256=_sha256(module))
    return network, Description(input=spec, output=output, classes=numbered(count), model=identity)


def _sha256(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, value in module.state_dict().items():
        if isinstance(value, Tensor):
            digest.update(name.encode() + value.cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
