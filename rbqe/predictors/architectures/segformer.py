"""SegFormer, from transformers."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn
from transformers import SegformerConfig, SegformerForSemanticSegmentation, SegformerModel

from rbqe.core.errors import InputError
from rbqe.predictors.architectures.pretrained import TransformersNetwork, load_whole
from rbqe.predictors.weights.fetch import find_weights

_ONE_LABEL = {"id2label": {0: "object"}, "label2id": {"object": 0}}


class Segformer(TransformersNetwork):
    """Its logits are a quarter of the input's size."""

    family = "segformer"

    def __init__(self, model: SegformerForSemanticSegmentation) -> None:
        super().__init__()
        self.model = model
        is_b0 = list(model.config.hidden_sizes) == list(SegformerConfig().hidden_sizes)
        self.description = "SegFormer-B0" if is_b0 else "SegFormer"

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).logits

    def head(self) -> nn.Module:
        return self.model.decode_head

    def save(self, folder: Path) -> None:
        # Only save_pretrained writes key names that hold between versions of transformers.
        self.model.save_pretrained(folder)


def build(weights: str | None, initialisation: str = "transformers", **architecture: Any) -> Segformer:
    """Build a network to train. `weights` hold its encoder.

    Without weights, `architecture` changes B0's `SegformerConfig`, and `initialisation` chooses the random start.
    `transformers` gives every layer a deviation of 0.02, which is far too small for the depthwise convolutions.
    `pytorch` scales each layer by its number of inputs, and learns faster.
    """
    if initialisation not in ("transformers", "pytorch"):
        raise InputError(f"model.network.initialisation must be transformers or pytorch, not {initialisation!r}.")
    if weights is None:
        model = SegformerForSemanticSegmentation(SegformerConfig(**architecture, **_ONE_LABEL))
        for layer in model.modules():
            if initialisation == "pytorch" and isinstance(layer, nn.Conv2d | nn.Linear):
                layer.reset_parameters()
        return Segformer(model)
    encoder = load_whole(SegformerModel, find_weights(weights), **_ONE_LABEL)
    model = SegformerForSemanticSegmentation(encoder.config)
    model.segformer.load_state_dict(encoder.state_dict())
    return Segformer(model)


def load(folder: Path) -> Segformer:
    return Segformer(load_whole(SegformerForSemanticSegmentation, folder))
