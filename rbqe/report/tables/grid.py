"""A table in words, ready for a page, for LaTeX or for the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rbqe.core.words import counted
from rbqe.report.facts import facts
from rbqe.report.tables.cells import COLUMNS, Column
from rbqe.report.tables.sheets import SHEETS
from rbqe.report.text import BLANK
from rbqe.scores.rows import Row
from rbqe.study.conclusions import StudyConclusions


class TableLayout(NamedTuple):
    name: str
    title: str
    caption: str
    facts: tuple[str, ...]
    """The primary and the choices that it follows."""
    headings: tuple[str, ...]
    numeric: tuple[bool, ...]
    rows: tuple[tuple[str, ...], ...]
    in_blocks: bool = False
    """Whether the first column names blocks of rows."""


def grid(name: str, rows: Sequence[Row], conclusions: StudyConclusions, only: str | None = None) -> TableLayout:
    """Word the rows of the table `name`. `only` names fewer columns than its sheet does, and spreads none."""
    sheet, first = SHEETS[name], rows[0]
    without_truth = any(row["estimate"] for row in rows) if "estimate" in first else not conclusions.has_truth
    caption = conclusions.worded((without_truth and sheet.without_truth) or sheet.caption)
    if sheet.listed and len(shown := first_of_each_run(rows, sheet.listed)) < len(rows):
        caption, rows = f"{caption} It lists {len(shown):,} of {len(rows):,} rows, and its file has all.", shown

    names: list[str] = (only or sheet.columns).split()
    keys: list[str] = [key for key in ("primary", "seed") if key in first]
    varying = [key for key in keys if len({row[key] for row in rows}) > 1]
    subsets = list(dict.fromkeys(row["subset"] for row in rows if "subset" in row))
    names = [*(varying if "new_model" not in names else ()), *names]
    over = []
    if sheet.across and "seeds" in names and len({row["seeds"] for row in rows}) == 1:
        # A table with a column for each data set has no room for one that says the same in every row.
        names.remove("seeds")
        over.append(f"Over {counted(first['seeds'], 'seed')}")
    columns = [COLUMNS[key] for key in names if key != "subset" or len(subsets) > 1 or "subset" in sheet.ignores]
    changes = {key: None if key in varying else first[key] for key in keys}
    changes |= dict.fromkeys([*sheet.ignores.split(), *(["threshold"] if without_truth else [])])

    texts: list[tuple[Column, Sequence[str]]] = [(column, column.texts(rows)) for column in columns]
    if sheet.across and not only:
        texts = _spread_across(*sheet.across, sheet.blocks, texts, rows)
    kept = [(column, cells) for column, cells in texts if set(cells) != {BLANK}]
    return TableLayout(
        name,
        conclusions.worded(sheet.title),
        caption,
        (*facts(conclusions, subsets, **changes), *over),
        tuple(conclusions.worded(column.heading) for column, _ in kept),
        tuple(bool(column.form) for column, _ in kept),
        tuple(zip(*(cells for _, cells in kept), strict=True)),
        in_blocks=sheet.blocks > 1 and not only,
    )


def first_of_each_run(rows: Iterable[Row], count: int) -> list[Row]:
    seen: Counter[tuple[str, str | None]] = Counter()
    kept = []
    for row in rows:
        seen[run := (row["primary"], row.get("seed"))] += 1
        if seen[run] <= count:
            kept.append(row)
    return kept


def _spread_across(
    field: str, heading: str, blocks: int, texts: list[tuple[Column, Sequence[str]]], rows: Sequence[Row]
) -> list[tuple[Column, Sequence[str]]]:
    """One line for the rows that differ only in `field`, whose values then head the cells of the last columns."""
    leading, lines = texts[:-blocks], dict[tuple[str, ...], dict[object, str]]()
    for last, cells in texts[-blocks:]:
        for row, text, *start in zip(rows, cells, *(own for _, own in leading), strict=True):
            lines.setdefault((last.heading if blocks > 1 else BLANK, *start), {})[row[field]] = text
    spread = [
        (last._replace(heading=heading.format(value=head)), [line.get(head, BLANK) for line in lines.values()])
        for head in dict.fromkeys(row[field] for row in rows)
    ]
    columns = [COLUMNS["measure"], *(column for column, _ in leading)]
    return [*zip(columns, zip(*lines, strict=True), strict=True), *spread]
