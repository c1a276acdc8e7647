"""The tables that are a choice of rows from the metrics or from the paired tests."""

import numpy as np
import pandas as pd

from rbqe.scores.columns import PANEL
from rbqe.signals.catalog import SIGNALS
from rbqe.study.comparisons import paired_tests
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.runs import NO_REFEREE
from rbqe.study.subsets import ALL, DISTINCT, SHARED, SIZES

TTA_EXTRA_PASSES = 8


def referees(findings: StudyConclusions) -> pd.DataFrame:
    scores = [*findings.referee_scores, *findings.main_scores] if findings.run.referees else findings.rivals
    rows = findings.of_scores(scores).sort_values("roc_auc", ascending=False, kind="stable")
    return some(rows.sort_values("coupled", kind="stable"), "no frame has a value of this signal")


def subsets(findings: StudyConclusions) -> pd.DataFrame:
    others = [name for name in findings.subsets.names if name != findings.subsets.headline]
    return some(findings.of_scores(findings.main_scores, subset=others), "there is no other subset")


def tests(findings: StudyConclusions) -> pd.DataFrame:
    findings.require_truth()
    rows = findings.comparisons
    rows = rows[(rows["threshold"] == findings.threshold) & rows["subset"].isin(findings.shown_subsets)]
    return some(rows, "there are no two uncoupled scores to compare")


def signal_tests(findings: StudyConclusions) -> pd.DataFrame:
    """The chosen signal against each other signal of the best referee, or a baseline against the other baselines."""
    findings.require_truth()
    lead = findings.lead
    pairs = [(lead, other) for other in findings.run.scores if other.referee == lead.referee and other != lead]
    rows = paired_tests(findings.subsets, pairs, findings.shown_subsets, [findings.threshold])
    return some(rows, "there is no other signal of this kind")


def descriptors(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.select(referee=list(findings.run.referees), subset=findings.shown_subsets)
    return some(rows, "the table has no referee")


def best_descriptor(findings: StudyConclusions) -> pd.DataFrame:
    rows = descriptors(findings).dropna(subset="roc_auc")
    if rows["signal"].nunique() < 2:
        raise LeftOutError("there is no other signal of this kind")
    best = rows.loc[rows.groupby(["subset", "referee"], sort=False)["roc_auc"].idxmax()]
    return best.assign(chosen="afterwards, on these images")


def youden(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.of_scores(findings.contenders, subset=findings.shown_subsets)
    return some(rows.dropna(subset="cutoff"), "there are too few failures or successes")


def thresholds(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.of_scores(findings.contenders, subset=findings.shown_subsets, threshold=findings.thresholds)
    if len(findings.thresholds) < 2:
        raise LeftOutError("only one threshold was asked for")
    return some(rows, "no frame has a value of this signal")


def baselines(findings: StudyConclusions) -> pd.DataFrame:
    findings.require_truth()
    if not findings.run.baselines:
        raise LeftOutError("the table has no baseline column, such as soft_dice_confidence")
    return findings.of_scores([*findings.referee_scores, *findings.run.baselines], subset=findings.shown_subsets)


def datasets(findings: StudyConclusions) -> pd.DataFrame:
    names = [name for name in findings.metrics["stratum"].unique() if name not in (ALL, SHARED, DISTINCT, *SIZES)]
    return some(findings.of_scores(findings.contenders, stratum=names), "there is only one data set")


def sizes(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.of_scores(findings.contenders, stratum=list(SIZES))
    return some(rows, "the table has no truth_area_share column")


def distinct(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.of_scores(findings.contenders, stratum=DISTINCT, subset=findings.shown_subsets)
    return some(rows, "no frame is known to repeat another")


def cost(findings: StudyConclusions) -> pd.DataFrame:
    rows = findings.of_scores([*findings.referee_scores, *findings.run.baselines])
    costs = [cost_of(findings, *score) for score in zip(rows["referee"], rows["signal"], strict=True)]
    return rows.assign(extra_passes=[passes for passes, _ in costs], extra_ms=[time for _, time in costs])


def cost_of(findings: StudyConclusions, referee: str, signal: str) -> tuple[float, float]:
    """The forward passes beyond the primary's own, and their measured milliseconds for each frame."""
    run, record = findings.run, findings.provenance.record
    if referee:
        members = run.panel if referee == PANEL else (referee,)
        return len(members), 1000 * sum(record(run, member).seconds_per_frame or np.nan for member in members)
    if SIGNALS[signal].needs == "views":
        return TTA_EXTRA_PASSES, 1000 * (record(run, NO_REFEREE).tta_seconds_per_frame or np.nan)
    # Nothing is known of how a column of the user's own was computed.
    return (0, 0.0) if SIGNALS[signal].function else (np.nan, np.nan)


def some(rows: pd.DataFrame, otherwise: str) -> pd.DataFrame:
    if rows.empty:
        raise LeftOutError(otherwise)
    return rows
