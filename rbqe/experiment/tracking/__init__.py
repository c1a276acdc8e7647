"""Logging to Weights & Biases."""

from rbqe.experiment.tracking.runs import Tracking

__all__ = ["Tracking"]
