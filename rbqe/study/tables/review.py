"""The tables about review: how much of it is needed, what it buys, and which frames deserve a look."""

import numpy as np
import pandas as pd

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.ranking import Ranking
from rbqe.stats.selective import COVERAGES, items_to_review, retained
from rbqe.stats.selective import risk_coverage as retained_mean
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.tables.selections import some

CATCH_PERCENTS = (50, 80, 90, 95, 100)
USUAL_CATCH_PERCENT = 90


def workload(findings: StudyConclusions) -> pd.DataFrame:
    """The frames to review, worst score first, to catch each share of the failures."""
    findings.require_truth()
    run, rows = findings.run, list[Row]()
    for subset in findings.shown_subsets:
        for score in findings.contenders:
            chosen = findings.images(score, subset)
            if chosen is None or not (failed := run.true_dice[chosen] < findings.threshold).any():
                continue
            counts = items_to_review(failed, Ranking.of(run.risk(score)[chosen]), CATCH_PERCENTS)
            rows += [
                score._asdict()
                | {"subset": subset, "threshold": findings.threshold, "n": len(failed), "failures": int(failed.sum())}
                | {"catch": percent / 100, "reviewed": reviewed, "review_share": reviewed / len(failed)}
                | {"caught": caught}
                for percent, reviewed, caught in zip(CATCH_PERCENTS, *counts, strict=True)
            ]
    return some(pd.DataFrame(rows), "there is no failure")


def risk_coverage(findings: StudyConclusions) -> pd.DataFrame:
    findings.require_truth()
    run, rows = findings.run, list[Row]()
    for subset in findings.shown_subsets:
        for score in findings.contenders:
            if (chosen := findings.images(score, subset)) is None or not chosen.any():
                continue
            dice, risk = run.true_dice[chosen], run.risk(score)[chosen]
            failed, kept = dice < findings.threshold, retained(len(dice), COVERAGES)
            rates = retained_mean(failed, risk)
            caught = 1 - rates * kept / failed.sum() if failed.any() else np.full(len(kept), np.nan)
            rows += [
                score._asdict()
                | {"subset": subset, "coverage": coverage, "n": int(n), "mean_dice": mean}
                | {"failure_rate": rate, "failures_caught": round(share, 12) + 0.0}
                for coverage, n, mean, rate, share in zip(
                    COVERAGES, kept, retained_mean(dice, risk), rates, caught, strict=True
                )
            ]
    return some(pd.DataFrame(rows), "this subset has no frames")


def worst_first(findings: StudyConclusions) -> pd.DataFrame:
    """With truth, the failures that the best score trusted most. Without it, the frames with the worst scores."""
    return _failures(findings) if findings.run.judged.any() else _worst_scores(findings)


def _failures(findings: StudyConclusions) -> pd.DataFrame:
    run, lead = findings.run, findings.lead
    chosen = findings.images(lead)
    if chosen is None or not (failed := chosen & (run.true_dice < findings.threshold)).any():
        raise LeftOutError("there is no failure")
    risk = run.risk(lead)
    cutoff = -SIGNALS[lead.signal].gate_score(findings.of_scores([lead])["cutoff"].item())
    less_risky = np.searchsorted(np.sort(risk[chosen]), risk)
    rows = _frames(findings).assign(**lead._asdict(), subset=findings.subsets.headline, score=run.scores[lead])
    rows = rows.assign(missed=risk < cutoff, review_share=1 - less_risky / chosen.sum())
    return rows[failed].iloc[np.lexsort((run.true_dice[failed], risk[failed]))]


def _worst_scores(findings: StudyConclusions) -> pd.DataFrame:
    """By the mean over the uncoupled referees. Among equals, a frame with a mask to look at comes first."""
    run = findings.run
    scores = [score for score in findings.main_scores if score.referee in run.independent] or [findings.lead]
    values = pd.DataFrame({score.referee: run.scores[score] for score in scores}).mean(axis=1).to_numpy()
    found = np.any([run.has(score) & ~run.nothing_found(score) for score in scores], axis=0)
    empty = np.zeros_like(found) if run.primary_empty is None else run.primary_empty
    rows = _frames(findings).assign(signal=findings.signal, score=values)[found]
    order = np.lexsort((empty[found], SIGNALS[findings.signal].gate_score(values[found])))
    return some(rows.iloc[order], "no model found anything in any frame")


def _frames(findings: StudyConclusions) -> pd.DataFrame:
    cases = findings.run.cases
    return cases[[column for column in ("dataset", "image", "primary_empty", "true_dice") if column in cases]]
