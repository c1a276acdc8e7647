"""odd_colour.py: how far a mask's colour lies from that of the objects in the training set."""

from collections.abc import Mapping, Sequence

import numpy as np

import rbqe


def colour(frame: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The mask's mean RGB, against the whole frame's."""
    return frame[mask].mean(axis=0) - frame.mean(axis=(0, 1))


def learn(training: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
    colours = np.array([colour(frame, truth) for frame, truth in training if truth.any()])
    return {"mean": colours.mean(axis=0), "precision": np.linalg.pinv(np.cov(colours.T))}


@rbqe.signal(better="lower", fit=learn)
def odd_colour(frame: np.ndarray, primary: rbqe.Prediction, weights: Mapping[str, np.ndarray]) -> float | None:
    if primary.empty:
        return None
    gap = colour(frame, primary.mask) - weights["mean"]
    return float(np.sqrt(gap @ weights["precision"] @ gap))
