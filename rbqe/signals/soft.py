"""Signals that read a referee's probabilities, and not only its mask."""

import math

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_dice, soft_dice


def fuse(own: float, second: float) -> float:
    """Join the primary's and a referee's estimate of its Dice.

    A model doubts itself far less than a referee does. The roots let its small doubts count.

    >>> fuse(0.9375, 0.4375)
    0.5
    """
    return 1 - sum(math.sqrt(max(1 - estimate, 0)) for estimate in (own, second)) / 2


@signals(
    Signal("soft_agreement", "Soft agreement", needs="probabilities"),
    Signal("fused_agreement", "Fused agreement", needs="probabilities"),
)
def soft_signals(primary: Prediction, referee: Prediction) -> dict[str, float]:
    """Those that the predictions' probabilities allow."""
    if referee.probabilities is None:
        return {}
    second = soft_dice(primary.mask, referee.probabilities)
    if (own := own_soft_dice(primary)) is None:
        return {"soft_agreement": second}
    return {"soft_agreement": second, "fused_agreement": fuse(own, second)}
