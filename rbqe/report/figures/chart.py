"""A figure as plain data. Matplotlib draws it for the files, and Plotly on the page."""

import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from rbqe.core.words import printable

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9", "#6A3D9A", "#8C6D31")
"""Okabe and Ito's palette, less its yellow, and two more."""
_LONGEST_NAME = 44


class Series(NamedTuple):
    kind: Literal["line", "marked_line", "point", "band", "whisker", "guide", "frames", "histogram", "cells"]
    """`frames` are dots and crosses, and `cells` shades a grid with a row for each of `x` and `y`."""
    x: ArrayLike
    y: ArrayLike
    style: int = 0
    """Each has its own colour, dash and marker, so that a figure can be read without colour vision."""
    label: str = ""
    crossed: ArrayLike = ()
    names: tuple[str, ...] = ()
    """Of the frames, to show under the pointer."""


class Axis(NamedTuple):
    title: str = ""
    percent: bool = False
    limits: tuple[float, float] | None = None
    ticks: tuple[tuple[float, str], ...] = ()


class Panel(NamedTuple):
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    notes: Sequence[tuple[float, float, str]] = ()
    """Texts, each at a share of the panel's width and at a value of y. Beyond 1, a text stands beside the panel."""


class Chart(NamedTuple):
    panels: Sequence[Panel]
    height: float = 4.0
    """Of a row of panels, in inches."""
    legend_beside: bool = False
    across: int = 4
    """The most panels in a row."""


DIAGONAL = Series("guide", (0, 1), (0, 1))


def short(text: str, limit: int = _LONGEST_NAME) -> str:
    """Cut in the middle, since a label ends with what a reader must know."""
    text = printable(text)
    return text if len(text) <= limit else f"{text[: limit - 23]}…{text[-22:]}"


def told_apart(names: Sequence[str]) -> list[str]:
    """The names, shortened. Those that would then be equal stay whole, on several lines."""
    cut = list(map(short, names))
    return [
        own if cut.count(own) == 1 else textwrap.fill(printable(name), _LONGEST_NAME)
        for name, own in zip(names, cut, strict=True)
    ]
