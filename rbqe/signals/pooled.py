"""The primary's and a referee's estimates of the primary's Dice, pooled in log-odds."""

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_dice, soft_dice

OWN_WEIGHT = 2 / 3
"""A model doubts itself far less than a referee does, so its own doubt must weigh more to count at all."""
_SMOOTHING = 1e-4


def pool(own: float, second: float) -> float:
    """The weighted geometric mean of two estimates' odds, turned back into an estimate.

    >>> round(pool(0.8, 0.8), 3), round(pool(8 / 9, 1 / 65), 2)
    (0.8, 0.5)
    """
    own_odds, second_odds = ((value + _SMOOTHING) / (1 - value + _SMOOTHING) for value in (own, second))
    odds = own_odds**OWN_WEIGHT * second_odds ** (1 - OWN_WEIGHT)
    return float(odds / (1 + odds))


@signals(Signal("pooled_agreement", "Pooled agreement", needs="probabilities"))
def pooled_agreement(primary: Prediction, referee: Prediction) -> float | None:
    """Soft Dice Confidence pooled with soft agreement. It is 0 for an empty primary, and needs both models' maps."""
    if referee.probabilities is None or (own := own_soft_dice(primary)) is None:
        return None
    return 0.0 if primary.empty else pool(own, soft_dice(primary.mask, referee.probabilities))
