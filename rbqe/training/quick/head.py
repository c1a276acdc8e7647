"""Training the head on cached features."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rbqe.core.console import progress
from rbqe.predictors.architectures.dinov2_quick import Head
from rbqe.training.quick.features import TARGET_SCALE, EncodedView

STEPS, BATCH_SIZE = 400, 16
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05
MOST_EMPTY_SHARE = 0.3
"""Examples with no object fill at most this share of the batches, however many there are."""


def train_head(examples: Sequence[EncodedView], steps: int = STEPS, seed: int = 0) -> Head:
    """The schedule is fixed, so no frames need to be held back to choose an epoch."""
    return _trained(lambda: Head(examples[0].features.shape[-1]), [examples], steps, seed)


def tune_head(start: Head, site: Sequence[Sequence[EncodedView]], earlier: Sequence[EncodedView], steps: int) -> Head:
    """The site's sources share half of each batch, and the rest is what `start` learnt from.

    Without that half, the head finds objects in far more empty frames.
    """
    return _trained(lambda: deepcopy(start), [*site, *[earlier] * len(site)], steps, seed=0)


def _trained(make: Callable[[], Head], sources: Sequence[Sequence[EncodedView]], steps: int, seed: int) -> Head:
    """Each source fills an equal part of each batch."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        random = np.random.default_rng(seed)
        head = make().train().to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(head.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1)
        count = steps * BATCH_SIZE // len(sources)
        orders = [_order(source, count, random).reshape(steps, -1) for source in sources]
        for step in progress(range(steps), "Training", steps):
            batch = [source[index] for source, order in zip(sources, orders, strict=True) for index in order[step]]
            features, target, counted = _stacked(batch, mirrored=random.random() < 0.5)
            # Emulated bf16 is many times slower than fp32.
            with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
                logits = head(features)
            optimizer.zero_grad()
            _loss(logits.float(), target, counted).backward()
            optimizer.step()
            schedule.step()
    return head.to(memory_format=torch.contiguous_format).eval()


def _order(examples: Sequence[EncodedView], count: int, random: np.random.Generator) -> np.ndarray:
    empty = np.array([not example.target.any() for example in examples])
    empties = count if empty.all() else round(count * min(empty.mean(), MOST_EMPTY_SHARE))
    parts = [(np.flatnonzero(empty), empties), (np.flatnonzero(~empty), count - empties)]
    return random.permutation(np.concatenate([np.resize(random.permutation(part), size) for part, size in parts]))


def _stacked(examples: Sequence[EncodedView], mirrored: bool) -> list[Tensor]:
    columns = slice(None, None, -1 if mirrored else 1)
    arrays = zip(*((each.features, each.target, each.counted) for each in examples), strict=True)
    return [torch.from_numpy(np.stack([array[:, columns] for array in part])).float() for part in arrays]


def _loss(logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Cross-entropy, and a Dice loss on the frames that hold an object, so that small objects count too."""
    logits = functional.interpolate(logits, scale_factor=TARGET_SCALE, mode="bilinear")[:, 0]
    predicted, target_area = logits.sigmoid() * counted, target.sum((1, 2))
    dice = (2 * (predicted * target).sum((1, 2)) + 1) / (predicted.sum((1, 2)) + target_area + 1)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, target, counted)
    return cross_entropy + ((1 - dice) * (target_area > 0)).mean()
