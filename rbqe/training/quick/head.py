"""Training the head on cached features."""

from copy import deepcopy

import numpy as np
from torch import Tensor
from torch.nn import functional

from rbqe.predictors.architectures.dinov2_quick import Head
from rbqe.predictors.grading import CELLS
from rbqe.training.quick.features import EncodedView
from rbqe.training.quick.loop import Sources, fast_precision, stacked, trained

LEARNING_RATE = 3e-3


def train_head(sources: Sources, steps: int, start: Head | None = None) -> Head:
    def make() -> Head:
        return deepcopy(start) if start else Head(sources[0][0].features.shape[-1])

    return trained(make, _loss, sources, steps, LEARNING_RATE)


def _loss(head: Head, batch: list[EncodedView], random: np.random.Generator) -> Tensor:
    """Cross-entropy, and a Dice loss on the frames that hold an object, so that small objects count too."""
    features, target, counted = stacked([(each.features, each.target, each.counted) for each in batch], random)
    with fast_precision():
        logits = head(features)
    logits = functional.interpolate(logits.float(), scale_factor=CELLS, mode="bilinear")[:, 0]
    predicted, target_area = logits.sigmoid() * counted, target.sum((1, 2))
    dice = (2 * (predicted * target).sum((1, 2)) + 1) / (predicted.sum((1, 2)) + target_area + 1)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, target, counted)
    return cross_entropy + ((1 - dice) * (target_area > 0)).mean()
