"""A table with very many referees: all of them are ranked, and only the best are studied in full."""

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.study.comparisons import paired_tests
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.evidence import too_few
from rbqe.study.runs import Score

MOST_IN_FULL = 20
MOST_REFEREES = 1000


def require_few_enough(table: pd.DataFrame) -> None:
    if (count := table["referee"].nunique()) > MOST_REFEREES:
        raise InputError(
            f"The scores name {count:,} referees, and a study takes at most {MOST_REFEREES:,}. Check that the column "
            "`referee` holds the names of models, or analyse the referees in parts."
        )


def has_too_many(conclusions: StudyConclusions) -> bool:
    return len(conclusions.run.referees.keys() - {PANEL}) > MOST_IN_FULL


def all_referees(conclusions: StudyConclusions) -> list[Row]:
    """Each referee's AUC on the frames that it covers, best first, with its paired test against the best."""
    if not (conclusions.has_truth and (ranking := _ranking(conclusions))):
        return []
    best, *others = map(Score.of, ranking)
    pairs = [(best, other) for other in others if not conclusions.run.referees[other.referee].coupled]
    contenders = len(ranking) + 1 + len(conclusions.rivals)
    tests = paired_tests(conclusions.metrics, pairs, [conclusions.headline_subset], [conclusions.threshold], contenders)
    tested = {test["second"]: test for test in tests}
    columns = ("auc_difference", "p_delong", "p_clustered", "p_holm", "note")
    return [row | {column: tested.get(row["referee"], {}).get(column) for column in columns} for row in ranking]


def best_names(conclusions: StudyConclusions) -> set[str]:
    """The referees to study in full. With no truth to rank by, they are the first in the order of the alphabet."""
    names = [row["referee"] for row in _ranking(conclusions)][:MOST_IN_FULL]
    return {*names, PANEL, conclusions.provenance.benchmark_referee}


def _ranking(conclusions: StudyConclusions) -> list[Row]:
    run, subset, rows = conclusions.run, conclusions.headline_subset, []
    for score in conclusions.referee_scores:
        chosen = conclusions.subsets.images(subset, score)
        if score.referee != PANEL and chosen is not None:
            roc = Roc(run.true_dice[chosen] < conclusions.threshold, Ranking.of(run.risk(score)[chosen]))
            counts = {"n": len(roc.failed), "failures": roc.failures, "roc_auc": roc.auc}
            rows.append(score._asdict() | {"subset": subset, "threshold": conclusions.threshold} | counts)

    def rank(row: Row) -> tuple[bool, float]:
        return run.referees[row["referee"]].coupled, 1.0 if too_few(row) else -row["roc_auc"]

    return sorted(rows, key=rank)
