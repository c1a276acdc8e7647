"""`rbqe estimate`: how a model is doing on frames that have few labels or none."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.data.io.tables import column_name, read_table
from rbqe.data.pairing import natural_order
from rbqe.gate.calibration.expected import DICE, FAILURE_RATE, MEASURES, difference, expected_values, usual_values
from rbqe.gate.calibration.frames import frames_for, group_numbers
from rbqe.gate.calibration.tables import labelled_frames, require_alike
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.gate import Gate
from rbqe.report.estimates import MANY_UNFAMILIAR, estimates_page, worst_frames
from rbqe.scores.checks import LINE
from rbqe.scores.primary import FRAME, PrimaryScores
from rbqe.signals.catalog import signal_named
from rbqe.stats.bounds import FEWEST_APPROXIMATE_GROUPS
from rbqe.stats.prediction_powered import powered_mean

MOST_PARTS = 1000
_PART, _UNNAMED = "part", "(unnamed)"
_SORTS_BY_TIME = re.compile(r"\D*\d+\D*|\D*\d{4}\D.*")
"""One number, or a date with the year first."""


@dataclass(frozen=True)
class Estimates:
    by: str
    gate: Gate
    rows: list[dict[str, Any]]
    """Those of `estimates.csv`."""
    frames: pd.DataFrame
    notices: list[str]

    def page(self, images: Path | None, gallery: bool) -> str:
        worst = worst_frames(self.frames, _PART, self.gate, images) if gallery else []
        return estimates_page(self.by, self.rows, self.gate, self.notices, worst)


def estimate(
    tables: Sequence[PrimaryScores], by: str = "dataset", gate: Gate | None = None, independent_frames: bool = False
) -> Estimates:
    """A row for each value of the column `by`. `gate` takes the place of the one that judged the tables."""
    by, gate, notices = column_name(by), gate or _own_gate(tables), list[str]()
    if by in ("frames", "findings", "groups", *MEASURES):
        raise InputError(f"{by} is a column of the estimates too. Rename yours, or choose another --by.")
    failure = gate.failure
    require_alike(tables, gate.referees, signal_named(gate.signal), failure)
    parts, kinds = [], set()
    for table in tables:
        judged = frames_for(gate, table)
        part, labels = labelled_frames([table], [judged], failure, gate.class_name, required=False)
        parts.append(part.assign(**{_PART: _column(table, part, by), "table": table.path, "primary": table.primary}))
        kinds.add(labels)
        if labels == "none" and Marks(table).audit:
            notices.append(f"The audit of {table.path} is unfinished, so its marks are left out.")
    if {"audit", "true_dice"} <= kinds:
        raise InputError(
            "Some tables have an audit and others true Dice, which differ on what a failure is. Part them."
        )
    frames = pd.concat(parts, ignore_index=True)
    frames = frames.assign(**expected_values(frames, gate))
    names = list(frames[_PART].unique())
    if len(names) > MOST_PARTS:
        raise InputError(f"{by} has {len(names):,} values, and the limit is {MOST_PARTS:,}. Choose a coarser --by.")
    if all(map(_SORTS_BY_TIME.fullmatch, names)):
        names.sort(key=natural_order)
    by_part = frames.groupby(_PART)
    rows = [{by: name} | _row(by_part.get_group(name), gate, independent_frames) for name in names]
    if any(table.meta and table.meta.synthetic for table in tables):
        notices.append("These frames are SYNTHETIC. The figures say nothing about real frames.")
    return Estimates(by, gate, rows, frames, [*_notices(rows, by, gate), *notices, *gate.caveats])


def _own_gate(tables: Sequence[PrimaryScores]) -> Gate:
    stored = [table.meta.judged_by.gate if table.meta and table.meta.judged_by else None for table in tables]
    for table, own in zip(tables, stored, strict=True):
        if not own:
            raise InputError(f"{table.path} does not record a gate. Give one, as in --gate bundle/gate.json.")
        if own != stored[0]:
            raise InputError(f"{tables[0].path} and {table.path} were judged by different gates. Choose with --gate.")
    return Gate(**stored[0] or {})


def _column(table: PrimaryScores, frames: pd.DataFrame, by: str) -> list[str]:
    """Each frame's cell as it was written, since the scores' reader drops the columns that it does not know."""
    if by in ("dataset", "group", "verdict", "reason"):
        return [name or _UNNAMED for name in frames[by]]
    cells = {line: row[by] for line, row in read_table(table.path, [by])}
    lines = frames[FRAME].merge(table.rows.drop_duplicates(FRAME), how="left", on=FRAME)[LINE]
    return [cells[line] or _UNNAMED for line in lines]


def _row(frames: pd.DataFrame, gate: Gate, independent: bool) -> dict[str, Any]:
    grouped, found = independent or bool((frames["group"] != "").all()), frames[frames["found"]]
    own = usual_values(frames, frames["group_id"] if grouped else None)
    row: dict[str, Any] = {"frames": len(frames), "findings": len(found)}
    row |= {name: own[name].mean if name in own else None for name in (DICE, FAILURE_RATE, *MEASURES)}
    row["groups"] = frames["group_id"].nunique() if grouped else None
    for name in MEASURES:
        row[f"{name}_change"] = difference(own[name], gate.usual[name]) if name in own and name in gate.usual else ""
    for name, column, predicted in (("dice", "true_dice", DICE), ("failure_rate", "failed", FAILURE_RATE)):
        if column in found and found[column].notna().any():
            row |= {"labelled_findings": int(found[column].notna().sum())} | _corrected(
                found, name, column, predicted, grouped
            )
    return row


def _corrected(found: pd.DataFrame, name: str, column: str, predicted: str, grouped: bool) -> dict[str, float]:
    sample = found[column].to_numpy(), found[predicted].fillna(0).to_numpy(), group_numbers(found)
    powered, alone = powered_mean(*sample), powered_mean(*sample, weight=0)
    if not grouped or math.isnan(powered.low):
        return {f"corrected_{name}": powered.mean}
    # An interval's width falls with the root of the number of labels.
    worth = ((alone.high - alone.low) / (powered.high - powered.low)) ** 2
    figures = {"": powered.mean, "_low": powered.low, "_high": powered.high, "_label_factor": worth}
    return {f"corrected_{name}{suffix}": figure for suffix, figure in figures.items()}


def _notices(rows: Sequence[dict[str, Any]], by: str, gate: Gate) -> list[str]:
    strange = [row[by] for row in rows if (row["unfamiliar"] or 0) > MANY_UNFAMILIAR]
    applies = {
        "This gate has no record of its calibration to compare with. Calibrate again, or run `rbqe fit` again, and "
        "give the new gate with --gate.": not gate.usual,
        "This gate was calibrated without true masks, so it cannot estimate the Dice.": (
            gate.usual and not gate.dice_estimate
        ),
        "The calibration had fewer than two known groups, so no change can be told from chance.": (
            gate.usual and gate.usual["accepted"].groups < 2
        ),
        "Some frames have no group, so no change in them can be told from chance. Score them with --groups, or pass "
        "--independent-frames if each is from a different patient.": any(row["groups"] is None for row in rows),
        f"Over {MANY_UNFAMILIAR:.0%} of the frames are unfamiliar in {counted(len(strange), 'row')}, such as "
        f"{next(iter(strange), '')}. The estimates are poor there, so label some of those frames.": strange,
        f"An interval needs labelled findings in {FEWEST_APPROXIMATE_GROUPS} groups or more.": any(
            "corrected_failure_rate" in row and "corrected_failure_rate_low" not in row for row in rows
        ),
    }
    return [notice for notice, holds in applies.items() if holds]
