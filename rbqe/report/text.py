"""Numbers and names as text."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from string import Formatter
from typing import Any

import numpy as np

BLANK = "-"
_NUMBERS = int | float | np.number | np.bool_


def absent(value: Any) -> bool:
    return not isinstance(value, _NUMBERS) or math.isnan(value)


@lru_cache(50_000)
def number(value: Any, form: str = ".3f") -> str:
    """Format a number as `format` does, or with the form `p` as a p-value.

    A share is never rounded to all or to none, since "catches 100%" would be read as a promise.

    >>> number(0.999, ".0%"), number(0.00004, "p"), number(None)
    ('>99%', '4.0e-05', '-')
    """
    if absent(value):
        return BLANK
    if form == "p":
        form = ".3f" if value >= 0.001 else ".1e"
    text = format(value + 0.0, form)  # The cache takes -0.0 for 0.0, so both must read alike.
    if form.endswith("%") and 0 < value < 1 and float(text[:-1]) in (0, 100):
        step = 10 ** -(2 + int(form[1:-1]))
        return f"<{step:{form}}" if value < 0.5 else f">{1 - step:{form}}"
    return text


def fill(template: str, values: Mapping[str, Any]) -> str:
    """`str.format_map`, with numbers written by `number`."""
    return "".join(
        text if not name else text + (number(float(values[name]), form) if form else str(values[name]))
        for text, name, form, _ in _parsed(template)
    )


_parsed = cache(lambda template: list(Formatter().parse(template)))
