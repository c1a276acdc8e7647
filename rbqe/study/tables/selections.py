"""The tables that are a choice of rows from the metrics or from the paired tests."""

import numpy as np

from rbqe.scores.rows import Row
from rbqe.study.comparisons import paired_tests
from rbqe.study.conclusions import LeftOutError, StudyConclusions, best_first, some
from rbqe.study.subsets import DISTINCT, SIZES


def referees(conclusions: StudyConclusions) -> list[Row]:
    scores = [*conclusions.referee_scores, *conclusions.main_scores] if conclusions.run.referees else conclusions.rivals
    rows = sorted(best_first(conclusions.select(scores)), key=lambda row: row["coupled"])
    return some(rows, "no frame has a value of this signal")


def subsets(conclusions: StudyConclusions) -> list[Row]:
    others = [name for name in conclusions.subset_names if name != conclusions.headline_subset]
    return some(conclusions.select(conclusions.main_scores, others), "there is no other subset")


def tests(conclusions: StudyConclusions) -> list[Row]:
    conclusions.require_truth()
    rows = conclusions.comparisons(conclusions.shown_subsets, [conclusions.threshold])
    return some(rows, "there are no two uncoupled scores to compare")


def signal_tests(conclusions: StudyConclusions) -> list[Row]:
    """The chosen signal against each other signal of the best referee, or a baseline against the other baselines."""
    conclusions.require_truth()
    lead = conclusions.lead
    pairs = [(lead, other) for other in conclusions.run.scores if other.referee == lead.referee and other != lead]
    rows = paired_tests(conclusions.metrics, pairs, conclusions.shown_subsets, [conclusions.threshold])
    return some(rows, "there is no other signal of this kind")


def descriptors(conclusions: StudyConclusions) -> list[Row]:
    scores = {score for score in conclusions.run.scores if score.referee}
    return some(conclusions.select(scores, conclusions.shown_subsets), "the table has no referee")


def best_descriptor(conclusions: StudyConclusions) -> list[Row]:
    rows = [row for row in conclusions.table(descriptors) if not np.isnan(row["roc_auc"])]
    if len({row["signal"] for row in rows}) < 2:
        raise LeftOutError("there is no other signal of this kind")
    alike: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        alike.setdefault((row["subset"], row["referee"]), []).append(row)
    return [best_first(own)[0] | {"chosen": "afterwards, on these images"} for own in alike.values()]


def youden(conclusions: StudyConclusions) -> list[Row]:
    rows = conclusions.select(conclusions.contenders, conclusions.shown_subsets)
    return some([row for row in rows if not np.isnan(row["cutoff"])], "there are too few failures or successes")


def thresholds(conclusions: StudyConclusions) -> list[Row]:
    rows = conclusions.select(conclusions.contenders, conclusions.shown_subsets, thresholds=conclusions.thresholds)
    if len(conclusions.thresholds) < 2:
        raise LeftOutError("only one threshold was asked for")
    return some(rows, "no frame has a value of this signal")


def baselines(conclusions: StudyConclusions) -> list[Row]:
    conclusions.require_truth()
    if not conclusions.run.baselines:
        raise LeftOutError("the table has no baseline column, such as soft_dice_confidence")
    return conclusions.select([*conclusions.referee_scores, *conclusions.run.baselines], conclusions.shown_subsets)


def datasets(conclusions: StudyConclusions) -> list[Row]:
    names = conclusions.subsets.dataset_strata
    return some(conclusions.select(conclusions.contenders, strata=names), "there is only one data set")


def sizes(conclusions: StudyConclusions) -> list[Row]:
    names = [name for name in conclusions.subsets.part_strata if name in SIZES]
    return some(conclusions.select(conclusions.contenders, strata=names), "the table has no truth_area_share column")


def distinct(conclusions: StudyConclusions) -> list[Row]:
    names = [name for name in conclusions.subsets.part_strata if name == DISTINCT]
    rows = conclusions.select(conclusions.contenders, conclusions.shown_subsets, names)
    return some(rows, "no frame is known to repeat another")
