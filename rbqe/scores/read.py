"""Reading scores tables into one checked, typed DataFrame.

The key columns are always there: text, "" where unknown (`seed` too), but for `coupled`. Flags are plain booleans,
False where blank, as in the row of a frame that failed. Numbers are float64, NaN where blank. `scores_file` and
`line` say where a row came from. Columns that rbqe does not know are dropped.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.data.io.tables import read_table
from rbqe.scores.checks import LINE, SOURCE, check_scores
from rbqe.scores.columns import KEYS
from rbqe.scores.meta import load_meta
from rbqe.scores.values import FLAGS, TEXT, cell_reader, is_known, plain
from rbqe.signals.catalog import SIGNALS

REQUIRED = ("image", "referee")
ROWS_AT_ONCE = 10_000


def read_scores(paths: Sequence[Path]) -> pd.DataFrame:
    """Join one or more files, such as the shards of a run."""
    return _joined([part for path in paths for part in _read_parts(path)])


def _read_parts(path: Path) -> Iterator[pd.DataFrame]:
    table = read_table(path, REQUIRED)
    load_meta(path)
    if not any(plain(column) in SIGNALS for column in table.columns):
        raise InputError(f"{path} has no signal to analyse. It needs one of these columns: {', '.join(SIGNALS)}.")
    rows = table.raw_rows()
    batch = list(islice(rows, ROWS_AT_ONCE))
    if not batch:
        raise InputError(f"{path} has a header but no rows. Check that the run or the export finished.")
    while batch:
        yield _typed(str(path), table.columns, batch)
        batch = list(islice(rows, ROWS_AT_ONCE))


def _typed(source: str, columns: Sequence[str], rows: Sequence[tuple[int, list[str]]]) -> pd.DataFrame:
    lines = [line for line, _ in rows]
    cells = zip(columns, zip(*(cells for _, cells in rows), strict=True), strict=True)
    typed = {column: _values(source, lines, column, own) for column, own in cells if is_known(column)}
    return pd.DataFrame(typed | {SOURCE: source, LINE: lines})


def _values(source: str, lines: list[int], column: str, cells: Sequence[str]) -> Any:
    if plain(column) not in (*TEXT, *FLAGS):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64)
    read, values = cell_reader(column), {}
    for text in dict.fromkeys(cells):
        try:
            values[text] = read(text)
        except ValueError as expected:
            where = f"{source}, line {lines[cells.index(text)]}"
            raise InputError(f"{where}: {column} is {text[:60]!r}, but must be {expected} or empty.") from None
    return [values[text] for text in cells]


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        raise InputError("There are no scores. Give at least one table with a row in it.")
    table = pd.concat(parts, ignore_index=True)
    for column in KEYS:
        if column not in table:
            table[column] = "" if column in TEXT else 0.0
    text = [column for column in table if plain(column) in TEXT]
    table[text] = table[text].fillna("")
    check_scores(table)
    flags = [column for column in table if plain(column) in FLAGS]
    table[flags] = table[flags] == 1
    return table[[*KEYS, *(column for column in table if column not in KEYS)]].copy()
