"""Reading a study's scores: columns that the user declares as signals, and two primaries that share a name."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.data.io.tables import column_name
from rbqe.scores.checks import CASE, ROUNDING
from rbqe.scores.meta import load_meta
from rbqe.scores.read import read_scores
from rbqe.signals.catalog import SIGNALS, declare_column, temporary_signals
from rbqe.study.provenance import Provenance


def read_inputs(paths: Sequence[Path], signals: Sequence[str]) -> tuple[pd.DataFrame, Provenance, list[str]]:
    """Return the joined table, what stands behind it, and the names of `signals`."""
    for path in paths:
        load_meta(path)  # It declares the signals of the plug-ins that the table was scored with.
    parsed = [_parse_signal(text) for text in signals]
    columns = [(name, better) for name, better in parsed if better is not None]
    # Only the table can tell whether a column belongs to a referee, so it is declared for good after the reading.
    with temporary_signals():
        for name, better in columns:
            declare_column(name, better, needs_referee=False)
        table, provenance = _read(paths)
    for name, better in columns:
        if name not in table:
            raise InputError(f"{paths[0]} has no column {name}. Check its spelling in --signal.")
        declare_column(name, better, needs_referee=_depends_on_referee(table, name))
    return table, provenance, list(dict.fromkeys(name for name, _ in parsed))


def _parse_signal(text: str) -> tuple[str, str | None]:
    """
    >>> _parse_signal("My Entropy:Lower"), _parse_signal("agreement_iou")
    (('my_entropy', 'lower'), ('agreement_iou', None))
    """
    heading, colon, better = text.partition(":")
    name = column_name(heading)
    if not colon and name not in SIGNALS:
        raise InputError(
            f"There is no signal {text!r}. If it is a column of your table, say which way is better: --signal "
            f"{name}:higher or --signal {name}:lower. The known signals are {', '.join(SIGNALS)}."
        )
    return name, better.strip().lower() if colon else None


def _depends_on_referee(table: pd.DataFrame, column: str) -> bool:
    """A column is a baseline if no referee has it, or if each frame's referees all have the same value in it."""
    values = table[table["referee"] != ""].groupby(CASE)[column]
    counts = values.count()
    return bool(counts.any() and (counts.max() == 1 or values.nunique().max() > 1))


def _read(paths: Sequence[Path]) -> tuple[pd.DataFrame, Provenance]:
    try:
        return read_scores(paths), Provenance.of(paths)
    except InputError:
        # Two versions of a model often have one name, such as `best`. Their tables then seem to repeat each other.
        tables = [read_scores([path]) for path in paths]
        if len(paths) < 2 or not all(_is_another_primary(tables[0], table) for table in tables[1:]):
            raise
    name = tables[0]["primary"].iloc[0]
    names = {path: f"{name} ({label})" if name else label for path, label in zip(paths, _labels(paths), strict=True)}
    renamed = [table.assign(primary=own) for table, own in zip(tables, names.values(), strict=True)]
    return pd.concat(renamed, join="inner", ignore_index=True), Provenance.of(paths, names, name)


def _is_another_primary(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether two tables give one primary's name to different masks of the same frames."""
    if len({*first["primary"], *second["primary"]}) > 1:
        return False
    with_truth = "true_dice" in first and "true_dice" in second
    columns = ["true_dice"] if with_truth else [name for name in SIGNALS if name in first and name in second]
    one, other = (
        table.groupby([*CASE, *([] if with_truth else ["referee"])])[columns].first() for table in (first, second)
    )
    return bool(((one - other).abs() > ROUNDING).any(axis=None))


def _labels(paths: Sequence[Path]) -> list[str]:
    """The files' names where these differ, or else their folders' names, or else their places."""
    for labels in ([path.stem for path in paths], [path.resolve().parent.name for path in paths]):
        if len(set(labels)) == len(paths):
            return labels
    return [f"table {place}" for place in range(1, len(paths) + 1)]
