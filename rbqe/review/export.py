"""The marks as a CSV. Exporting again onto the same file loses nothing that was typed into it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from rbqe.core.atomic import write_bytes
from rbqe.core.errors import InputError
from rbqe.data.io.tables import Table, cell_text, read_table
from rbqe.scores.write import cell, csv_line

COLUMNS = ("dataset", "image", "group", "primary", "seed", "verdict", "reason", "decision", "audit", "time")
_NOTES = ("marked_by", "mark_cause")
_KEY = ("dataset", "image", "primary", "seed", "audit")
Rows = Sequence[Mapping[str, Any]]


def decisions_csv(rows: Rows, added: Sequence[str] = ()) -> bytes:
    columns = [*COLUMNS, *(note for note in _NOTES if any(row.get(note) for row in rows)), *added]
    lines = [csv_line(columns), *(csv_line(map(row.get, columns)) for row in rows)]
    return "".join(lines).encode(errors="backslashreplace")


def export_decisions(rows: Rows, out: Path) -> tuple[list[str], Path | None]:
    """Returns the columns that were added to an earlier export, which stay with their frames, and that file's copy.

    It is copied only where one of its lines would not be there unchanged afterwards.
    """
    if not out.is_file():
        write_bytes(out, decisions_csv(rows))
        return [], None
    earlier, table = out.read_bytes(), _earlier_export(out)
    added = [column for column in table.columns if column and column not in (*COLUMNS, *_NOTES)]
    content = decisions_csv(list(_with_notes(rows, table, added)), added)
    copy = None
    if not set(earlier.splitlines()) <= set(content.splitlines()):
        copy = next(path for n in count(1) if not (path := out.with_stem(f"{out.stem}.earlier-{n}")).exists())
        write_bytes(copy, earlier)
    write_bytes(out, content)
    return added, copy


def _earlier_export(path: Path) -> Table:
    try:
        return read_table(path, ("image", "decision", "audit"))
    except InputError as error:
        raise InputError(
            f"{path} exists, and is not an earlier export that can be read, so it was left alone. "
            f"Give a new name, such as decisions.csv. ({error})"
        ) from error


def _with_notes(rows: Rows, earlier: Table, added: Sequence[str]) -> Iterator[Mapping[str, Any]]:
    noted = [row for _, row in earlier if any(row[column] for column in added)]
    by_key = {_key(row): row for row in reversed(noted)}
    matched = set()
    for row in rows:
        notes = by_key.get(_key(row), {})
        matched.add(id(notes))
        yield {**row, **{column: notes.get(column) for column in added}}
    # A note outlives its mark.
    yield from (row | {"decision": "", "time": ""} for row in noted if id(row) not in matched)


def _key(row: Mapping[str, Any]) -> tuple[str, ...]:
    """A spreadsheet drops the leading zeros of a name such as 0042, and pandas may write 1 as 1.0."""
    parts = (cell_text(cell(row.get(column))) for column in _KEY)
    return tuple(re.sub(r"^0*(\d+)(\.0*)?$", r"\1", part) for part in parts)
