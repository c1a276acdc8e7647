"""The estimates of a deployed model's quality, for the terminal and as a page."""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rbqe.core.words import listed, printable
from rbqe.gate.calibration.expected import DICE, FAILURE_RATE
from rbqe.gate.gate import Gate
from rbqe.gate.summary import describe_failures
from rbqe.gate.verdicts import IN_WORDS
from rbqe.report.figures.canvas import rendered
from rbqe.report.figures.chart import Axis, Chart, Panel, Series, short
from rbqe.report.overlay import overlay
from rbqe.report.page.html import render
from rbqe.report.page.views import jpeg_url
from rbqe.scores.columns import WORST_CLASS
from rbqe.scores.lookup import FrameLookup
from rbqe.signals.learned import UNFAMILIARITY

Rows = Sequence[Mapping[str, Any]]
MANY_UNFAMILIAR = 0.2
_TITLES = {
    "accepted": "accepted",
    "reviewed": "review",
    "nothing_found": "nothing found",
    "unfamiliar": "unfamiliar",
    UNFAMILIARITY: "unfamiliarity",
    DICE: "est. Dice",
    FAILURE_RATE: "est. failures",
}
_CORRECTED = {DICE: "corrected_dice", FAILURE_RATE: "corrected_failure_rate"}
_UNFAMILIARITY = "The unfamiliarity rises where frames look new to the referee, as with another camera or a dirty lens."
_ARROWS = {"higher": " ↑", "lower": " ↓"}
_WORST_OF_A_ROW, _MOST_WORST, _MOST_TICKS = 4, 48, 4


class WorstFrame(NamedTuple):
    part: str
    name: str
    caption: str
    picture: str


def describe_estimates(by: str, rows: Rows, gate: Gate) -> list[str]:
    cells = [[printable(cell) for cell in line] for line in _table(by, rows, gate)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in cells]
    return [*table, "", *map(printable, [*_findings(by, rows, gate), *_explanations(gate)])]


def estimates_page(by: str, rows: Rows, gate: Gate, notices: Sequence[str], worst: Sequence[WorstFrame]) -> str:
    chart = rendered(_chart(by, rows, gate), ["Estimates without labels. The dotted line is the calibration."])["png"]
    return render(
        "estimates.html",
        model=gate.models.primary_name or "the model",
        findings=_findings(by, rows, gate),
        explanations=_explanations(gate),
        notices=notices,
        table=_table(by, rows, gate),
        chart=base64.b64encode(chart).decode(),
        worst=worst,
    )


def worst_frames(frames: pd.DataFrame, part: str, gate: Gate, images: Path | None) -> list[WorstFrame]:
    """The findings with the lowest scores, from as many groups as there are, of the parts that are worst."""
    ranked = frames[frames["found"]].sort_values("gate_score", kind="stable", na_position="first")
    turn = ranked.groupby([part, "group_id"]).cumcount()
    chosen = ranked.assign(turn=turn).sort_values("turn", kind="stable").groupby(part).head(_WORST_OF_A_ROW)
    parts = ranked.groupby(part)["gate_score"].mean().nsmallest(_MOST_WORST // _WORST_OF_A_ROW).index
    lookups, worst = cache(lambda table, class_name: FrameLookup(table, images, class_name)), []
    for row in (row for name in parts for row in chosen[chosen[part] == name].to_dict("records")):
        class_name = gate.class_name or (row[WORST_CLASS] if isinstance(row.get(WORST_CLASS), str) else "")
        lookup, row["referees"] = lookups(row["table"], class_name), gate.referees
        if (frame := lookup.frame(row)) is None:
            continue
        referees = {name: mask for name in gate.referees if (mask := lookup.prediction(name, row))}
        primary = lookup.prediction(row["primary"], row)
        dice = "" if math.isnan(row[DICE]) else f"Estimated Dice {row[DICE]:.2f}. "
        caption = dice + IN_WORDS[row["reason"]] + ("" if primary else " Its mask was not kept.")
        caption += f" The class is {class_name}." if class_name else ""
        picture = jpeg_url(overlay(frame, primary, referees) if primary else frame)
        worst.append(WorstFrame(row[part], row["image"], caption, picture))
    return worst


def _figure(measure: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if measure in (DICE, UNFAMILIARITY) else f"{value:.0%}"


def _table(by: str, rows: Rows, gate: Gate) -> list[list[str]]:
    """Its header, the calibration, and the rows."""
    table, source = [[by, "frames", "groups", *_TITLES.values()]], gate.calibrated_on
    if gate.usual:
        usual = (_figure(name, gate.usual[name].mean if name in gate.usual else None) for name in _TITLES)
        table.append(["(calibration)", f"{source.frames:,}", str(source.groups or "-"), *usual])
    for row in rows:
        figures = (_figure(name, row[name]) + _ARROWS.get(row[f"{name}_change"], "") for name in _TITLES)
        table.append([row[by], f"{row['frames']:,}", str(row["groups"] or "-"), *figures])
    # A gate may not measure all of them.
    shown = [column for column in zip(*table, strict=True) if set(column[1:]) != {"-"}]
    return [list(line) for line in zip(*shown, strict=True)]


def _findings(by: str, rows: Rows, gate: Gate) -> list[str]:
    changed = [row[by] for row in rows if any(row[f"{name}_change"] in _ARROWS for name in _TITLES)]
    lines = []
    if changed:
        lines.append(
            f"These differ from the calibration by more than chance, as the arrows show: {listed(changed, 5)}."
        )
    elif any(row["accepted_change"] for row in rows):
        lines.append(
            "No row differs from the calibration by more than chance. With few groups, only large changes show."
        )
    for row in (row for row in rows if "labelled_findings" in row):
        lines.append(f"{row[by]}, corrected by {row['labelled_findings']:,} labelled findings:")
        for measure, title in ((DICE, "mean Dice"), (FAILURE_RATE, "failure rate")):
            if (name := _CORRECTED[measure]) in row:
                lines.append(f"  The {title} is {_figure(measure, row[name])}{_interval(row, measure)}")
    return lines


def _interval(row: Mapping[str, Any], measure: str) -> str:
    if f"{(name := _CORRECTED[measure])}_low" not in row:
        return "."
    low, high = (_figure(measure, row[f"{name}_{end}"]) for end in ("low", "high"))
    factor = row[f"{name}_label_factor"]
    saving = f" Labels alone would need {factor:.1f} times as many to be as sure." if factor >= 1.05 else ""
    return f", with a 95% interval from {low} to {high}.{saving}"


def _explanations(gate: Gate) -> list[str]:
    return [
        "The Dice and the failures are estimates without labels, for the frames in which the model found something.",
        "They leave out the objects that it missed, and are too good where the referee shares its mistakes.",
        *describe_failures(gate),
        *([_UNFAMILIARITY] if UNFAMILIARITY in gate.usual else []),
    ]


def _chart(by: str, rows: Rows, gate: Gate) -> Chart:
    places, panels = list(range(len(rows))), []
    step = -(-len(rows) // _MOST_TICKS)
    ticks = tuple((place, short(rows[place][by], 24).replace(" ", "\n", 1)) for place in places[::step])
    x = Axis(by, limits=(-0.5, len(rows) - 0.5), ticks=ticks)
    titles = {DICE: "Dice of the findings", FAILURE_RATE: "Failures among the findings"}
    titles |= {"reviewed": "Sent to review"}
    titles |= {UNFAMILIARITY: "Unfamiliarity"} if UNFAMILIARITY in gate.usual else {"nothing_found": "Nothing found"}
    for name, title in titles.items():
        series = [Series("marked_line", places, [math.nan if row[name] is None else row[name] for row in rows])]
        if name in gate.usual:
            series.append(Series("guide", x.limits or (), [gate.usual[name].mean] * 2))
        for place, row in enumerate(rows):
            if f"{(own := _CORRECTED.get(name))}_low" in row:
                label = "" if any(each.label for each in series) else "with labels, 95%"
                series.append(Series("whisker", [place + 0.1] * 2, [row[f"{own}_low"], row[f"{own}_high"]], 1, label))
        y = Axis() if name == UNFAMILIARITY else Axis(percent=name != DICE, limits=(-0.03, 1.03))
        panels.append(Panel(title, x, y, series))
    return Chart(panels, height=2.6, across=2)
