"""A table in words, ready for a page, for LaTeX or for the terminal."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from rbqe.report.facts import facts
from rbqe.report.tables.cells import COLUMNS, Column
from rbqe.report.tables.sheets import SHEETS
from rbqe.report.text import BLANK, absent, fill, printable
from rbqe.scores.rows import Row
from rbqe.study.findings import StudyConclusions

SHORTENED = "It lists {shown:,.0f} of {rows:,.0f} rows, and its CSV file has all."


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What it sorts by, where it shows a number."""


@dataclass(frozen=True)
class TableLayout:
    name: str
    title: str
    caption: str
    facts: list[str]
    """The primary and the choices that it follows."""
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]


def grid(name: str, table: pd.DataFrame, findings: StudyConclusions, only: str | None = None) -> TableLayout:
    """Word the rows of the table `name`. `only` names fewer columns than its sheet does."""
    sheet, keys = SHEETS[name], [key for key in ("primary", "seed") if key in table]
    without_truth = table["estimate"].any() if "estimate" in table else not findings.run.judged.any()
    caption = findings.worded((without_truth and sheet.without_truth) or sheet.caption)
    if sheet.listed and len(shown := table.groupby(keys, sort=False).head(sheet.listed)) < len(table):
        caption, table = f"{caption} {fill(SHORTENED, shown=len(shown), rows=len(table))}", shown

    names = (only or sheet.columns).split()
    varying = [key for key in keys if table[key].nunique() > 1]
    subsets = list(table["subset"].dropna().unique()) if "subset" in table else []
    names = [*(varying if "new_model" not in names else ()), *names]
    columns = [COLUMNS[key] for key in names if key != "subset" or len(subsets) > 1 or "subset" in sheet.ignores]
    changes = {key: None if key in varying else table[key].iloc[0] for key in keys}
    changes |= dict.fromkeys([*sheet.ignores.split(), *(["threshold"] if without_truth else [])])

    records = table.to_dict("records")
    if sheet.across:
        columns, rows = _spread_across(*sheet.across, columns, records)
    else:
        rows = [[_cell(column, record) for column in columns] for record in records]
    kept = [index for index in range(len(columns)) if any(row[index].text != BLANK for row in rows)]
    return TableLayout(
        name,
        findings.worded(sheet.title),
        caption,
        facts(findings, subsets, **changes),
        [findings.worded(columns[index].heading) for index in kept],
        [bool(columns[index].form) for index in kept],
        [[row[index] for index in kept] for row in rows],
    )


def _cell(column: Column, record: Row) -> Cell:
    text, value = printable(column.text(record)), record.get(column.field)
    shows_number = column.form and text.lstrip("+-<>")[:1].isdigit() and not absent(value)
    return Cell(text, value if shows_number else None)


def _spread_across(
    field: str, heading: str, columns: list[Column], records: list[Row]
) -> tuple[list[Column], list[list[Cell]]]:
    *leading, last = columns
    heads = list(dict.fromkeys(record[field] for record in records))
    lines: dict[tuple[Cell, ...], dict[float, Cell]] = {}
    for record in records:
        lines.setdefault(tuple(_cell(column, record) for column in leading), {})[record[field]] = _cell(last, record)
    headed = [last._replace(heading=fill(heading, value=head)) for head in heads]
    rows = [[*start, *(cells.get(head, Cell(BLANK)) for head in heads)] for start, cells in lines.items()]
    return [*leading, *headed], rows
