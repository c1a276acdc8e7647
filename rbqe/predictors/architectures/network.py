"""What training asks of a network."""

from pathlib import Path

from torch import nn

from rbqe.predictors.formats.card import Family


class Network(nn.Module):
    """Maps a normalised batch to raw outputs. Its family's module has `build(weights, ...)` and `load(folder)`."""

    family: Family
    description: str
    architecture: str | None = None
    """Which architecture it is, where its family holds several."""
    size_multiple: int = 32
    channels_last: bool = True
    """Whether it may train in that memory layout, which is faster in half precision."""
    gives_features = False
    """Whether `forward` returns its encoder's features too, as batch × rows × columns × channels."""

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON, and no pickle."""
        raise NotImplementedError

    def head(self) -> nn.Module:
        """Return the part that no pretrained weights cover."""
        raise NotImplementedError
