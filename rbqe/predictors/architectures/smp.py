"""Any architecture of segmentation-models-pytorch, on any of its encoders."""

import json
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
from safetensors.torch import save_model
from torch import Tensor, nn

from rbqe.core.errors import InputError
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.formats.card import Family
from rbqe.predictors.weights.fetch import find_weights
from rbqe.predictors.weights.files import fitting, read_tensors, weights_file

_TIMM_PREFIX = "tu-"
_RESERVED = {
    "encoder_weights": "Name the encoder's weights with model.weights instead.",
    "classes": "A model is trained for one class.",
    "in_channels": "Frames are always given in RGB.",
    "activation": "Training needs the logits.",
    "aux_params": "Training uses no auxiliary classifier.",
}


class SmpNetwork(Network):
    """`settings` are those of `smp.create_model`. `encoder_file` holds pretrained weights for the encoder."""

    family: Family = "smp"
    # Encoders differ in the sizes that they take, and smp says so itself.
    size_multiple = 1

    def __init__(self, arch: str, encoder_file: Path | None = None, **settings: Any) -> None:
        super().__init__()
        if reserved := sorted(settings.keys() & _RESERVED.keys()):
            raise InputError(f"model.network.{reserved[0]} cannot be set. {_RESERVED[reserved[0]]}")
        self.settings = {"arch": arch, **settings}
        # Only None keeps smp from downloading weights; False does not.
        self.model = smp.create_model(arch, encoder_weights=None, **settings)
        name, encoder = type(self.model).__name__, settings["encoder_name"]
        self.architecture = "unetpp" if name == "UnetPlusPlus" else name.lower()
        self.description = f"{'UNet++' if name == 'UnetPlusPlus' else name} on {encoder}"
        if encoder_file is None:
            return
        with fitting(encoder_file, encoder):
            if encoder.startswith(_TIMM_PREFIX):
                self.model = _with_timm_weights(encoder_file, self.settings)
            else:
                self.model.encoder.load_state_dict(read_tensors(encoder_file))

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def head(self) -> nn.Module:
        return nn.ModuleList([self.model.decoder, self.model.segmentation_head])

    def save(self, folder: Path) -> None:
        (folder / "config.json").write_text(json.dumps(self.settings, indent=2), encoding="utf-8")
        save_model(self.model, str(folder / "model.safetensors"))


def build(weights: str | None, arch: str, **settings: Any) -> SmpNetwork:
    """Build a network to train. `weights` hold its encoder, and the rest is for `smp.create_model`."""
    return SmpNetwork(arch, encoder_file(weights), **settings)


def encoder_file(weights: str | None) -> Path | None:
    return None if weights is None else weights_file(find_weights(weights))


def load(folder: Path, network_class: type[SmpNetwork] = SmpNetwork) -> SmpNetwork:
    with fitting(folder, "an smp model"):
        network = network_class(**json.loads((folder / "config.json").read_bytes()))
        network.model.load_state_dict(read_tensors(folder))
    return network


def _with_timm_weights(file: Path, settings: dict[str, Any]) -> nn.Module:
    """Let timm load the file, since each of its models renames weights in its own way to serve as an encoder."""
    source = {"file": str(file), "custom_load": False}
    model = smp.create_model(**settings, encoder_weights=True, pretrained_cfg_overlay=source)
    # For some encoders timm skips weights that do not fit, which would be a random start without a word.
    offered = {_signature(tensor) for tensor in read_tensors(file).values() if tensor.numel()}
    taken = [_signature(weight) in offered for weight in model.encoder.parameters() if weight.ndim > 1]
    if sum(taken) < 0.8 * len(taken):
        raise ValueError(f"only {sum(taken)} of the encoder's {len(taken)} weight matrices are in it")
    return model


def _signature(tensor: Tensor) -> tuple[int, float]:
    """Recognise a tensor under another name or shape."""
    return tensor.numel(), tensor.max().item()
