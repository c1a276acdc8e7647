"""Baselines from the primary's masks under test-time augmentation."""

from collections.abc import Sequence

import numpy as np

from rbqe.core.prediction import Mask
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.ensemble import pairwise_dice
from rbqe.signals.entropy import binary_entropy


@signals(
    Signal("tta_empty_count", "TTA empty count", higher_is_better=False, bounds=(0, np.inf), needs="views"),
    Signal("tta_mean_entropy", "TTA mean entropy", higher_is_better=False, needs="views"),
    Signal("tta_max_entropy", "TTA max entropy", higher_is_better=False, needs="views"),
    Signal("tta_disagreement", "TTA disagreement", higher_is_better=False, needs="views"),
    Signal("tta_pairwise_dice", "TTA pairwise Dice", needs="views"),
)
def tta_signals(masks: Sequence[Mask]) -> dict[str, float]:
    """The five TTA baselines of one frame's views. Entropy is in bits.

    >>> tta_signals([np.array([[True, True]]), np.array([[True, False]])])["tta_mean_entropy"]
    0.5
    """
    views = len(masks)
    votes = np.sum(masks, axis=0, dtype=np.uint8)
    pixels_by_vote = np.bincount(votes.ravel(), minlength=views + 1)
    entropy_by_vote = binary_entropy(np.arange(views + 1) / views)
    predicted = votes > 0
    voters = [mask[predicted] for mask in masks]
    return {
        "tta_empty_count": float(sum(not voter.any() for voter in voters)),
        "tta_mean_entropy": float(pixels_by_vote @ entropy_by_vote / votes.size),
        "tta_max_entropy": float(entropy_by_vote[pixels_by_vote > 0].max()),
        "tta_disagreement": float(pixels_by_vote[1:-1].sum() / votes.size),
        "tta_pairwise_dice": pairwise_dice(voters),
    }
