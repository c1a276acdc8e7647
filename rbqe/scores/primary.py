"""The one primary of a scores table that a gate or a review is about."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from rbqe.core.atomic import write_text
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.scores.checks import LINE, SOURCE
from rbqe.scores.meta import ScoresMeta, load_meta, meta_path
from rbqe.scores.read import read_scores
from rbqe.scores.values import seed_number
from rbqe.scores.write import write_csv

FRAME = ["dataset", "image"]
_META, _DATA_FRAME = "rbqe", "the DataFrame"


@dataclass(frozen=True)
class PrimaryScores:
    """The rows of one primary and one seed, with the table's meta file."""

    path: Path
    rows: pd.DataFrame
    primary: str
    seed: str
    meta: ScoresMeta | None

    def identity(self, name: str) -> ModelIdentity:
        record = self.meta.model(name, seed_number(self.seed)) if self.meta else None
        return record.identity if record else ModelIdentity()


def as_data_frame(rows: pd.DataFrame, meta: ScoresMeta | None) -> pd.DataFrame:
    """A table for a user to keep. Its `attrs` carry the meta file, through slices and copies too."""
    table = rows.drop(columns=[SOURCE, LINE]).reset_index(drop=True)
    if meta:
        table.attrs[_META] = meta.model_dump_json()
    return table


def read_primary_scores(
    table: Path | pd.DataFrame, primary: str | None = None, seed: int | None = None
) -> PrimaryScores:
    """Read a table. If it holds several primaries or seeds, `primary` and `seed` must pick one."""
    if isinstance(table, pd.DataFrame):
        return _of_data_frame(table, primary, seed)
    path, rows = table, read_scores([table])
    for column, wanted in (("primary", primary), ("seed", seed)):
        present = list(rows[column].unique())
        choices = ", ".join(map(repr, present))
        if wanted is None and len(present) > 1:
            raise InputError(f"{path} holds more than one {column}: {choices}. Choose one with --{column}.")
        if wanted is not None and present != [""]:
            if str(wanted) not in present:
                raise InputError(f"{path} has no {column} {wanted!r}. Choose from: {choices}.")
            rows = rows[rows[column] == str(wanted)]
    return PrimaryScores(path, rows, rows["primary"].iloc[0], rows["seed"].iloc[0], load_meta(path))


def _of_data_frame(table: pd.DataFrame, primary: str | None, seed: int | None) -> PrimaryScores:
    """It goes through the one reader, and so through the same checks as a file."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "scores.csv")
        write_csv(path, list(map(str, table.columns)), table.to_dict("records"))
        if _META in table.attrs:
            write_text(meta_path(path), table.attrs[_META])
        try:
            read = read_primary_scores(path, primary, seed)
        except InputError as error:
            raise InputError(str(error).replace(str(path), _DATA_FRAME)) from None
    return replace(read, path=Path(_DATA_FRAME), rows=read.rows.assign(**{SOURCE: _DATA_FRAME}))
