"""CSV files as people save them: any common separator, a title above the header, stray spaces and blank rows."""

import csv
import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rbqe.core.cells import unprotect
from rbqe.core.errors import InputError

SEPARATORS = (",", ";", "\t")
HEADER_WITHIN_ROWS = 30


@dataclass(frozen=True)
class Table:
    """Iterating gives `(line number, {column: text})`. The rows are streamed from the file on each pass."""

    path: Path
    columns: tuple[str, ...]
    """As `column_name` spells them; a column without a heading is the empty string."""
    separator: str
    header_line: int

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        for line, cells in self.raw_rows():
            yield line, {column: cell_text(cell) for column, cell in zip(self.columns, cells, strict=True) if column}

    def raw_rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, one uncleaned cell for each column."""
        width = len(self.columns)
        for line, cells in _rows(self.path, self.separator):
            if line <= self.header_line or not any(map(str.strip, cells)):
                continue
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{self.path}, line {line}: {len(cells)} cells where the header has {width}. Complete or remove "
                    f"the row, and put quotes around any value that holds {self.separator!r}."
                )
            yield line, cells[:width]


def read_table(path: str | Path, required: Sequence[str]) -> Table:
    """Find the header, which is the first row that names every `required` column."""
    path = Path(path)
    nearest: tuple[str, ...] = ()
    for separator in SEPARATORS:
        with closing(_rows(path, separator)) as rows:
            for line, cells in islice(rows, HEADER_WITHIN_ROWS):
                columns = _header(cells)
                if set(required) <= set(columns):
                    _refuse_repeats(path, line, columns)
                    return Table(path, columns, separator, line)
                nearest = max(nearest, columns, key=lambda names: (len(set(required) & set(names)), len(names)))
    if not nearest:
        raise InputError(f"{path} is empty. It needs a header with the columns {', '.join(required)}.")
    missing = ", ".join(column for column in required if column not in nearest)
    raise InputError(f"{path} has no column {missing}. Its header reads {', '.join(nearest)[:200]!r}.")


def column_name(heading: str) -> str:
    """What follows a colon is a user's own name for a class, and keeps its spelling.

    >>> column_name(" True Dice "), column_name("Agreement-Dice:Left lung")
    ('true_dice', 'agreement_dice:Left lung')
    """
    column, colon, suffix = cell_text(heading).partition(":")
    return re.sub(r"[\s_-]+", "_", column.strip().lower()) + colon + suffix.strip()


def cell_text(cell: str) -> str:
    return unprotect(unicodedata.normalize("NFC", cell.strip()))


def _header(cells: list[str]) -> tuple[str, ...]:
    columns = [column_name(cell) for cell in cells]
    while columns and not columns[-1]:
        columns.pop()
    return tuple(columns)


def _refuse_repeats(path: Path, line: int, columns: tuple[str, ...]) -> None:
    for column in columns:
        if column and columns.count(column) > 1:
            raise InputError(f"{path}, line {line}: the column {column!r} appears twice. Remove or rename one.")


def _rows(path: Path, separator: str) -> Generator[tuple[int, list[str]], None, None]:
    line = 1
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a CSV file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it from the spreadsheet as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise InputError(f"{path}, line {line} is not valid CSV: {error}. Look for an unclosed quote.") from error
