"""Baselines from the primary's own probabilities."""

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_overlap


@signals(
    Signal("confidence", "Confidence", needs="probabilities"),
    Signal("soft_dice_confidence", "Soft Dice Confidence", needs="probabilities"),
    Signal("primary_found", "Primary found something"),
)
def confidence_signals(primary: Prediction) -> dict[str, float]:
    """`primary_found`, and those of `confidence` and `soft_dice_confidence` that the prediction allows."""
    found = not primary.empty
    values = {"primary_found": float(found)}
    if own := own_soft_overlap(primary):
        values |= {"confidence": own.precision, "soft_dice_confidence": own.dice}
    if primary.confidence is not None:
        values["confidence"] = float(primary.confidence) if found else 0.0
    return values
