"""DINOv2 with a light decoder: a foundation model that takes no prompt, and so stays independent."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_model
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model

from rbqe.predictors.architectures.pretrained import TransformersNetwork, load_whole
from rbqe.predictors.weights.fetch import find_weights
from rbqe.predictors.weights.files import fitting, read_tensors

TAPPED_BLOCKS = 4


class Dinov2Segmenter(TransformersNetwork):
    """Decodes the patch tokens of the last blocks to logits at four times the patch grid."""

    family = "dinov2"
    description = "DINOv2 with a light decoder"

    def __init__(self, encoder: Dinov2Model) -> None:
        super().__init__()
        self.encoder = encoder
        self.size_multiple = encoder.config.patch_size
        self.decoder = nn.Sequential(
            *_stage(TAPPED_BLOCKS * encoder.config.hidden_size, 128, kernel=1),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *_stage(128, 64, kernel=3),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *_stage(64, 32, kernel=3),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        states = self.encoder(pixel_values=images, output_hidden_states=True).hidden_states[-TAPPED_BLOCKS:]
        patches = torch.cat([self.encoder.layernorm(state[:, 1:]) for state in states], dim=2)
        grid = [side // self.size_multiple for side in images.shape[2:]]
        logits = self.decoder(patches.transpose(1, 2).reshape(images.shape[0], -1, *grid))
        if not self.gives_features:
            return logits
        return logits, patches[..., -self.encoder.config.hidden_size :].reshape(images.shape[0], *grid, -1)

    def head(self) -> nn.Module:
        return self.decoder

    def save(self, folder: Path) -> None:
        self.encoder.save_pretrained(folder / "encoder")
        save_model(self.decoder, str(folder / "decoder.safetensors"))


def _stage(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


def build(weights: str | None, tuned_blocks: int, **architecture: Any) -> Dinov2Segmenter:
    """Only the last `tuned_blocks` learn. Without `weights`, `architecture` is for `Dinov2Config`."""
    if weights is None:
        encoder = Dinov2Model(Dinov2Config(**architecture))
        encoder.embeddings.mask_token.requires_grad_(False)
        return Dinov2Segmenter(encoder)
    encoder = load_whole(Dinov2Model, find_weights(weights))
    blocks = encoder.encoder.layer
    for frozen in (encoder.embeddings, *blocks[: max(len(blocks) - tuned_blocks, 0)]):
        frozen.requires_grad_(False)
    return Dinov2Segmenter(encoder)


def load(folder: Path) -> Dinov2Segmenter:
    network = Dinov2Segmenter(load_whole(Dinov2Model, folder / "encoder"))
    with fitting(folder, "the DINOv2 decoder"):
        network.decoder.load_state_dict(read_tensors(folder / "decoder.safetensors"))
    return network
