"""The tables that count and average the images themselves."""

import numpy as np

from rbqe.scores.rows import Row
from rbqe.stats.ranking import Flags
from rbqe.study.conclusions import LeftOutError, StudyConclusions, some
from rbqe.study.metrics import known_mean
from rbqe.study.runs import Run, Score
from rbqe.study.subsets import ALL, dataset_stratum
from rbqe.study.tables.review import youden_risk

PERCENTILES = (5, 25, 50, 75, 95)


def primary_quality(conclusions: StudyConclusions) -> list[Row]:
    conclusions.require_truth()
    run = conclusions.run
    parts = {dataset_stratum(name): own & run.judged for name, own in run.datasets.items() if any(run.datasets)}
    columns = ("true_dice", "true_iou", "true_precision", "true_recall")
    measures = {column: run.cases[column].to_numpy() for column in columns if column in run.cases}
    return [
        {"dataset": name, "n": int(part.sum()), "threshold": conclusions.threshold}
        | {"failures": int((run.true_dice[part] < conclusions.threshold).sum())}
        | ({} if run.primary_empty is None else {"primary_empty": int(run.primary_empty[part].sum())})
        | {column: known_mean(values[part]) for column, values in measures.items()}
        for name, part in (parts | {ALL: run.judged}).items()
        if part.any()
    ]


def emptiness(conclusions: StudyConclusions) -> list[Row]:
    """The failure rate by which mask is empty. It needs a subset that holds empty masks."""
    conclusions.require_truth()
    run, rows = conclusions.run, []
    subset = ALL if conclusions.headline_subset == ALL else conclusions.paper_subset
    failed = run.true_dice < conclusions.threshold
    for score in conclusions.referee_scores:
        primary, referee = _empties(run, score)
        chosen = conclusions.subsets.images(subset, score, conclusions.stratum)
        assert chosen is not None
        kinds = {"both": primary & referee, "primary only": primary & ~referee, "referee only": ~primary & referee}
        for name, kind in (kinds | {"neither": ~primary & ~referee}).items():
            n, failures = (int(np.count_nonzero(flags & chosen)) for flags in (kind, kind & failed))
            counts = {"n": n, "failures": failures, "failure_rate": failures / (n or np.nan)}
            rows.append({"referee": score.referee, "subset": subset, "empty": name} | counts)
    return some(rows, "the table has no referee")


def polyp_free(conclusions: StudyConclusions) -> list[Row]:
    """The false alarms and the reviews on the frames whose truth is empty."""
    run, rows = conclusions.run, []
    if not run.truth_empty.any():
        raise LeftOutError("no frame has an empty truth")
    for score in conclusions.referee_scores:
        chosen, cutoff = run.truth_empty & run.has(score), youden_risk(conclusions, score)
        primary, referee = (empty[chosen] for empty in _empties(run, score))
        flagged = np.nan if np.isnan(cutoff) else run.risk(score)[chosen] >= cutoff
        reviewed = np.where(primary | referee, primary != referee, flagged)
        rates = {"primary_false_alarm_rate": ~primary, "referee_false_alarm_rate": ~referee, "review_rate": reviewed}
        if chosen.any():
            rows.append(
                {"referee": score.referee, "n": len(primary)}
                | {name: values.mean() for name, values in (rates | {"nothing_found_rate": primary & referee}).items()}
            )
    return some(rows, "no referee has scored the frames with an empty truth")


def distribution(conclusions: StudyConclusions) -> list[Row]:
    """Over every frame, with or without truth, unless a subset was chosen."""
    run, rows = conclusions.run, []
    subset = conclusions.headline_subset if conclusions.subset and conclusions.has_truth else None
    for score in conclusions.contenders:
        chosen = conclusions.subsets.images(subset, score, conclusions.stratum) if subset else run.has(score)
        if chosen is None:
            continue
        values = run.scores[score][chosen & ~run.nothing_found(score)]
        percentiles = np.percentile(values if len(values) else [np.nan], PERCENTILES).tolist()
        rows.append(
            score._asdict()
            | ({"subset": subset} if subset else {})
            | {"n": len(values), "nothing_found": int(chosen.sum()) - len(values), "mean": known_mean(values)}
            | {f"p{percent}": value for percent, value in zip(PERCENTILES, percentiles, strict=True)}
        )
    return some(rows, "no frame has a value of this signal")


def _empties(run: Run, score: Score) -> tuple[Flags, Flags]:
    referee_empty = run.referees[score.referee].empty
    if run.primary_empty is None or referee_empty is None:
        raise LeftOutError("the table lacks the primary_empty or the referee_empty column")
    return run.primary_empty, referee_empty
