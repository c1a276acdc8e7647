"""The tables that join several runs: the seeds of a primary, the classes of a label map, and several primaries."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from rbqe.scores.rows import Row
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.evidence import too_few
from rbqe.study.runs import Score
from rbqe.study.tables.tallies import distribution

WORST_CLASS = "worst class"
_SAME_OVER_SEEDS = ("primary", "referee", "signal", "subset", "threshold")


def seeds(conclusions: Sequence[StudyConclusions]) -> list[Row]:
    """The mean and the sample standard deviation, over the seeds that have enough failures and successes."""
    judged = [each for each in conclusions if each.has_truth]
    runs = Counter(each.run.primary for each in judged)
    alike: dict[tuple[object, ...], list[Row]] = {}
    for each in (each for each in judged if runs[each.run.primary] > 1):
        for row in each.select(each.contenders, each.shown_subsets, thresholds=each.thresholds):
            alike.setdefault(tuple(row[column] for column in _SAME_OVER_SEEDS), []).append(row)
    return list(map(_over_seeds, alike.values()))


def classes(conclusions_by_class: Mapping[str | None, Sequence[StudyConclusions]]) -> list[Row]:
    """The headline of the worst class and of each class. Without truth, it holds only their median scores."""
    rows = []
    for name, runs in conclusions_by_class.items() if len(conclusions_by_class) > 1 else ():
        for each in (each for each in runs if each.contenders):
            medians = {Score.of(row): row["p50"] for row in distribution(each)}
            own = each.select(each.contenders) if each.has_truth else [score._asdict() for score in medians]
            rows += each.labelled(
                row | {"median_score": medians[Score.of(row)], "class": name or WORST_CLASS} for row in own
            )
    return rows


def best_referees(primaries: Sequence[StudyConclusions]) -> list[Row]:
    """Where there are several primaries, the best score of each."""
    return [each.ranked[0] for each in primaries if len(primaries) > 1 and each.ranked]


def mean_and_deviation(rows: Sequence[Row], column: str) -> Row:
    """Of the known values. The deviation is the sample's."""
    values = [row[column] for row in rows if not math.isnan(row[column])]
    mean = fmean(values) if values else math.nan
    deviation = math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1)) if values[1:] else math.nan
    return {f"{column}_mean": mean, f"{column}_sd": deviation}


def _over_seeds(rows: Sequence[Row]) -> Row:
    enough = [row for row in rows if not too_few(row)]
    result = {column: rows[0][column] for column in _SAME_OVER_SEEDS} | {"seeds": len(enough)}
    for column in ("roc_auc", "augrc", "primary_dice", "referee_dice"):
        result |= mean_and_deviation(enough if column == "roc_auc" else rows, column)
    return result | {column: rows[0][column] for column in ("category", "weights", "stand_in", "synthetic")}
