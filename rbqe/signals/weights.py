"""The weights of a fitted signal. They are safetensors in base64, so that a table's meta file or a gate holds them."""

import base64
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType

import numpy as np
import safetensors.numpy

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame, Mask
from rbqe.signals.catalog import Signal

MOST_MEGABYTES = 20


def learn_weights(signal: Signal, training: Sequence[tuple[Frame, Mask]]) -> str:
    assert signal.fit
    lead = f"The signal {signal.name} could not be fitted."
    try:
        learnt = signal.fit(training)
    except Exception as error:  # It is the user's own code.
        raise InputError(f"{lead} {type(error).__name__}: {error}") from error
    try:
        content = safetensors.numpy.save({name: np.array(value, order="C") for name, value in learnt.items()})
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{lead} Its `fit` must return a dict that maps names to arrays of numbers.") from error
    if len(content) > MOST_MEGABYTES * 10**6:
        raise InputError(
            f"{lead} Its weights take more than {MOST_MEGABYTES} MB. Keep a larger model in a file of your own, and "
            "load it in the plug-in."
        )
    return base64.b64encode(content).decode()


@lru_cache(maxsize=8)
def arrays_of(weights: str) -> Mapping[str, np.ndarray]:
    """Read-only, since every frame gets the same ones."""
    arrays = safetensors.numpy.load(base64.b64decode(weights))
    return MappingProxyType({name: np.broadcast_to(array, array.shape) for name, array in arrays.items()})
