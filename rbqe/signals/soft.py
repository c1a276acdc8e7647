"""Signals that read a referee's probabilities, and not only its mask."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_overlap, soft_overlap

OWN_WEIGHT = 2 / 3
"""A model doubts itself far less than a referee does, so its own doubt must weigh more to count at all."""
ABSENCE, CONSENSUS = "absence", "consensus_dice"
_SMOOTHING, _LEAST_DOUBT, _MOST_SAMPLES_A_SIDE = 1e-4, 1e-3, 160


def fuse(own: float, second: float) -> float:
    """Join the primary's and a referee's estimate of its Dice.

    A model doubts itself far less than a referee does. The roots let its small doubts count.

    >>> fuse(0.9375, 0.4375)
    0.5
    """
    return 1 - sum(math.sqrt(max(1 - estimate, 0)) for estimate in (own, second)) / 2


def pool(own: float, second: float) -> float:
    """The weighted geometric mean of two estimates' odds, turned back into an estimate.

    >>> round(pool(0.8, 0.8), 3), round(pool(8 / 9, 1 / 65), 2)
    (0.8, 0.5)
    """
    own_odds, second_odds = ((value + _SMOOTHING) / (1 - value + _SMOOTHING) for value in (own, second))
    odds = own_odds**OWN_WEIGHT * second_odds ** (1 - OWN_WEIGHT)
    return float(odds / (1 + odds))


def consensus(primary: Prediction, referee: Prediction) -> float | None:
    """The mask's soft Dice with both models' probabilities, pooled at each pixel as `pool` does.

    So a referee that hardly sees a small object cannot outvote a primary that is sure of it.
    """
    if primary.probabilities is None or referee.probabilities is None:
        return None
    steps = [-(-side // _MOST_SAMPLES_A_SIDE) for side in primary.mask.shape]
    sample = tuple(slice(step // 2, None, step) for step in steps)
    own, second = (
        each[sample].clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT) for each in (primary.probabilities, referee.probabilities)
    )
    odds = np.exp(OWN_WEIGHT * np.log(own / (1 - own)) + (1 - OWN_WEIGHT) * np.log(second / (1 - second)))
    return soft_overlap(primary.mask[sample], odds / (1 + odds)).dice


def _joined(primary: Prediction, second: float, join: Callable[[float, float], float]) -> float | None:
    """The primary's own estimate of its Dice, joined with a second one. None if it has no probabilities."""
    if (own := own_soft_overlap(primary)) is None:
        return None
    return 0.0 if primary.empty else join(own.dice, second)


@signals(
    Signal("soft_agreement", "Soft agreement", needs="probabilities"),
    Signal("fused_agreement", "Fused agreement", needs="probabilities"),
    Signal("pooled_agreement", "Pooled agreement", needs="probabilities"),
    Signal(CONSENSUS, "Consensus Dice", needs="probabilities"),
    Signal(ABSENCE, "Absence", needs="probabilities", judges_masks=False),
)
def soft_signals(primary: Prediction, referee: Prediction) -> dict[str, Callable[[], float | None]]:
    """Each is computed only if it is wanted, since `soft_agreement` alone needs no probabilities of the primary."""
    if (probabilities := referee.probabilities) is None:
        return {}
    second = cache(lambda: soft_overlap(primary.mask, probabilities).dice)
    return {
        "soft_agreement": second,
        "fused_agreement": lambda: _joined(primary, second(), fuse),
        "pooled_agreement": lambda: _joined(primary, second(), pool),
        CONSENSUS: lambda: consensus(primary, referee),
        ABSENCE: lambda: 1 - float(probabilities.max()),
    }
