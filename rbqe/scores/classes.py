"""Label maps in the scores table: a column for each class, and the worst class in the plain columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rbqe.core.errors import InputError
from rbqe.scores.columns import EMPTINESS, Row, measured_columns
from rbqe.signals.catalog import SIGNALS

if TYPE_CHECKING:
    import pandas as pd


def class_names(table: "pd.DataFrame | Iterable[str]") -> list[str]:
    """The classes of a table, or of its column names, in their order. There are none for plain masks."""
    parts = (column.partition(":") for column in table)
    return list(dict.fromkeys(name for column, _, name in parts if name and column in measured_columns()))


def select_class(table: "pd.DataFrame", name: str) -> "pd.DataFrame":
    """The table as it would be had the masks held this class alone."""
    names = class_names(table)
    if name not in names:
        remedy = f"Choose from: {', '.join(names)}." if names else "Score label maps with --classes first."
        raise InputError(f"The scores have no class {name!r}. {remedy}")
    shared = [column for column in table if column.partition(":")[0] not in measured_columns()]
    own = {f"{column}:{name}": column for column in measured_columns() if f"{column}:{name}" in table}
    return table[[*shared, *own]].rename(columns=own)


def join_classes(cells: Mapping[str, Row]) -> Row:
    """One row from the measured cells that each class gave for the same image, primary and referee."""
    each = list(cells.values())
    present = dict.fromkeys(column for row in each for column in row)
    worst = {column: value for column in present if (value := _worst(column, each)) is not None}
    return worst | {f"{column}:{name}": value for name, row in cells.items() for column, value in row.items()}


def _worst(column: str, rows: Sequence[Row]) -> float | None:
    if column.endswith("_empty"):
        return all(row[column] for row in rows)
    if column == "truth_area_share":
        return min(1.0, sum(row[column] for row in rows))
    signal = SIGNALS.get(column)
    if signal is None:
        # A class that is absent from both masks has a true Dice of 1, so it is never the worst.
        return (max if column == "true_hd95" else min)(row[column] for row in rows)
    sides = EMPTINESS if signal.needs_referee else ("primary_empty",)
    present = [row for row in rows if not all(row.get(side, True) for side in sides)] or rows
    # A class without a value could be the worst.
    return (
        min((row[column] for row in present), key=signal.gate_score) if all(column in row for row in present) else None
    )
