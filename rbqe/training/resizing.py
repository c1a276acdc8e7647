"""Progressive resizing: the early epochs train on smaller frames, which cost a fraction of the time."""

from torch import Tensor
from torch.nn import functional

STAGES = ((0.7, 0.5), (0.85, 0.75))
"""The share of the epochs at which a stage ends, and its scale. The remaining epochs are at full size."""
SMALLEST_TO_HALVE = 192
"""An encoder shrinks its input 32 times, so half of less would leave its last layers almost nothing to see."""


def progressive_sizes(size: int, epochs: int, multiple: int) -> list[int]:
    """Return the side of the frames in each epoch. The last epoch is always at full size.

    >>> progressive_sizes(256, 8, multiple=32)
    [128, 128, 128, 128, 128, 192, 256, 256]
    """
    if size < SMALLEST_TO_HALVE:
        return [size] * epochs
    scales = (next((scale for end, scale in STAGES if done / epochs <= end), 1) for done in range(1, epochs + 1))
    return [round(scale * size / multiple) * multiple for scale in scales]


def shrink(images: Tensor, size: int) -> Tensor:
    if images.shape[-1] == size:
        return images
    return functional.interpolate(images, (size, size), mode="bilinear", antialias=True)
