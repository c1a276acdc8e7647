"""A folder of transformers: a semantic segmentation model or a Mask2Former, with its processor's preprocessing."""

from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoImageProcessor, AutoModelForSemanticSegmentation, AutoModelForUniversalSegmentation

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.data.io.documents import read_config
from rbqe.predictors.architectures.pretrained import load_whole
from rbqe.predictors.architectures.segformer import Segformer
from rbqe.predictors.formats.description import Description, assumed_input
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.processing.decoding import Activation
from rbqe.predictors.processing.inputs import InputSpec, Interpolation, probe_frame
from rbqe.predictors.weights.files import fitting

_FILTERS: dict[int, Interpolation] = {2: "pillow-linear", 3: "pillow-cubic"}
_TOLERATED_LEVELS = 3
_QUERY_GRID = (384, 384)
"""Where transformers sums Mask2Former's queries, whatever the size of the input."""
_NO_BACKGROUND = (
    "None of its classes is named background. Every pixel is given its likeliest class, as in transformers. If it was "
    "trained on objects alone, set `activation: sigmoid` in a YAML that names it, or else `activation: softmax`."
)


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.description = type(model).__name__.removesuffix("ForSemanticSegmentation")

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).logits


class QueryMaps(nn.Module):
    """Mask2Former's queries, summed to one map for each class as `post_process_semantic_segmentation` sums them.

    The sums are given in the form that `activation` turns back into them, or for a softmax into their shares.
    """

    description = "Mask2Former"

    def __init__(self, model: nn.Module, activation: Activation) -> None:
        super().__init__()
        self.model, self.activation = model, activation

    def forward(self, images: Tensor) -> Tensor:
        queries = self.model(pixel_values=images)
        masks = functional.interpolate(queries.masks_queries_logits, _QUERY_GRID, mode="bilinear").sigmoid()
        classes = queries.class_queries_logits.softmax(2)[..., :-1]
        sums = (classes.transpose(1, 2) @ masks.flatten(2)).reshape(1, -1, *_QUERY_GRID)
        if self.activation == "softmax":
            return sums.clamp(min=1e-30).log()
        sums = sums.clamp(1e-6, 1 - 1e-6)
        return sums if self.activation == "none" else (sums / (1 - sums)).log()


def load(overrides: ModelYaml) -> tuple[nn.Module, Description]:
    overrides.refuse("a transformers model", "output", "layout")
    has_queries = read_config(overrides.model / "config.json").get("model_type") == "mask2former"
    loader = AutoModelForUniversalSegmentation if has_queries else AutoModelForSemanticSegmentation
    model = load_whole(loader, overrides.model, trust_remote_code=False)
    family, labels = model.config.model_type, model.config.id2label
    classes = [str(labels[index]) for index in sorted(labels)]
    output = overrides.dense_output(classes)
    grey = getattr(model.config, "num_channels", 3) == 1
    has_processor = (overrides.model / "preprocessor_config.json").is_file() and not grey
    spec, assumed = (_processor_input(overrides), "") if has_processor else assumed_input(overrides, "pillow-linear")
    if has_queries:
        network: Any = QueryMaps(model, output.activation)
        if len(classes) > 1 and not overrides.activation and "background" not in map(str.casefold, classes):
            assumed = f"{assumed} {_NO_BACKGROUND}".strip()
    else:
        network = Segformer(model) if family == "segformer" else Logits(model)
    return network, Description(
        input=overrides.input(spec, grey),
        output=output,
        classes=classes,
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
