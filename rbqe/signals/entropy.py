"""The entropy of a map of probabilities, in bits."""

import numpy as np

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals

_PIXELS_AT_ONCE = 2**15
"""They fit in the processor's cache, and a volume needs no second copy."""


def binary_entropy(probabilities: np.ndarray) -> np.ndarray:
    both = np.stack([probabilities, 1 - probabilities])
    return np.abs((both * np.log2(np.maximum(both, np.finfo(both.dtype).tiny))).sum(axis=0))


def mean_entropy_of(probabilities: np.ndarray) -> float:
    """
    >>> mean_entropy_of(np.array([[0.5, 0.0], [1.0, 0.5]]))
    0.5
    """
    parts = np.array_split(probabilities.reshape(-1), -(-probabilities.size // _PIXELS_AT_ONCE))
    return sum(float(binary_entropy(part.clip(0, 1)).sum()) for part in parts) / probabilities.size


@signals(
    Signal(
        "mean_entropy",
        "Mean entropy",
        higher_is_better=False,
        bounds=(0, np.inf),
        needs="probabilities",
        replaceable=True,
    )
)
def mean_entropy(primary: Prediction) -> float | None:
    return None if primary.probabilities is None else mean_entropy_of(primary.probabilities)
