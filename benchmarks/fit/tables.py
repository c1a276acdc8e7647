"""Each referee against the primary's own confidence: AUCs on the frames where the primary found something.

python -m benchmarks.fit.tables SCORES.csv

Intervals are 95%, by a bootstrap over groups, or over frames where there are none. A star marks a primary that fails in
too few groups for its intervals to be trusted.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row
from rbqe.core.console import command_line
from rbqe.gate.record import USUAL_FAILURE, Failure
from rbqe.scores.read import read_scores
from rbqe.stats.bootstrap import Bootstrap
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.study.evidence import too_few_groups
from rbqe.workflows.fit.calibration import GRADER_SIGNALS, OWN_SIGNALS

RIVAL = "soft_dice_confidence"


class Primary:
    def __init__(self, name: str, rows: pd.DataFrame, failure: Failure = USUAL_FAILURE) -> None:
        self.name, self.dice = name, rows.drop_duplicates(["dataset", "image"])["true_dice"].mean()
        self._rows = rows[~rows["primary_empty"]].set_index(["dataset", "image"])
        self._frames = self._rows[~self._rows.index.duplicated()]
        self.failed = failure.among(self._frames[failure.column].to_numpy())
        self._groups = pd.factorize(self._frames["group"], sort=True)[0] if self._frames["group"].any() else None
        self._bootstrap = Bootstrap()
        self.title = f"`{name}`" + (
            " *" if self._groups is not None and too_few_groups(self.failed, self._groups) else ""
        )

    def roc(self, signal: str, referee: str | None = None) -> Roc | None:
        rows = self._frames if referee is None else self._rows[self._rows["referee"] == referee]
        return Roc(self.failed, Ranking.of(-rows[signal].loc[self._frames.index].to_numpy())) if len(rows) else None

    def auc(self, signal: str, referee: str | None = None) -> str:
        if (roc := self.roc(signal, referee)) is None:
            return ""
        low, high, _ = self._bootstrap.interval(roc, self._groups)
        return f"{roc.auc:.3f} [{low:.3f}, {high:.3f}]"

    def lead(self, signal: str, referee: str, rival: str, rival_referee: str | None = None) -> str:
        """The difference of two AUCs on the same resamples."""
        ours, theirs = self.roc(signal, referee), self.roc(rival, rival_referee)
        if ours is None or theirs is None:
            return ""
        resampled = self._bootstrap.aucs(ours, self._groups) - self._bootstrap.aucs(theirs, self._groups)
        low, high = np.nanquantile(resampled, [0.025, 0.975])
        return f"{ours.auc - theirs.auc:+.3f} [{low:+.3f}, {high:+.3f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path)
    table = read_scores([parser.parse_args().scores])
    print_header("primary", "its Dice", "failures", "signal", "AUC", f"its lead over `{RIVAL}`")
    for (name, referee), rows in table.groupby(["primary", "referee"], sort=False):
        one = Primary(name, rows)
        for signal in (*OWN_SIGNALS, *GRADER_SIGNALS):
            figures = one.auc(signal, referee), one.lead(signal, referee, RIVAL)
            print_row(one.title, f"{one.dice:.3f}", f"{one.failed.sum()}/{len(one.failed):,}", f"`{signal}`", *figures)


if __name__ == "__main__":
    with command_line():
        main()
