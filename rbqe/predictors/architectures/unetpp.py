"""UNet++, from segmentation-models-pytorch."""

import json
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
from safetensors.torch import save_model
from torch import Tensor, nn

from rbqe.predictors.architectures.fetch import find_weights
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.architectures.weights import fitting, read_tensors


class UnetPlusPlus(Network):
    family = "unetpp"

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        self.architecture = architecture
        # Only None keeps smp from downloading; False does not.
        self.model = smp.UnetPlusPlus(**architecture, encoder_weights=None, classes=1)
        self.description = f"UNet++ on {architecture['encoder_name']}"

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def head(self) -> nn.Module:
        return nn.ModuleList([self.model.decoder, self.model.segmentation_head])

    def save(self, folder: Path) -> None:
        (folder / "config.json").write_text(json.dumps(self.architecture, indent=2), encoding="utf-8")
        save_model(self.model, str(folder / "model.safetensors"))


def build(weights: str | None, **architecture: Any) -> UnetPlusPlus:
    """`weights` hold the encoder, and `architecture` is for `smp.UnetPlusPlus`."""
    network = UnetPlusPlus(**architecture)
    if weights is not None:
        path = find_weights(weights)
        with fitting(path, architecture["encoder_name"]):
            network.model.encoder.load_state_dict(read_tensors(path))
    return network


def load(folder: Path) -> UnetPlusPlus:
    with fitting(folder, "UNet++"):
        network = UnetPlusPlus(**json.loads((folder / "config.json").read_bytes()))
        network.model.load_state_dict(read_tensors(folder))
    return network
