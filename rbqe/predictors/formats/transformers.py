"""A semantic segmentation model of transformers, with its processor's preprocessing."""

from typing import Any

import numpy as np
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModelForSemanticSegmentation

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.architectures.pretrained import load_whole
from rbqe.predictors.architectures.segformer import Segformer
from rbqe.predictors.architectures.weights import fitting
from rbqe.predictors.formats.description import Description, assumed_input
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.processing.inputs import InputSpec, Interpolation, probe_frame

_FILTERS: dict[int, Interpolation] = {2: "pillow-linear", 3: "pillow-cubic"}
_TOLERATED_LEVELS = 3


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.description = type(model).__name__.removesuffix("ForSemanticSegmentation")

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).logits


def load(overrides: ModelYaml) -> tuple[nn.Module, Description]:
    overrides.refuse("a transformers model", "output")
    model = load_whole(AutoModelForSemanticSegmentation, overrides.model, trust_remote_code=False)
    family, labels = model.config.model_type, model.config.id2label
    network = Segformer(model) if family == "segformer" else Logits(model)
    has_processor = (overrides.model / "preprocessor_config.json").is_file()
    spec, assumed = (_processor_input(overrides), "") if has_processor else assumed_input(overrides, "pillow-linear")
    return network, Description(
        input=spec,
        output=overrides.dense_output([str(labels[index]) for index in sorted(labels)]),
        model=ModelIdentity(origin=f"{network.description}, the user's transformers model", family=family),
        assumed=assumed,
    )


def _processor_input(overrides: ModelYaml) -> InputSpec:
    with fitting(overrides.model / "preprocessor_config.json", "an image processor"):
        processor = AutoImageProcessor.from_pretrained(overrides.model, local_files_only=True, trust_remote_code=False)
        wide, tall = probe_frame(), probe_frame().transpose(1, 0, 2).copy()
        theirs, upright = (
            processor(images=frame, return_tensors="pt")["pixel_values"].numpy() for frame in (wide, tall)
        )
        own = _describe(processor, theirs.shape[2:])
    # Processors also crop, pad and keep the aspect ratio. What comes out shows whether this one only stretches.
    levels = np.abs(own.prepare(wide) - theirs).max() * 255 * min(own.std)
    if overrides.size is None and (levels > _TOLERATED_LEVELS or upright.shape != theirs.shape):
        raise InputError(
            f"The processor of {overrides.model} does not simply stretch a frame to one size. "
            "Give `size:`, and `letterbox:` if it pads, in a YAML that names this folder."
        )
    return overrides.input(own)


def _describe(processor: Any, shape: tuple[int, int]) -> InputSpec:
    normalises = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if normalises else (0, 1)
    scale = 255 * (processor.rescale_factor if processor.do_rescale else 1)
    return InputSpec(
        size=shape[0] if shape[0] == shape[1] else shape,
        interpolation=_FILTERS.get(int(processor.resample), "pillow-linear"),
        channels="bgr" if getattr(processor, "do_flip_channel_order", False) else "rgb",
        mean=(np.broadcast_to(mean, 3) / scale).tolist(),
        std=(np.broadcast_to(std, 3) / scale).tolist(),
    )
