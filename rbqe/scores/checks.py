"""The faults for which a scores table is refused. Each message names the row."""

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.scores.columns import EMPTINESS, PANEL
from rbqe.scores.values import is_share
from rbqe.signals.catalog import SIGNALS

CASE = ["primary", "seed", "dataset", "image"]
"""The columns that name one prediction of a primary. It has a row for each referee."""
SOURCE, LINE = "scores_file", "line"
ROUNDING = 1e-4


def check_scores(table: pd.DataFrame) -> None:
    """`table` has a plain range index, and its flags are still numbers, NaN where blank."""
    _check_names(table)
    _check_ranges(table)
    _check_emptiness(table)
    _check_repeats(table)
    _check_referees_concur(table)


def _where(row: pd.Series) -> str:
    return f"{row[SOURCE]}, line {row[LINE]}"


def _first(table: pd.DataFrame, faulty: pd.Series) -> pd.Series | None:
    return table.loc[faulty.idxmax()] if faulty.any() else None


def _has_referee_signal(table: pd.DataFrame) -> pd.Series:
    return table[[name for name in table if name in SIGNALS and SIGNALS[name].needs_referee]].notna().any(axis=1)


def _check_names(table: pd.DataFrame) -> None:
    # A row needs no referee where the primary is judged alone, and then it has no signal that needs one.
    blank = {"image": table["image"] == "", "referee": (table["referee"] == "") & _has_referee_signal(table)}
    for column, faulty in blank.items():
        if (row := _first(table, faulty)) is not None:
            raise InputError(f"{_where(row)}: {column} is empty. Fill it in, or remove the row if it holds totals.")
    for column in ("referee", "primary", "dataset"):
        spellings: dict[str, str] = {}
        for index, name in table[column].drop_duplicates().items():
            folded = name.casefold().rstrip(".")
            if column == "referee" and folded == PANEL:
                raise InputError(
                    f"{_where(table.loc[index])}: the name {PANEL!r} is reserved for the mean over referees. "
                    "Rename this referee, or remove its rows."
                )
            if spellings.setdefault(folded, name) != name:
                raise InputError(
                    f"{_where(table.loc[index])}: the {column} {name!r} is also spelled {spellings[folded]!r}. "
                    "Use one spelling, or names that differ more."
                )


def _check_ranges(table: pd.DataFrame) -> None:
    for column in table.select_dtypes(float):
        values, share = table[column], is_share(column)
        faulty = (values < 0) | (values > 1 + 1e-6) if share else np.isinf(values)
        if (row := _first(table, faulty)) is not None:
            expected = "lie between 0 and 1" if share else "be finite"
            raise InputError(f"{_where(row)}: {column} is {row[column]:g}, but must {expected}. Correct the cell.")


def _check_emptiness(table: pd.DataFrame) -> None:
    scored = _has_referee_signal(table)
    for column in EMPTINESS:
        if column in table and (row := _first(table, scored & table[column].isna())) is not None:
            raise InputError(f"{_where(row)}: {column} is blank, though other rows have it. Give 0 or 1 in every row.")


def _check_repeats(table: pd.DataFrame) -> None:
    key = [*CASE, "referee"]
    if (row := _first(table, table.duplicated(key))) is not None:
        earlier = table[(table[key] == row[key]).all(axis=1)].iloc[0]
        raise InputError(
            f"{_where(row)}: image {row['image']!r} with referee {row['referee']!r} repeats {_where(earlier)}. "
            "Remove one, or tell them apart by dataset, primary or seed."
        )


def _check_referees_concur(table: pd.DataFrame) -> None:
    case = table.groupby(CASE, sort=False).ngroup()
    for column in ("true_dice", "primary_empty", "truth_empty", "group"):
        if column not in table:
            continue
        values = table[column].mask(table[column] == "") if column == "group" else table[column]
        first = values.groupby(case).transform("first")
        differs = values.notna() & (values != first) if column == "group" else (values - first).abs() > ROUNDING
        if (row := _first(table, differs)) is not None:
            earlier = table[(case == case[row.name]) & values.notna()].iloc[0]
            raise InputError(
                f"{_where(row)}: image {row['image']!r} has {column} {row[column]} here but {earlier[column]} in "
                f"{_where(earlier)}. It cannot depend on the referee: if these are different primaries or seeds, "
                "name them in a primary or seed column."
            )
