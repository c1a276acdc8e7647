"""The one primary of a scores table that a gate or a review is about."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.scores.meta import ScoresMeta, load_meta
from rbqe.scores.read import read_scores
from rbqe.scores.values import seed_number

FRAME = ["dataset", "image"]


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


def read_primary_scores(path: Path, primary: str | None = None, seed: int | None = None) -> PrimaryScores:
    """Read a table. If it holds several primaries or seeds, `primary` and `seed` must pick one."""
    rows = read_scores([path])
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
