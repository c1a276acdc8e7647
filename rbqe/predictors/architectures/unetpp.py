"""UNet++, the paper's architecture from segmentation-models-pytorch."""

from pathlib import Path
from typing import Any

from rbqe.predictors.architectures import smp


class UnetPlusPlus(smp.SmpNetwork):
    family = "unetpp"
    size_multiple = 32

    def __init__(self, arch: str = "UnetPlusPlus", encoder_file: Path | None = None, **settings: Any) -> None:
        super().__init__(arch, encoder_file, **settings)


def build(weights: str | None, **settings: Any) -> UnetPlusPlus:
    """Build a network to train. `weights` hold its encoder, and `settings` are for `smp.UnetPlusPlus`."""
    return UnetPlusPlus("UnetPlusPlus", smp.encoder_file(weights), **settings)


def load(folder: Path) -> smp.SmpNetwork:
    return smp.load(folder, UnetPlusPlus)
