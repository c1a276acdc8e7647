"""tiny_net.py: from normalised RGB images (N, 3, H, W) to logits (N, 1, h, w)."""

from torch import nn


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, stride, 2), nn.BatchNorm2d(outputs), nn.ReLU())


class TinyNet(nn.Sequential):
    def __init__(self, width: int = 8) -> None:
        super().__init__(block(3, width, 2), block(width, width, 2), block(width, width, 1), nn.Conv2d(width, 1, 1))
