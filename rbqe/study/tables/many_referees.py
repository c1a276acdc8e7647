"""A table with very many referees: all of them are ranked, and only the best are studied in full."""

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.study.comparisons import paired_tests
from rbqe.study.evidence import too_few_images
from rbqe.study.findings import StudyConclusions
from rbqe.study.runs import Run, Score

MOST_IN_FULL = 20
MOST_REFEREES = 1000


def require_few_enough(table: pd.DataFrame) -> None:
    if (count := table["referee"].nunique()) > MOST_REFEREES:
        raise InputError(
            f"The scores name {count:,} referees, and a study takes at most {MOST_REFEREES:,}. Check that the column "
            "`referee` holds the names of models, or analyse the referees in parts."
        )


def has_too_many(run: Run) -> bool:
    return len(run.referees.keys() - {PANEL}) > MOST_IN_FULL


def all_referees(findings: StudyConclusions) -> pd.DataFrame:
    """Each referee's AUC on the frames that it covers, best first, with its paired test against the best."""
    run, subset = findings.run, findings.subsets.headline
    ranking = _ranking(findings)
    best, *others = scores = [Score(row["referee"], row["signal"]) for row in ranking]
    pairs = [(best, other) for other in others if not run.referees[other.referee].coupled]
    count = len(scores) + 1 + len(findings.rivals)
    tests = paired_tests(findings.subsets, pairs, [subset], [findings.threshold], count * (count - 1) // 2)
    tests = tests.rename(columns={"second": "referee"})
    tests = tests[["referee", "auc_difference", "p_delong", "p_clustered", "p_holm", "note"]]
    return pd.DataFrame(ranking).merge(tests, how="left")


def best_names(findings: StudyConclusions) -> set[str]:
    """The referees to study in full. With no truth to rank by, they are the first in the order of the alphabet."""
    names = [row["referee"] for row in _ranking(findings)][:MOST_IN_FULL]
    return {*names, PANEL, findings.provenance.benchmark_referee}


def _ranking(findings: StudyConclusions) -> list[Row]:
    run, subset, rows = findings.run, findings.subsets.headline, []
    for score in findings.referee_scores:
        chosen = findings.subsets.images(subset, score)
        if score.referee != PANEL and chosen is not None:
            roc = Roc(run.true_dice[chosen] < findings.threshold, Ranking.of(run.risk(score)[chosen]))
            counts = {"n": len(roc.failed), "failures": roc.failures, "roc_auc": roc.auc}
            rows.append(score._asdict() | {"subset": subset, "threshold": findings.threshold} | counts)

    def rank(row: Row) -> tuple[bool, float]:
        too_few = too_few_images(row["failures"], row["n"] - row["failures"])
        return run.referees[row["referee"]].coupled, 1.0 if too_few else -row["roc_auc"]

    return sorted(rows, key=rank)
