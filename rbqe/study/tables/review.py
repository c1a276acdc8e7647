"""The tables about review: how much of it is needed, what it buys, and which frames deserve a look."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.ranking import Codes, Floats
from rbqe.stats.selective import COVERAGES, items_to_review, retained
from rbqe.stats.selective import risk_coverage as retained_mean
from rbqe.study.conclusions import LeftOutError, StudyConclusions, some
from rbqe.study.runs import Score
from rbqe.study.samples import KEPT_SHARES, Sample

CATCH_PERCENTS = (50, 80, 90, 95, 100)
USUAL_CATCH_PERCENT = 90


def workload(conclusions: StudyConclusions) -> list[Row]:
    """The frames to review, worst score first, to catch each share of the failures."""
    rows = []
    for key, sample in contender_samples(conclusions):
        if (roc := sample.roc(conclusions.threshold)).failures:
            counts, n = items_to_review(roc.failed, roc.risk, CATCH_PERCENTS), len(sample.dice)
            rows += [
                key
                | {"threshold": conclusions.threshold, "n": n, "failures": roc.failures, "catch": percent / 100}
                | {"reviewed": reviewed, "review_share": reviewed / n, "caught": caught}
                for percent, reviewed, caught in np.column_stack([CATCH_PERCENTS, *counts]).tolist()
            ]
    return some(rows, "there is no failure")


def risk_coverage(conclusions: StudyConclusions) -> list[Row]:
    rows = []
    for key, sample in contender_samples(conclusions):
        roc, kept = sample.roc(conclusions.threshold), retained(len(sample.dice), COVERAGES)
        means, rates = sample.kept_dice[np.searchsorted(KEPT_SHARES, COVERAGES)], retained_mean(roc.failed, sample.risk)
        caught = np.round(1 - rates * kept / (roc.failures or np.nan), 12) + 0.0
        rows += [
            key | {"coverage": coverage, "n": int(n), "mean_dice": mean, "failure_rate": rate, "failures_caught": share}
            for coverage, n, mean, rate, share in np.column_stack([COVERAGES, kept, means, rates, caught]).tolist()
        ]
    return some(rows, "this subset has no frames")


def contender_samples(conclusions: StudyConclusions) -> Iterator[tuple[Row, Sample]]:
    """Each contender on each shown subset that has images for it, with the columns that say which it is."""
    conclusions.require_truth()
    for subset in conclusions.shown_subsets:
        for score in conclusions.contenders:
            if (sample := conclusions.sample(score, subset)) and len(sample.dice):
                yield score._asdict() | {"subset": subset}, sample


def worst_first(conclusions: StudyConclusions) -> list[Row]:
    """With truth, the failures that the best score trusted most. Without it, the frames with the worst scores."""
    run, lead, places = conclusions.run, conclusions.lead, worst_places(conclusions)
    columns = {"dataset": run.dataset_names, "image": run.image_names}
    if run.primary_empty is not None:
        columns["primary_empty"] = run.primary_empty
    columns["true_dice"] = run.true_dice
    if conclusions.has_truth and (sample := conclusions.sample(lead)):
        risk, same = run.risk(lead), lead._asdict() | {"subset": conclusions.headline_subset}
        share = 1 - np.searchsorted(np.sort(sample.risk), risk) / len(sample.risk)
        results = {"score": run.scores[lead], "missed": risk < youden_risk(conclusions, lead), "review_share": share}
    else:
        same, results = {"signal": conclusions.signal}, {"score": _mean_score(conclusions)}
    lists = {name: values[places].tolist() for name, values in columns.items()}
    lists |= {name: [value] * len(places) for name, value in same.items()}
    lists |= {name: values[places].tolist() for name, values in results.items()}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def worst_places(conclusions: StudyConclusions) -> Codes:
    """The places in the run of the frames that `worst_first` lists, in its order."""
    run = conclusions.run
    if conclusions.has_truth:
        sample = conclusions.sample(conclusions.lead)
        if sample is None or not (failed := sample.roc(conclusions.threshold).failed).any():
            raise LeftOutError("there is no failure")
        return np.flatnonzero(sample.chosen)[failed][np.lexsort((sample.dice[failed], sample.risk[failed]))]
    found = np.any([run.has(score) & ~run.nothing_found(score) for score in _judges(conclusions)], axis=0)
    if not found.any():
        raise LeftOutError("no model found anything in any frame")
    # Among equals, a frame with a mask to look at comes first.
    empty = np.zeros_like(found) if run.primary_empty is None else run.primary_empty
    gate_score = SIGNALS[conclusions.signal].gate_score(_mean_score(conclusions))
    return np.flatnonzero(found)[np.lexsort((empty[found], gate_score[found]))]


def youden_risk(conclusions: StudyConclusions, score: Score) -> float:
    """Youden's cutoff as a risk: frames at or above it are flagged. NaN where there is none."""
    rows = conclusions.select([score]) if conclusions.has_truth else []
    return -SIGNALS[score.signal].gate_score(rows[0]["cutoff"]) if rows else np.nan


def _judges(conclusions: StudyConclusions) -> list[Score]:
    independent = conclusions.run.independent
    return [score for score in conclusions.main_scores if score.referee in independent] or [conclusions.lead]


def _mean_score(conclusions: StudyConclusions) -> Floats:
    return pd.DataFrame([conclusions.run.scores[score] for score in _judges(conclusions)]).mean().to_numpy()
