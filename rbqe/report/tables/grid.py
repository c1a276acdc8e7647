"""A table in words, ready for a page or for LaTeX."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from rbqe.report.tables.cells import BLANK, COLUMNS, Column, absent, printable
from rbqe.report.tables.sheets import SHEETS
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.findings import Findings

LISTED_FRAMES = 50


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What it sorts by, where it shows a number."""


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]


def grid(name: str, table: pd.DataFrame, findings: Findings, only: str | None = None) -> Grid:
    """`only` names fewer columns than the sheet's own."""
    sheet = SHEETS[name]
    caption = sheet.caption.format(threshold=findings.threshold, signal=SIGNALS[findings.signal].title)
    if name == "worst_first":
        table = table.groupby(["primary", "seed"], sort=False).head(LISTED_FRAMES)
        caption += f" At most {LISTED_FRAMES} are shown: tables/{name}.csv has all."
    if "subset" in table and "subset" not in sheet.columns:
        caption += f" Subset: {', '.join(table['subset'].dropna().unique())}."
    keys = [key for key in ("primary", "seed") if key in table and table[key].nunique() > 1]
    columns = [COLUMNS[key] for key in (*keys, *(only or sheet.columns).split())]
    records = table.to_dict("records")
    if sheet.across:
        columns, rows = _spread_across(sheet.across, columns, records)
    else:
        rows = [[_cell(column, record) for column in columns] for record in records]
    kept = [index for index in range(len(columns)) if any(row[index].text != BLANK for row in rows)]
    return Grid(
        name,
        sheet.title,
        caption,
        [columns[index].heading for index in kept],
        [columns[index].value is not None for index in kept],
        [[row[index] for index in kept] for row in rows],
    )


def _cell(column: Column, record: Row) -> Cell:
    text, value = printable(column.text(record)), record.get(column.value or "")
    shows_number = text.lstrip("+-")[:1].isdigit() and not absent(value)
    return Cell(text, value if shows_number else None)


def _spread_across(field: str, columns: list[Column], records: list[Row]) -> tuple[list[Column], list[list[Cell]]]:
    *leading, last = columns
    heads = list(dict.fromkeys(record[field] for record in records))
    lines: dict[tuple[Cell, ...], dict[float, Cell]] = {}
    for record in records:
        lines.setdefault(tuple(_cell(column, record) for column in leading), {})[record[field]] = _cell(last, record)
    headed = [last._replace(heading=f"{head:.0%}" if field == "coverage" else f"Below {head:g}") for head in heads]
    rows = [[*start, *(cells.get(head, Cell(BLANK)) for head in heads)] for start, cells in lines.items()]
    return [*leading, *headed], rows
