"""The errors that a user can cause. Each message names the cause and the remedy."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

OUT_OF_MEMORY = "There is not enough memory. Close other programs, or crop or resample the largest images."


class RbqeError(Exception):
    """Shown as one message with a non-zero exit, never as a traceback."""


class InputError(RbqeError, ValueError):
    """A file, folder, array or option cannot be used as given."""


class OutputError(RbqeError):
    """A result cannot be written, as on a full disk."""


class MissingWeightsError(RbqeError):
    """A model's weights are absent. Nothing is ever put in their place."""


def require_fraction(name: str, value: object) -> float:
    """Return `value` if it lies strictly between 0 and 1.

    >>> require_fraction("threshold", 50)
    Traceback (most recent call last):
    rbqe.core.errors.InputError: threshold must be a number between 0 and 1, such as 0.5, but is 50.
    """
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, such as 0.5, but is {value!r}.")
    return float(value)


def require_positive(name: str, value: object, meaning: str) -> float:
    """Return `value` as a float if it is a finite number above 0, of any numeric type.

    >>> from fractions import Fraction
    >>> round(require_positive("fps", Fraction(30000, 1001), "a rate"), 2)
    29.97
    """
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be {meaning}, but is {value!r}.")
    return float(value)


def require_choice(name: str, value: object, choices: Sequence[str]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, but is {value!r}.")
    return str(value)
