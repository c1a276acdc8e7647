"""The tables that join several runs: the seeds of a primary, the classes of a label map, and several primaries."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from rbqe.study.evidence import MIN_PER_CLASS
from rbqe.study.findings import StudyConclusions
from rbqe.study.tables.tallies import distribution

WORST_CLASS = "worst class"


def seeds(findings: Sequence[StudyConclusions]) -> pd.DataFrame:
    """The mean and the sample standard deviation, over the seeds that have enough failures and successes."""
    judged = [each for each in findings if each.run.judged.any() and each.contenders]
    runs = Counter(each.run.primary for each in judged)
    rows = joined(
        [
            each.of_scores(each.contenders, subset=each.shown_subsets, threshold=each.thresholds)
            for each in judged
            if runs[each.run.primary] > 1
        ]
    )
    if rows.empty:
        return rows
    enough = (rows["failures"] >= MIN_PER_CLASS) & (rows["n"] - rows["failures"] >= MIN_PER_CLASS)
    rows = rows.assign(roc_auc=rows["roc_auc"].where(enough))
    spread = {
        f"{column}_{name}": (column, statistic)
        for column in ("roc_auc", "augrc", "primary_dice", "referee_dice")
        for name, statistic in (("mean", "mean"), ("sd", "std"))
    }
    labels = {column: (column, "first") for column in ("category", "weights", "stand_in", "synthetic")}
    groups = rows.groupby(["primary", "referee", "signal", "subset", "threshold"], sort=False)
    return groups.agg(seeds=("roc_auc", "count"), **spread, **labels).reset_index()


def classes(findings_by_class: Mapping[str, Sequence[StudyConclusions]]) -> pd.DataFrame:
    """The headline of the worst class and of each class. Without truth, it holds only their median scores."""
    parts = []
    for name, runs in findings_by_class.items():
        for each in (each for each in runs if each.contenders):
            rows = distribution(each)[["referee", "signal", "p50"]].rename(columns={"p50": "median_score"})
            if each.run.judged.any():
                rows = each.of_scores(each.contenders).merge(rows)
            parts.append(each.labelled(rows.assign(**{"class": name})))
    return joined(parts)


def best_referees(primaries: Sequence[StudyConclusions]) -> pd.DataFrame:
    """Where there are several primaries, the best score of each."""
    return joined([each.of_scores([each.lead]) for each in primaries if each.ranked and len(primaries) > 1])


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1] or [pd.DataFrame()], ignore_index=True)
