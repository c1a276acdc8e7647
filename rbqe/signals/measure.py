"""Calling the signals' functions on one frame."""

import math
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Any

from rbqe.core.errors import InputError
from rbqe.signals.catalog import Signal
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE
from rbqe.signals.weights import arrays_of


def measure(
    signals: Iterable[Signal], primary: Any, referee: Any = None, seconds: dict[str, float] | None = None, **others: Any
) -> dict[str, float]:
    """The values of `signals`. One that has no value here, or takes an input that is None or absent, is left out.

    Each one's time is added to `seconds`. Work that signals share counts for each, as it would if they stood alone.

    >>> import numpy as np
    >>> from rbqe import Prediction
    >>> from rbqe.signals.catalog import SIGNALS
    >>> square = Prediction(np.ones((4, 4), dtype=bool))
    >>> measure([SIGNALS["agreement_dice"], SIGNALS["soft_agreement"]], square, square)
    {'agreement_dice': 1.0}
    """
    inputs = {"primary": primary, "referee": referee, "boundary_tolerance": BOUNDARY_TOLERANCE} | others
    results: dict[Callable[..., Any], tuple[Any, float]] = {}
    values = {}
    for signal in signals:
        if (function := signal.function) is None:
            continue
        try:
            if function not in results:
                start = perf_counter()
                results[function] = _call(function, signal, inputs), perf_counter() - start
            (result, shared), start = results[function], perf_counter()
            value = result.get(signal.name) if isinstance(result, Mapping) else result
            if (value := value() if callable(value) else value) is not None:
                values[signal.name] = float(value)
                if seconds is not None:
                    seconds[signal.name] = seconds.get(signal.name, 0) + shared + perf_counter() - start
        except Exception as error:  # It may be a user's own code.
            raise InputError(f"The signal {signal.name} failed. {type(error).__name__}: {error}") from error
        if signal.name in values and not _is_possible(signal, values[signal.name]):
            raise InputError(f"The signal {signal.name} gave {value}. Where it has no value, it must return None.")
    return values


def _is_possible(signal: Signal, value: float) -> bool:
    return math.isfinite(value) and signal.bounds[0] - 1e-2 <= value <= signal.bounds[1] + 1e-2


def _call(function: Callable[..., Any], signal: Signal, inputs: Mapping[str, Any]) -> Any:
    if any(inputs.get(name) is None for name in signal.inputs + signal.keywords) or (signal.fit and not signal.weights):
        return None
    keywords = {name: inputs[name] for name in signal.keywords}
    if signal.fit:
        keywords["weights"] = arrays_of(signal.weights)
    return function(*(inputs[name] for name in signal.inputs), **keywords)
