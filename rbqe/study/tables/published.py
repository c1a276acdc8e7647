"""Our figures beside those that Gupta and Singla publish, at the failure threshold 0.5 unless one is named."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.study.conclusions import LeftOutError, StudyConclusions
from rbqe.study.evidence import too_few
from rbqe.study.runs import NO_REFEREE, Score
from rbqe.study.subsets import ALL, BENCHMARK, BOTH_NONEMPTY, PRIMARY_NONEMPTY
from rbqe.study.tables import review, tallies

PAPER_PRIMARY = "yolo_primary"
PRIMARY_DICE = {"CVC-ClinicDB": 0.766, "CVC-ColonDB": 0.675, "ETIS-LaribPolypDB": 0.609, "CVC-300": 0.828, ALL: 0.717}
YOLO_RETAINED_DICE = {1.0: 0.731, 0.8: 0.861, 0.5: 0.911, 0.1: 0.945}
YOLO_FAILURE_RATE = {"both": 1.0, "primary only": 1.0, "referee only": 0.169, "neither": 0.0482}


class Published(NamedTuple):
    value: float
    referee: str
    signal: str = DEFAULT_SIGNAL
    subset: str = BENCHMARK
    threshold: float = 0.5
    column: str = "roc_auc"


METRICS = (
    Published(0.876, "segformer", subset=PRIMARY_NONEMPTY),
    Published(0.783, "yolo", subset=BOTH_NONEMPTY),
    Published(0.960, "segformer"),
    Published(0.938, "unetpp"),
    Published(0.923, "yolo"),
    Published(0.863, "medsam"),
    Published(0.926, "segformer", column="accuracy"),
    Published(0.762, "segformer", column="precision"),
    Published(0.894, "segformer", column="recall"),
    Published(0.734, "segformer", column="spearman"),
    Published(0.951, "segformer", "centroid_distance"),
    Published(0.949, "segformer", "boundary_agreement"),
    Published(0.940, "yolo", threshold=0.3),
    Published(0.937, "yolo", threshold=0.4),
    Published(0.917, "yolo", threshold=0.6),
    Published(0.911, "yolo", threshold=0.7),
    Published(0.927, NO_REFEREE, "circularity"),
    Published(0.709, NO_REFEREE, "circularity", PRIMARY_NONEMPTY),
    Published(0.905, NO_REFEREE, "tta_empty_count"),
    Published(0.621, NO_REFEREE, "tta_empty_count", PRIMARY_NONEMPTY),
)
_MEASURES = {"roc_auc": "AUC", "spearman": "Spearman's ρ"}
Line = tuple[str, str, str, int, float, float]


def published(conclusions: StudyConclusions) -> list[Row]:
    conclusions.require_truth()
    run = conclusions.run
    if conclusions.provenance.synthetic or not run.datasets.keys() & PRIMARY_DICE.keys():
        raise LeftOutError("these are not the paper's data sets")
    if conclusions.dataset is not None:
        raise LeftOutError("the paper's figures are over all of its data sets")
    if run.primary not in ("", PAPER_PRIMARY):
        raise LeftOutError(f"the paper's primary is {PAPER_PRIMARY}")
    lines = [*_primary_lines(conclusions), *_metric_lines(conclusions), *_yolo_lines(conclusions)]
    return [
        {"figure": figure, "referee": referee, "subset": subset, "n": n, "ours": ours, "paper": paper}
        | {"difference": ours - paper}
        for figure, referee, subset, n, ours, paper in lines
    ]


def _primary_lines(conclusions: StudyConclusions) -> Iterator[Line]:
    for row in tallies.primary_quality(conclusions):
        if (name := row["dataset"]) in PRIMARY_DICE:
            yield f"Primary's Dice, {name}", NO_REFEREE, ALL, row["n"], row["true_dice"], PRIMARY_DICE[name]


def _metric_lines(conclusions: StudyConclusions) -> Iterator[Line]:
    for value, referee, signal, subset, threshold, column in METRICS:
        figure = f"{_MEASURES.get(column, column.capitalize())} of {SIGNALS[signal].title}"
        figure += "" if threshold == 0.5 else f", threshold {threshold}"
        if subset in conclusions.subset_names and threshold in conclusions.thresholds:
            for row in conclusions.select([Score(referee, signal)], [subset], [ALL], [threshold]):
                yield figure, referee, subset, row["n"], np.nan if too_few(row) else row[column], value


def _yolo_lines(conclusions: StudyConclusions) -> Iterator[Line]:
    if Score("yolo", DEFAULT_SIGNAL) not in conclusions.referee_scores or BENCHMARK not in conclusions.shown_subsets:
        return
    for row in [*review.risk_coverage(conclusions), *tallies.emptiness(conclusions)]:
        if (row["referee"], row["subset"]) != ("yolo", BENCHMARK):
            continue
        if (coverage := row.get("coverage")) in YOLO_RETAINED_DICE:
            figure = f"Mean Dice at coverage {coverage}"
            yield figure, "yolo", BENCHMARK, row["n"], row["mean_dice"], YOLO_RETAINED_DICE[coverage]
        elif "empty" in row and conclusions.threshold == 0.5:
            figure = f"Failure rate, {row['empty']} empty"
            yield figure, "yolo", BENCHMARK, row["n"], row["failure_rate"], YOLO_FAILURE_RATE[row["empty"]]
