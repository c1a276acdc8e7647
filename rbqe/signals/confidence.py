"""Baselines from the primary's own probabilities."""

import numpy as np

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_dice


@signals(
    Signal("confidence", "Confidence", needs="probabilities"),
    Signal("soft_dice_confidence", "Soft Dice Confidence", needs="probabilities"),
    Signal("primary_found", "Primary found something"),
)
def confidence_signals(primary: Prediction) -> dict[str, float]:
    """`primary_found`, and those of `confidence` and `soft_dice_confidence` that the prediction allows."""
    found = not primary.empty
    values = {"primary_found": float(found)}
    if primary.probabilities is not None:
        values["confidence"] = float(primary.probabilities[primary.mask].mean(dtype=np.float64)) if found else 0.0
    if (own := own_soft_dice(primary)) is not None:
        values["soft_dice_confidence"] = own
    if primary.confidence is not None:
        values["confidence"] = float(primary.confidence) if found else 0.0
    return values
