"""The quick referee's grader. It estimates any mask's Dice, and how far a frame lies from those that it learnt from."""

import base64

import torch
from torch import Tensor, nn
from torch.nn import functional

from rbqe.predictors.architectures.tracing import traced
from rbqe.predictors.grading import CELLS, COLOURS

PROJECTED, WIDTH = 64, 32
FINE = 2
"""There are this many logits along a patch's side."""


def fine_logits(channels: int, classes: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels, classes * FINE**2, 3, padding=1), nn.PixelShuffle(FINE))


def at_cells(logits: Tensor) -> Tensor:
    return functional.interpolate(logits.float(), scale_factor=CELLS // FINE, mode="bilinear")


def of_class(logits: Tensor, chosen: Tensor) -> Tensor:
    """For each frame of a batch, the one map that its row of `chosen` marks."""
    return (logits * chosen[:, :, None, None]).sum(1, keepdim=True)


class Distance(nn.Module):
    """A Mahalanobis distance, in units of the distance that 99% of the fitted points stay within."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))

    def fit(self, points: Tensor, shrinkage: float) -> None:
        """`shrinkage` is the share of the mean variance that is added in every direction."""
        self.mean = points.mean(0)
        covariance = torch.cov(points.double().T, correction=0)
        variances, directions = torch.linalg.eigh(covariance)
        self.whitening = (directions / (variances + shrinkage * variances.mean() + 1e-4).sqrt()).float()
        self.whitening /= self(points).quantile(0.99).clamp(min=1)

    def forward(self, points: Tensor) -> Tensor:
        return ((points - self.mean) @ self.whitening).square().sum(1).sqrt()


class Grader(nn.Module):
    """Corrects the head's logits in the light of a mask. The estimate is that mask's soft Dice with the result."""

    def __init__(self, channels: int, classes: int = 1) -> None:
        super().__init__()
        self.classes = classes
        self.project = nn.Sequential(nn.Conv2d(channels, PROJECTED, 1), nn.ReLU(), nn.Dropout2d(0.1))
        self.of_frame, self.of_mask = (
            nn.Conv2d(PROJECTED + 2 * FINE**2, WIDTH, 1),
            nn.Conv2d(CELLS**2, WIDTH, 3, padding=1),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation, bias=False),
                nn.BatchNorm2d(WIDTH),
                nn.ReLU(),
            )
            for dilation in (1, 2, 4)
        )
        self.of_whole_mask, self.correct = nn.Conv2d(WIDTH, WIDTH, 1), fine_logits(WIDTH)
        nn.init.zeros_(self.correct.get_parameter("0.weight"))
        self.content_distance, self.colour_distance = Distance(channels), Distance(COLOURS)
        if classes > 1:
            self.of_chosen = nn.Linear(classes, WIDTH)

    def forward(
        self, features: Tensor, logits: Tensor, mask: Tensor, chosen: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The corrected logits and the Dice. The mask has `CELLS` × `CELLS` shares for each patch.

        Among several classes, `chosen` marks the mask's with a 1.
        """
        logits = logits if chosen is None else of_class(logits, chosen)
        cells = functional.pixel_unshuffle(mask[:, None], CELLS)
        inside, seen = cells.mean(1, keepdim=True), self.project(features.permute(0, 3, 1, 2))
        own = functional.pixel_unshuffle(logits, FINE)
        maps = self.of_frame(torch.cat([seen, own / 4, own.sigmoid()], 1)) + self.of_mask(cells)
        maps = (maps if chosen is None else maps + self.of_chosen(chosen)[:, :, None, None]).relu()
        for number, block in enumerate(self.blocks):
            maps = maps + block(maps)
            if number == 0:
                average = (maps * inside).sum((2, 3), keepdim=True) / (inside.sum((2, 3), keepdim=True) + 1e-3)
                maps = maps + self.of_whole_mask(average) * inside
        corrected = at_cells(logits + self.correct(maps))[:, 0]
        return corrected, soft_dice(mask, corrected.sigmoid())

    def unfamiliarity(self, features: Tensor, colour: Tensor) -> Tensor:
        """Real colours vary widely, so BGR is told by how much better it would fit the other way round."""
        brightness, over_green, over_blue = colour.unbind(1)
        swapped = torch.stack([brightness, over_green - over_blue, -over_blue], 1)
        distance = self.colour_distance(colour)
        ratio = distance / (self.colour_distance(swapped) + 0.1)
        return torch.maximum(self.content_distance(features.mean((1, 2))), torch.maximum(distance, ratio))


class _Packed(nn.Module):
    """Takes its inputs as `rbqe.predictors.grading` packs them."""

    def __init__(self, head: nn.Module, grader: Grader) -> None:
        super().__init__()
        self.head, self.grader = head, grader
        self.parts = [len(grader.content_distance.mean), CELLS**2, COLOURS] + ([1] if grader.classes > 1 else [])

    def forward(self, packed: Tensor) -> Tensor:
        features, cells, colour, *index = packed.split(self.parts, 3)
        chosen = (index[0][:, 0, 0] == torch.arange(self.grader.classes).float()).float() if index else None
        mask = functional.pixel_shuffle(cells.permute(0, 3, 1, 2), CELLS)[:, 0]
        unfamiliarity = self.grader.unfamiliarity(features, colour[:, 0, 0])
        return torch.cat([self.grader(features, self.head(features), mask, chosen)[1], unfamiliarity])


def soft_dice(first: Tensor, second: Tensor) -> Tensor:
    return 2 * (first * second).sum((1, 2)) / (first.sum((1, 2)) + second.sum((1, 2)) + 1e-3)


def grader_graph(head: nn.Module, grader: Grader) -> str:
    """As ONNX in base64, for a grid of any size."""
    network, axes = _Packed(head, grader), {"packed": {1: "rows", 2: "columns"}}
    model = traced(network, torch.zeros(1, 8, 8, sum(network.parts)), input_names=["packed"], dynamic_axes=axes)
    return base64.b64encode(model.SerializeToString()).decode()
