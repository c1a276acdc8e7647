"""What all figures share: a look that can be read without colour vision, and how they are saved."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from rbqe.report.text import printable

# Okabe and Ito's palette, less its yellow, and two more. Each colour also has a dash and a marker of its own.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9", "#6A3D9A", "#8C6D31")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv<>PX"
WIDTH = 9.6
_LOOK: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 5,
    "figure.dpi": 150,
    "savefig.dpi": 150,
    "axes.titley": 1.0,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def line_style(index: int, **changes: Any) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        **changes,
    }


def panels(titles: Sequence[str], height: float = 4.0, across: int = 4, **shared: Any) -> tuple[Figure, list[Axes]]:
    """One titled panel for each of `titles`, in rows of at most `across`."""
    across = min(across, len(titles))
    down = -(-len(titles) // across)
    figure = Figure(figsize=(WIDTH if across > 1 else 0.7 * WIDTH, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(short(title))
    for spare in axes[len(titles) :]:
        spare.remove()
    return figure, axes[: len(titles)]


def legend(panel: Axes, labels: Sequence[str], place: Literal["best", "lower left", "lower right"] = "best") -> None:
    """For the panel's first lines. Labels are passed outright, or one that starts with `_` would be dropped."""
    panel.legend(panel.lines[: len(labels)], labels, loc=place, fontsize=8.5, handlelength=3)


def short(text: str, limit: int = 44) -> str:
    """Cut in the middle, since a label ends with what a reader must know."""
    text = printable(text)
    return text if len(text) <= limit else f"{text[: limit - 23]}…{text[-22:]}"


def rendered(figure: Figure) -> dict[str, bytes]:
    """The figure's file for each suffix. Equal figures give equal bytes."""
    files = {}
    # Laid out once, or each format would draw it twice.
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=suffix, metadata=metadata)
        files[suffix] = buffer.getvalue()
    return files
