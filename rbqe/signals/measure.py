"""Calling the signals' functions on one frame."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from rbqe.core.errors import InputError
from rbqe.signals.catalog import Signal
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE


def measure(
    signals: Iterable[Signal], *inputs: Any, boundary_tolerance: float = BOUNDARY_TOLERANCE
) -> dict[str, float]:
    """The values of `signals`, whose functions all take `inputs`. A signal that has no value here is left out.

    >>> import numpy as np
    >>> from rbqe import Prediction
    >>> from rbqe.signals.catalog import SIGNALS
    >>> square = Prediction(np.ones((4, 4), dtype=bool))
    >>> measure([SIGNALS["agreement_dice"], SIGNALS["soft_agreement"]], square, square)
    {'agreement_dice': 1.0}
    """
    results: dict[Callable[..., Any], Any] = {}
    values = {}
    for signal in signals:
        if (function := signal.function) is None:
            continue
        try:
            if function not in results:
                options = {"boundary_tolerance": boundary_tolerance} if _takes_tolerance(function) else {}
                results[function] = function(*inputs, **options)
            result = results[function]
            value = result.get(signal.name) if isinstance(result, Mapping) else result
            if (value := value() if callable(value) else value) is not None:
                values[signal.name] = float(value)
        except Exception as error:  # It may be a user's own code.
            raise InputError(f"The signal {signal.name} failed. {type(error).__name__}: {error}") from error
        if signal.name in values and not _is_possible(signal, values[signal.name]):
            raise InputError(f"The signal {signal.name} gave {value}. Where it has no value, it must return None.")
    return values


def _is_possible(signal: Signal, value: float) -> bool:
    return math.isfinite(value) and signal.bounds[0] - 1e-2 <= value <= signal.bounds[1] + 1e-2


@cache
def _takes_tolerance(function: Callable[..., Any]) -> bool:
    return "boundary_tolerance" in inspect.signature(function).parameters
