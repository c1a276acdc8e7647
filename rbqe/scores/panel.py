"""The panel: the mean of each signal over several referees."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.scores.checks import CASE
from rbqe.scores.columns import PANEL
from rbqe.scores.values import plain
from rbqe.signals.catalog import SIGNALS


def panel_rows(table: pd.DataFrame, referees: Sequence[str]) -> pd.DataFrame:
    """One row, with the referee `panel`, for each prediction that all of `referees` cover.

    A signal is NaN where any member lacks it. The panel is empty where all members are, and has no Dice of its own.
    """
    by_referee = dict(iter(table.groupby("referee", sort=False)))
    members = [_member(by_referee, name) for name in referees]
    shared = members[0].index
    for member in members[1:]:
        shared = shared.intersection(member.index, sort=False)
    members = [member.loc[shared] for member in members]
    panel = members[0].assign(referee=PANEL)
    for column in panel:
        kind, values = plain(column), (member[column].to_numpy() for member in members)
        if kind in SIGNALS and SIGNALS[kind].needs_referee:
            panel[column] = sum(values) / len(members)
        elif kind == "referee_empty":
            panel[column] = np.all(list(values), axis=0)
        elif kind == "referee_dice":
            panel[column] = np.nan
    return panel.reset_index()[table.columns]


def _member(by_referee: Mapping[str, pd.DataFrame], name: str) -> pd.DataFrame:
    if (rows := by_referee.get(name)) is None:
        raise InputError(f"The scores have no referee {name!r}. Choose from: {', '.join(by_referee)}.")
    if rows["coupled"].any():
        raise InputError(f"The referee {name!r} is coupled to the primary, so it cannot sit on a panel. Leave it out.")
    return rows.set_index(CASE)
