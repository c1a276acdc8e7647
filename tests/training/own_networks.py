"""Networks as a user would write them, sound and unsound."""

import torch
from torch import nn


def custom(network, name="own"):
    """The settings that train one of these."""
    target = f"model.network._target_={__name__}.{network}"
    return "profile=demo", "model=custom", f"model.name={name}", target, "model.size=32", "model.epochs=2"


class Tiny(nn.Sequential):
    def __init__(self, width=8, outputs=1):
        super().__init__(nn.Conv2d(3, width, 5, 2, 2), nn.ReLU(), nn.Conv2d(width, outputs, 3, padding=1))


class WithSpareLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.used, self.spare = Tiny(), nn.Linear(1, 1)

    def forward(self, images):
        return self.used(images)


class Branching(Tiny):
    def forward(self, images):
        return super().forward(images) + (5 if images.mean() < -1.9 else 0)


class Untraceable(Tiny):
    def forward(self, images):
        return super().forward(torch.fft.fft2(images).abs())


class Overflowing(Tiny):
    """From its fourth training step, its logits pass through a value beyond fp16's range."""

    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, images):
        logits = super().forward(images)
        if self.training:
            self.steps += 1
            if self.steps > 3 and torch.is_autocast_enabled(images.device.type):
                return (logits.float() * 1e9).half() / 1e9
        return logits


class Lazy(nn.Sequential):
    def __init__(self):
        super().__init__(nn.LazyConv2d(1, 3))


class Blind(Tiny):
    def forward(self, images):
        return super().forward(images) - 100


class Diverging(Tiny):
    def forward(self, images):
        return super().forward(images) * (torch.nan if self.training else 1)
