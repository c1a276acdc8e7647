"""The signal that `rbqe fit` chooses, against the better of the primary's own two, from `benchmarks.fit.site`.

python -m benchmarks.fit.site_tables outputs/reference/site-CVC-*.csv

Each fold's signal is chosen on the other folds of its site. Signals have scales of their own, so each is replaced by
its rank among the primary's findings. Intervals are as in `benchmarks.fit.tables`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fit.tables import Primary
from benchmarks.timing import print_header, print_row
from rbqe.gate.calibration.choice import Comparison
from rbqe.gate.record import Failure
from rbqe.signals.catalog import SIGNALS
from rbqe.workflows.fit.calibration import GRADER_SIGNALS, OWN_SIGNALS, candidate_of

CONDITIONS, STRONG_DICE = (
    ("none", "unlabelled", "20", "50", "100", "all", "real-time", "train-300", "train-100", "train-20"),
    0.65,
)


def with_choice(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Add the column `chosen` to the rows of one primary and referee."""
    names = [*GRADER_SIGNALS, *OWN_SIGNALS]
    rows = rows.assign(failed=1.0 * (rows["true_dice"] < threshold), chosen=np.nan)
    ranks = rows[names][~rows["primary_empty"]].rank(pct=True)
    for (site, number), fold in rows.groupby(["dataset", "fold"]):
        rest = rows[(rows["dataset"] == site) & (rows["fold"] != number)]
        best = Comparison.of([candidate_of(rest, SIGNALS[name]) for name in names]).ranked[0]
        rows.loc[fold.index, "chosen"] = ranks[best.name].reindex(fold.index)
    return rows


def print_tables(table: pd.DataFrame, threshold: float) -> None:
    chosen = pd.concat(with_choice(rows, threshold) for _, rows in table.groupby(["primary", "referee"], sort=False))
    primaries = [
        Primary(name, rows, Failure("dice", threshold)) for name, rows in chosen.groupby("primary", sort=False)
    ]
    rivals = {one: max(OWN_SIGNALS, key=lambda name, one=one: one.roc(name).auc) for one in primaries}
    print(f"\nA failure is a true Dice below {threshold}.\n")
    print_header(
        "primary", "its Dice", "failures", "its own", "chosen by `fit`", "the lead", *GRADER_SIGNALS, "real-time's lead"
    )
    for one, rival in rivals.items():
        cells = one.auc(rival), one.auc("chosen", "all"), one.lead("chosen", "all", rival)
        alone = (f"{one.roc(name, 'all').auc:.3f}" for name in GRADER_SIGNALS)
        print_row(
            one.title,
            f"{one.dice:.3f}",
            f"{one.failed.sum()}/{len(one.failed):,}",
            *cells,
            *alone,
            one.lead("chosen", "real-time", "chosen", "all"),
        )
    print()
    print_header(
        "site frames", *(one.title for one in primaries), "cut in 1 − AUC", "referee's Dice", "shared failures"
    )
    strong = [one for one in primaries if one.dice >= STRONG_DICE]
    for condition in CONDITIONS:
        rocs = {one: one.roc("chosen", condition) for one in primaries}
        cuts = [1 - (1 - rocs[one].auc) / (1 - one.roc(rivals[one]).auc) for one in strong if rocs[one]]
        rows = chosen[(chosen["referee"] == condition) & chosen["primary"].isin([one.name for one in strong])]
        shared = rows["referee_dice"][(rows["failed"] == 1) & ~rows["primary_empty"]] < threshold
        summary = f"{np.mean(cuts):.0%}", f"{rows['referee_dice'].mean():.3f}", f"{shared.mean():.0%}"
        print_row(condition, *(f"{roc.auc:.3f}" if roc else "" for roc in rocs.values()), *summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, nargs="+")
    parts = (pd.read_csv(path, dtype={"referee": str, "image": str}) for path in parser.parse_args().scores)
    table = pd.concat(parts, ignore_index=True).astype({"primary_empty": bool, "referee_empty": bool})
    for threshold in (0.5, 0.7):
        print_tables(table, threshold)


if __name__ == "__main__":
    main()
