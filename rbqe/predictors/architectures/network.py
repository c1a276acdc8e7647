"""What training asks of a network."""

from pathlib import Path

from torch import nn

from rbqe.predictors.formats.card import Family


class Network(nn.Module):
    """Maps a normalised batch to raw outputs. Its family's module has `build(weights, ...)` and `load(folder)`."""

    family: Family
    description: str
    size_multiple: int = 32

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON, and no pickle."""
        raise NotImplementedError

    def head(self) -> nn.Module:
        """The part that no pretrained weights cover."""
        raise NotImplementedError
