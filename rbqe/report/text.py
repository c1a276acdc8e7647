"""Numbers and names as text. The page's script has a twin of each function, in `templates/js/report/text.js`."""

import math
from string import Formatter
from typing import Any

BLANK = "-"


def absent(value: Any) -> bool:
    return not isinstance(value, int | float) or math.isnan(value)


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
    text = format(value, form)
    if form.endswith("%") and 0 < value < 1 and float(text[:-1]) in (0, 100):
        step = 10 ** -(2 + int(form[1:-1]))
        return f"<{step:{form}}" if value < 0.5 else f">{1 - step:{form}}"
    return text


def printable(text: str) -> str:
    """Users' text without control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def listed(items: list[str]) -> str:
    """
    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


class _Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return number(float(value), format_spec) if format_spec else str(value)


fill = _Filler().format
"""`str.format`, with numbers written by `number`."""
