"""Training the head on cached features."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rbqe.predictors.architectures.dinov2_quick import PRESENCE_LOGIT, Head
from rbqe.predictors.architectures.grader import at_cells
from rbqe.training.quick.features import ONE_OBJECT, EncodedView, Task
from rbqe.training.quick.loop import Sources, fast_precision, stacked, trained

LEARNING_RATE = 3e-3
FALSE_ALARM_SHARE = 0.1
HIGHEST_PRESENCE_LOGIT = 5.0
"""Negatives that need more probably hold objects, and would leave the referee blind."""


def train_head(
    sources: Sources,
    steps: int,
    unlearnt: Sequence[EncodedView] = (),
    start: Head | None = None,
    task: Task = ONE_OBJECT,
    seed: int = 0,
) -> Head:
    """`unlearnt` are frames with no object. The head is made to find something in at most a tenth of them."""

    def make() -> Head:
        return deepcopy(start) if start else Head(sources[0][0].features.shape[-1], len(task.classes) or 1)

    head = trained(make, partial(_loss, task), sources, steps, LEARNING_RATE, seed)
    with torch.no_grad():
        peaks = [float(head.raw_logits(torch.from_numpy(each.features[None]).float()).max()) for each in unlearnt]
    needed = np.quantile(peaks, 1 - FALSE_ALARM_SHARE, method="higher") if peaks else PRESENCE_LOGIT
    head.presence_logit.fill_(np.clip(needed, PRESENCE_LOGIT, HIGHEST_PRESENCE_LOGIT))
    return head


def _loss(task: Task, head: Head, batch: list[EncodedView], random: np.random.Generator) -> Tensor:
    """Cross-entropy, and a Dice loss on the frames that hold an object, so that small objects count too."""
    features, target, counted = stacked([(each.features, each.target, each.counted) for each in batch], random, task)
    target, counted = target.permute(0, 3, 1, 2), counted[:, None]
    with fast_precision():
        logits = head.raw_logits(features)
    logits = at_cells(logits)
    predicted, target_area = logits.sigmoid() * counted, target.sum((2, 3))
    dice = (2 * (predicted * target).sum((2, 3)) + 1) / (predicted.sum((2, 3)) + target_area + 1)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, target, counted)
    return cross_entropy + ((1 - dice) * (target_area > 0)).mean()
