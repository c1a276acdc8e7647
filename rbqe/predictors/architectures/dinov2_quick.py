"""The quick referee: the first blocks of a frozen DINOv2, under a small convolutional head."""

from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_model
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model

from rbqe.predictors.architectures.grader import FINE, Grader, fine_logits, grader_graph
from rbqe.predictors.architectures.pretrained import TransformersNetwork, load_whole
from rbqe.predictors.weights.files import fitting, read_tensors

WIDTH = 64
HEAD_NAME, GRADER_NAME = "head.safetensors", "grader.safetensors"
PRESENCE_LOGIT = 2.0
"""A frame has a finding only if some logit is above this. A head's calibration may raise it."""
_OF_THE_LAST_BLOCK = ("stage_names", "out_features", "out_indices", "_out_features", "_out_indices")


class PatchFeatures(nn.Module):
    """Maps a normalised batch to one feature vector for each patch, as batch × rows × columns × channels."""

    def __init__(self, encoder: Dinov2Model) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, images: Tensor) -> Tensor:
        return _patch_features(self.encoder, images)


class Head(nn.Module):
    """Maps patch features to 2 × 2 logits for each patch and class. A `coarse` one, of recipe version 1, gives one."""

    presence_logit: Tensor

    def __init__(self, channels: int, classes: int = 1, coarse: bool = False) -> None:
        super().__init__()
        self.register_buffer("presence_logit", torch.tensor(PRESENCE_LOGIT))
        self.project = nn.Sequential(nn.Conv2d(channels, WIDTH, 1), nn.ReLU(), nn.Dropout2d(0.1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation, bias=False),
                nn.BatchNorm2d(WIDTH),
                nn.ReLU(),
            )
            for dilation in (1, 2)
        )
        self.classify = nn.Conv2d(WIDTH, 1, 1) if coarse else fine_logits(WIDTH, classes)

    def raw_logits(self, features: Tensor) -> Tensor:
        maps = self.project(features.permute(0, 3, 1, 2))
        for block in self.blocks:
            maps = maps + block(maps)
        return self.classify(maps)

    def forward(self, features: Tensor) -> Tensor:
        logits, presence = self.raw_logits(features), self.presence_logit
        # False alarms are faint all over, so faint maps are lowered. A higher cutoff would shrink every true mask too.
        return logits - (2 * presence - logits.amax((2, 3), keepdim=True)).clamp(min=0).minimum(presence)


class Learnt(NamedTuple):
    """All that a quick referee has learnt. One for volumes, or of recipe version 1, has no grader."""

    head: Head
    grader: Grader | None

    @classmethod
    def load(cls, folder: Path) -> "Learnt":
        channels = Dinov2Config.from_pretrained(folder / "encoder", local_files_only=True).hidden_size
        with fitting(folder, "the quick referee's head"):
            weights = read_tensors(folder / HEAD_NAME)
            coarse = "classify.bias" in weights
            classes = 1 if coarse else len(weights["classify.0.bias"]) // FINE**2
            grader = Grader(channels, classes).eval() if (folder / GRADER_NAME).is_file() else None
            learnt = cls(Head(channels, classes, coarse).eval(), grader)
            learnt.head.load_state_dict({"presence_logit": learnt.head.presence_logit} | weights)
            if grader:
                grader.load_state_dict(read_tensors(folder / GRADER_NAME))
        return learnt

    def save(self, folder: Path) -> None:
        save_model(self.head, str(folder / HEAD_NAME))
        if self.grader:
            save_model(self.grader, str(folder / GRADER_NAME))

    def grader_graph(self) -> str:
        return grader_graph(self.head, self.grader) if self.grader else ""


class QuickDinov2(TransformersNetwork):
    family = "dinov2_quick"
    description = "Frozen DINOv2 with a small head"

    def __init__(self, encoder: Dinov2Model, learnt: Learnt) -> None:
        super().__init__()
        self.encoder, self.decoder, self.learnt = encoder, learnt.head, learnt

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        features = _patch_features(self.encoder, images)
        return (self.decoder(features), features) if self.gives_features else self.decoder(features)

    def save(self, folder: Path) -> None:
        self.encoder.save_pretrained(folder / "encoder")
        self.learnt.save(folder)


def _patch_features(encoder: Dinov2Model, images: Tensor) -> Tensor:
    grid = [side // encoder.config.patch_size for side in images.shape[2:]]
    return encoder(pixel_values=images).last_hidden_state[:, 1:].reshape(images.shape[0], *grid, -1)


def frozen_encoder(weights: Path, kept_blocks: float) -> Dinov2Model:
    """Load a pretrained DINOv2, and keep that share of its blocks."""
    whole = load_whole(Dinov2Model, weights)
    settings = {key: value for key, value in whole.config.to_dict().items() if key not in _OF_THE_LAST_BLOCK}
    settings["num_hidden_layers"] = round(kept_blocks * whole.config.num_hidden_layers)
    encoder, pretrained = Dinov2Model(Dinov2Config(**settings)), whole.state_dict()
    encoder.load_state_dict({name: pretrained[name] for name in encoder.state_dict()})
    return encoder.eval().requires_grad_(False)


def load(folder: Path) -> QuickDinov2:
    return QuickDinov2(load_whole(Dinov2Model, folder / "encoder"), Learnt.load(folder))
