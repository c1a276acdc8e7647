"""Baselines from the primary's own probabilities."""

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_overlap


@signals(
    Signal("confidence", "Confidence", needs="probabilities"),
    Signal("soft_dice_confidence", "Soft Dice Confidence", needs="probabilities"),
)
def confidence_signals(primary: Prediction) -> dict[str, float]:
    """Those that the prediction allows."""
    values = {}
    if own := own_soft_overlap(primary):
        values = {"confidence": own.precision, "soft_dice_confidence": own.dice}
    if primary.confidence is not None:
        values["confidence"] = 0.0 if primary.empty else float(primary.confidence)
    return values


@signals(Signal("primary_found", "Primary found something"))
def primary_found(primary: Prediction) -> float:
    return float(not primary.empty)
