"""The tables that count and average the images themselves."""

import numpy as np
import pandas as pd

from rbqe.signals.catalog import SIGNALS
from rbqe.stats.ranking import Flags
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.metrics import known_mean
from rbqe.study.runs import Run, Score
from rbqe.study.subsets import ALL, dataset_stratum
from rbqe.study.tables.selections import some

PERCENTILES = (5, 25, 50, 75, 95)


def primary_quality(findings: StudyConclusions) -> pd.DataFrame:
    findings.require_truth()
    cases = findings.run.cases[findings.run.judged]
    parts = [(dataset_stratum(name), part) for name, part in cases.groupby("dataset")]
    means = [column for column in ("true_dice", "true_iou", "true_precision", "true_recall") if column in cases]
    return pd.DataFrame(
        {"dataset": name, "n": len(part), "threshold": findings.threshold}
        | {"failures": int((part["true_dice"] < findings.threshold).sum())}
        | ({"primary_empty": int(part["primary_empty"].sum())} if "primary_empty" in part else {})
        | part[means].mean().to_dict()
        for name, part in [*(parts if cases["dataset"].any() else []), (ALL, cases)]
    )


def emptiness(findings: StudyConclusions) -> pd.DataFrame:
    """The failure rate by which mask is empty. It needs a subset that holds empty masks."""
    findings.require_truth()
    run, rows = findings.run, []
    subset = ALL if findings.subsets.headline == ALL else findings.paper_subset
    for score in findings.referee_scores:
        primary, referee = _empties(run, score)
        chosen = findings.images(score, subset)
        assert chosen is not None, "only a baseline can lack a subset"
        kinds = {"both": primary & referee, "primary only": primary & ~referee, "referee only": ~primary & referee}
        for name, kind in (kinds | {"neither": ~primary & ~referee}).items():
            failed = run.true_dice[kind & chosen] < findings.threshold
            counts = {"n": len(failed), "failures": int(failed.sum()), "failure_rate": known_mean(failed)}
            rows.append({"referee": score.referee, "subset": subset, "empty": name} | counts)
    return some(pd.DataFrame(rows), "the table has no referee")


def polyp_free(findings: StudyConclusions) -> pd.DataFrame:
    """The false alarms and the reviews on the frames whose truth is empty."""
    run, rows = findings.run, []
    if not run.truth_empty.any():
        raise LeftOutError("no frame has an empty truth")
    cutoffs = findings.of_scores(findings.referee_scores).set_index("referee")["cutoff"] if run.judged.any() else {}
    for score in findings.referee_scores:
        chosen = run.truth_empty & run.has(score)
        primary, referee = (empty[chosen] for empty in _empties(run, score))
        cutoff = -SIGNALS[score.signal].gate_score(cutoffs.get(score.referee, np.nan))
        flagged = np.nan if np.isnan(cutoff) else run.risk(score)[chosen] >= cutoff
        reviewed = np.where(primary | referee, primary != referee, flagged)
        rates = {"primary_false_alarm_rate": ~primary, "referee_false_alarm_rate": ~referee, "review_rate": reviewed}
        if chosen.any():
            rows.append(
                {"referee": score.referee, "n": len(primary)}
                | {name: values.mean() for name, values in (rates | {"nothing_found_rate": primary & referee}).items()}
            )
    return some(pd.DataFrame(rows), "no referee has scored the frames with an empty truth")


def distribution(findings: StudyConclusions) -> pd.DataFrame:
    """Over every frame, with or without truth, unless a subset was chosen."""
    run, rows = findings.run, []
    subset = {"subset": findings.subsets.headline} if findings.subset and run.judged.any() else {}
    for score in findings.contenders:
        if (chosen := findings.images(score) if subset else run.has(score)) is None:
            continue
        values = pd.Series(run.scores[score][chosen & ~run.nothing_found(score)])
        quantiles = {f"p{percent}": values.quantile(percent / 100) for percent in PERCENTILES}
        counts = {"n": len(values), "nothing_found": int(chosen.sum()) - len(values)}
        rows.append(score._asdict() | subset | counts | {"mean": values.mean()} | quantiles)
    return some(pd.DataFrame(rows), "no frame has a value of this signal")


def _empties(run: Run, score: Score) -> tuple[Flags, Flags]:
    referee_empty = run.referees[score.referee].empty
    if run.primary_empty is None or referee_empty is None:
        raise LeftOutError("the table lacks the primary_empty or the referee_empty column")
    return run.primary_empty, referee_empty
