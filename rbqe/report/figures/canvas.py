"""Drawing a chart or a gallery with Matplotlib, for the files of a study."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from rbqe.report.figures.chart import COLOURS, Chart, Panel, Series, short
from rbqe.report.figures.gallery import Strip

WIDTH = 9.6
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv<>PX*"
"""One more than the colours, so that the tenth series differs from the first."""
_KINDS: dict[str, dict[str, Any]] = {
    "line": {"marker": ""},
    "marked_line": {},
    "point": {"linestyle": "", "markersize": 7},
    "band": {"marker": "", "linestyle": "-", "linewidth": 5, "alpha": 0.45, "solid_capstyle": "butt"},
    "whisker": {"marker": "|", "linestyle": "-", "linewidth": 1.2},
    "guide": {"marker": "", "linestyle": ":", "linewidth": 1, "color": "#8a94a0"},
}
_FORMATS: dict[str, Any] = {"png": {"pil_kwargs": {"compress_level": 3}}, "pdf": {"metadata": {"CreationDate": None}}}
_LOOK: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 3,
    "lines.markersize": 5,
    "figure.dpi": 150,
    "savefig.dpi": 150,
    "axes.titley": 1.0,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "text.parse_math": False,
    "text.usetex": False,
}


def rendered(content: Chart | list[Strip], heading: Sequence[str]) -> dict[str, bytes]:
    """The figure's file for each suffix, under the parts of a heading. Equal figures give equal bytes."""
    files = {}
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _chart(content) if isinstance(content, Chart) else _strips(content)
        line = " · ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in heading)
        wrapped = textwrap.fill(line, int(15 * figure.get_figwidth()))
        figure.suptitle(wrapped, x=0.005, ha="left", fontsize=8.5, color="#555555")
        # Laid out once, or each format would draw it twice.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        for suffix, options in _FORMATS.items():
            figure.savefig(buffer := io.BytesIO(), format=suffix, **options)
            files[suffix] = buffer.getvalue()
    return files


def _chart(chart: Chart) -> Figure:
    down = -(-len(chart.panels) // chart.across)
    across = -(-len(chart.panels) // down)
    figure = Figure(figsize=(WIDTH if across > 1 else 0.7 * WIDTH, chart.height * down), layout="constrained")
    grid = figure.subplots(down, across, squeeze=False, sharey=len({panel.y for panel in chart.panels}) == 1).flat
    for spare in grid[len(chart.panels) :]:
        spare.remove()
    told = []
    for place, (panel, axes) in enumerate(zip(chart.panels, list(grid), strict=False)):
        _panel(axes, panel, title_width=100 // across if across > 1 else 60)
        axes.set_ylabel("" if place % across else panel.y.title)
        lines = [(_series(axes, series), series.label) for series in panel.series]
        # Labels are passed outright, or one that starts with `_` would be dropped.
        labelled = [(line, label) for line, label in lines if label]
        if labelled and (labels := [label for _, label in labelled]) not in told:
            told.append(labels)
            handles = [line for line, _ in labelled]
            if chart.legend_beside:
                figure.legend(handles, labels, loc="outside right center")
            else:
                axes.legend(handles, labels, loc="best")
    return figure


def _panel(axes: Axes, panel: Panel, title_width: int) -> None:
    axes.set_title(textwrap.fill(panel.title, title_width, break_on_hyphens=False))
    axes.set_xlabel(panel.x.title)
    for own, axis, set_limits in ((axes.xaxis, panel.x, axes.set_xlim), (axes.yaxis, panel.y, axes.set_ylim)):
        if axis.percent:
            own.set_major_formatter("{x:.0%}")
        if axis.ticks:
            own.set_ticks([place for place, _ in axis.ticks], [text for _, text in axis.ticks])
        if axis.limits:
            set_limits(*axis.limits)
    for x, y, text in panel.notes:
        axes.text(x, y, text, transform=axes.get_yaxis_transform(), ha="left" if x > 1 else "center", va="center")


def _series(axes: Axes, series: Series) -> Any:
    x, y, style = np.asarray(series.x), np.asarray(series.y), series.style
    if series.kind == "histogram":
        return axes.fill_between(x, y, step="post", color=COLOURS[0])
    if series.kind == "cells":
        axes.grid(False)
        return axes.imshow([x, y], cmap="Blues", vmin=0, vmax=1.8, aspect="auto")
    if series.kind == "frames":
        crossed = np.asarray(series.crossed)
        return [
            axes.plot(x[part], y[part], marker, color=colour, markersize=3.5, alpha=0.5, rasterized=True)
            for part, colour, marker in ((~crossed, COLOURS[0], "."), (crossed, COLOURS[1], "x"))
        ]
    look: dict[str, Any] = {"color": COLOURS, "linestyle": _DASHES, "marker": _MARKERS}
    return axes.plot(x, y, **{name: each[style % len(each)] for name, each in look.items()} | _KINDS[series.kind])[0]


def _strips(strips: list[Strip]) -> Figure:
    titles = max((list(strip.pictures) for strip in strips), key=len)
    figure = Figure(figsize=(WIDTH, 2.15 * len(strips) + 0.4), layout="constrained")
    for row, strip in zip(figure.subfigures(len(strips), squeeze=False).flat, strips, strict=True):
        caption = f"{strip.kind}: {short(strip.name, 60)}, {strip.scores}"
        row.suptitle(caption, x=0.005, ha="left", fontsize=9.5, fontweight="bold")
        for axes, title in zip(row.subplots(1, len(titles), squeeze=False).flat, titles, strict=True):
            axes.set_axis_off()
            if title in strip.pictures:
                axes.imshow(strip.pictures[title])
                axes.set_title(short(title, 32), fontsize=8)
    return figure
