"""Baselines from several masks of one frame: those of an ensemble's members, or of passes under MC dropout."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from rbqe.core.prediction import Mask, Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.entropy import mean_entropy_of

ENSEMBLE_DICE = "ensemble_pairwise_dice"
DROPOUT_PASSES = 10


def pairwise_dice(masks: Sequence[Mask]) -> float:
    """The mean Dice of every two masks. As in Agreement Dice, two empty masks count as 0.

    >>> pairwise_dice([np.array([[True, True]]), np.array([[True, True]]), np.array([[False, False]])])
    0.3333333333333333
    """
    areas = [np.count_nonzero(mask) for mask in masks]
    dices = [
        2 * np.count_nonzero(masks[i] & masks[j]) / (areas[i] + areas[j]) if areas[i] and areas[j] else 0.0
        for i, j in combinations(range(len(masks)), 2)
    ]
    return float(np.mean(dices))


@signals(Signal(ENSEMBLE_DICE, "Ensemble pairwise Dice", replaceable=True))
def ensemble_pairwise_dice(primary: Prediction, referees: Sequence[Prediction]) -> float:
    return pairwise_dice([member.mask for member in (primary, *referees)])


@signals(
    Signal("mc_dropout_pairwise_dice", "MC dropout pairwise Dice", needs="dropout", replaceable=True),
    Signal("mc_dropout_entropy", "MC dropout entropy", higher_is_better=False, needs="dropout", replaceable=True),
)
def dropout_signals(passes: Sequence[Prediction]) -> dict[str, float]:
    """The entropy is that of the passes' mean probabilities."""
    maps = (each.mask if each.probabilities is None else each.probabilities for each in passes)
    return {
        "mc_dropout_pairwise_dice": pairwise_dice([each.mask for each in passes]),
        "mc_dropout_entropy": mean_entropy_of(sum(maps, np.zeros(passes[0].mask.shape, np.float32)) / len(passes)),
    }
