"""Counts, lists, times and users' names as words, for messages."""

from collections.abc import Iterable
from typing import Any


def counted(number: int, noun: str) -> str:
    """For nouns whose plural adds an s.

    >>> counted(1, "frame"), counted(1200, "frame")
    ('1 frame', '1,200 frames')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """
    >>> listed("abc"), listed(range(30), most=2)
    ('a, b, c', '0, 1 and 28 more')
    """
    items = list(items)
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def as_list(value: Any) -> list[Any]:
    """The values of an option that may be left out, given once or repeated.

    >>> as_list(None), as_list("a"), as_list(("a", "b"))
    ([], ['a'], ['a', 'b'])
    """
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def clock(seconds: float, decimals: int = 2) -> str:
    """
    >>> clock(59.96, 1), clock(3723.456)
    ('01:00.0', '62:03.46')
    """
    minutes, rest = divmod(round(seconds, decimals), 60)
    return f"{minutes:02.0f}:{rest:0{3 + decimals}.{decimals}f}"


def printable(text: str) -> str:
    """A name may hold control codes that a terminal would obey, or bytes that are no text."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
