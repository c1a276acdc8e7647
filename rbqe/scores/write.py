"""Writing tables as CSV, one row at a time."""

import csv
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from rbqe.core.atomic import atomic_path
from rbqe.core.cells import protect
from rbqe.scores.classes import class_names
from rbqe.scores.columns import known_columns, measured_columns


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Stream `rows` to `path`, which appears only when it is whole. An absent value is an empty cell."""
    with atomic_path(path) as draft, _open(draft) as file:
        _write_rows(file, columns, rows)


def write_scores(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the columns that any row has, in their standard order and then class by class."""
    with atomic_path(path) as draft, spooled(draft) as spool:
        spool.add(rows)


def _write_rows(file: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    file.write(csv_line(columns))
    file.writelines(csv_line(map(row.get, columns)) for row in rows)


def csv_line(values: Iterable[object]) -> str:
    # The csv module quotes only the characters of its line ending, so it is given both, and \r is then taken off.
    writer = csv.writer(SimpleNamespace(write=str), lineterminator="\r\n")
    return f"{writer.writerow(map(cell, values))[:-2]}\n"


class Spool:
    """Rows that wait on disk until the last has shown which columns exist."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self._present: dict[str, Any] = {}

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            self._present.update(row)
            pickle.dump(dict(row), self._file)
            self._count += 1

    @property
    def columns(self) -> list[str]:
        kinds = (*measured_columns(), "estimated_dice")
        by_class = (f"{column}:{name}" for name in class_names(self._present) for column in kinds)
        return [column for column in (*known_columns(), *by_class) if column in self._present]

    def rows(self) -> Iterator[dict[str, Any]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


@contextmanager
def spooled(draft: Path) -> Iterator[Spool]:
    """Yield a spool whose rows are written to `draft` if the block succeeds."""
    with tempfile.TemporaryFile(dir=draft.parent) as waiting:
        yield (spool := Spool(waiting))
        with _open(draft) as file:
            _write_rows(file, spool.columns, spool.rows())


def cell(value: object) -> str:
    """Floats keep every digit, so that a cutoff falls on the same side of them after a round trip."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    if isinstance(value, str):
        return protect(value)
    if isinstance(value, bool | np.bool_ | int | np.integer):
        return str(int(value))
    return "" if value is None else protect(str(value))


def _open(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
