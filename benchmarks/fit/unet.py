"""A small U-Net for a background and two classes, and its training. It stands for a user's own model."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 3
Batch = tuple[Tensor, Tensor]


class UNet(nn.Module):
    """Three levels, in two or three dimensions."""

    def __init__(self, dimensions: int, widths: tuple[int, int, int], channels: int = 1) -> None:
        super().__init__()
        conv, up, norm = (getattr(nn, f"{name}{dimensions}d") for name in ("Conv", "ConvTranspose", "BatchNorm"))

        def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, 3, stride, 1, bias=False), norm(outputs), nn.ReLU(inplace=True))

        top, middle, bottom = widths
        self.top = block(channels, top)
        self.middle = nn.Sequential(block(top, middle, 2), block(middle, middle))
        self.bottom = nn.Sequential(
            block(middle, bottom, 2), block(bottom, bottom), block(bottom, bottom), up(bottom, middle, 2, 2)
        )
        self.rise = nn.Sequential(block(middle, middle), up(middle, top, 2, 2))
        self.head = nn.Sequential(block(top, top), conv(top, CLASSES, 1))

    def forward(self, images: Tensor) -> Tensor:
        top = self.top(images)
        middle = self.middle(top)
        return self.head(top + self.rise(middle + self.bottom(middle)))


def train(network: nn.Module, batch: Callable[[], Batch], steps: int, rate: float = 1e-2) -> None:
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        images, labels = batch()
        logits = network(images)
        chances = logits.softmax(1).movedim(1, -1).reshape(-1, CLASSES)[:, 1:]
        truth = functional.one_hot(labels.ravel(), CLASSES)[:, 1:]
        dice = (2 * (chances * truth).sum(0) + 1) / (chances.sum(0) + truth.sum(0) + 1)
        optimizer.zero_grad()
        (functional.cross_entropy(logits, labels) + 1 - dice.mean()).backward()
        optimizer.step()
        schedule.step()
    network.eval()
