import random

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from rbqe.core.errors import InputError
from rbqe.study import metrics as metrics_module
from rbqe.study.metrics import metrics_table
from tests.study.builders import one, scores_frame, synthetic_rows

ROWS = synthetic_rows()
YOLO = pd.DataFrame(ROWS).query("referee == 'yolo'")
HEADLINE = {"referee": "yolo", "signal": "agreement_dice", "subset": "primary_nonempty", "stratum": "all"}


def metrics_of(rows, **options):
    return metrics_table(scores_frame(rows), [0.5], resamples=50, **options)


@pytest.fixture(scope="module")
def metrics():
    return metrics_of(ROWS)


@pytest.mark.parametrize(
    ("subset", "stratum", "query"),
    [
        ("all", "all", "true_dice >= 0"),
        ("benchmark", "all", "not (primary_empty and referee_empty)"),
        ("primary_nonempty", "B", "not primary_empty and dataset == 'B'"),
        ("both_nonempty", "small", "not primary_empty and not referee_empty and truth_area_share < 0.02"),
    ],
)
def test_a_row_is_what_the_references_give_on_its_images(metrics, subset, stratum, query):
    images, row = YOLO.query(query), one(metrics, **HEADLINE | {"subset": subset, "stratum": stratum})
    failed = images["true_dice"] < 0.5
    assert (row["n"], row["failures"], row["groups"]) == (len(images), failed.sum(), images["group"].nunique())
    assert row["roc_auc"] == pytest.approx(roc_auc_score(failed, -images["agreement_dice"]))
    assert row["tp"] + row["fp"] == (images["agreement_dice"] <= row["cutoff"]).sum()
    assert row["shared_failures"] == pytest.approx((images["referee_dice"][failed] < 0.5).mean())


def test_a_distance_keeps_its_direction_and_its_own_units(metrics):
    row = one(metrics, **HEADLINE | {"signal": "centroid_distance", "subset": "all"})
    assert row["roc_auc"] == pytest.approx(roc_auc_score(YOLO["true_dice"] < 0.5, YOLO["centroid_distance"]))
    assert row["spearman"] == pytest.approx(spearmanr(YOLO["centroid_distance"], YOLO["true_dice"]).statistic)
    assert row["tp"] + row["fp"] == (YOLO["centroid_distance"] >= row["cutoff"]).sum()


def test_the_models_own_dice_counts_their_empty_masks_too(metrics):
    row = one(metrics, **HEADLINE)
    assert (row["primary_dice"], row["referee_dice"]) == pytest.approx(
        YOLO[["true_dice", "referee_dice"]].mean().tolist()
    )


def test_a_baseline_stands_once_with_no_referee(metrics):
    rows = metrics.query("signal == 'soft_dice_confidence' and stratum == 'all'")
    assert rows["referee"].tolist() == [""] * 3
    assert set(rows["subset"]) == {"all", "benchmark", "primary_nonempty"}


def test_nothing_depends_on_row_order_or_on_the_other_referees(metrics):
    pd.testing.assert_frame_equal(metrics_of(random.Random(0).sample(ROWS, len(ROWS))), metrics, check_exact=True)
    assert one(metrics_of([row for row in ROWS if row["referee"] == "yolo"]), **HEADLINE) == one(metrics, **HEADLINE)


def test_a_dice_at_the_threshold_is_no_failure_and_one_class_gives_the_reason():
    row = one(metrics_of([row | {"true_dice": 0.5} for row in ROWS]), **HEADLINE)
    assert (row["failures"], row["note"]) == (0, "no failures")
    assert np.isnan([row["roc_auc"], row["ci_low"], row["cutoff"]]).all()


@pytest.mark.parametrize(("groups", "note"), [(0, "no groups"), (9, "too few groups with a failure (9)")])
def test_without_enough_groups_only_the_interval_over_images_is_given(groups, note):
    row = one(metrics_of(synthetic_rows(groups=groups)), **HEADLINE)
    assert row["note"] == note
    assert row["ci_low"] < row["roc_auc"] < row["ci_high"]
    assert np.isnan([row["group_ci_low"], row["held_out_f1"]]).all()


def test_frames_without_a_polyp_or_a_score_stay_out(metrics):
    blank = ROWS[1] | {"image": "blank", "true_dice": 1.0, "truth_empty": True, "agreement_dice": 0.0}
    error = {"dataset": "A", "image": "broken", "primary": "main", "seed": 1, "referee": "yolo", "reason": "error"}
    assert one(metrics_of([*ROWS, blank, error]), **HEADLINE) == one(metrics, **HEADLINE)


def test_the_benchmark_subset_needs_its_referee_or_a_column_that_records_it():
    alone = [row for row in ROWS if row["referee"] == "yolo"]
    assert "benchmark" not in set(metrics_of(alone)["subset"])
    recorded = [row | {"in_benchmark": row["image"] != "0009"} for row in alone]
    assert one(metrics_of(recorded), **HEADLINE | {"subset": "benchmark"})["n"] == 119


def test_repeated_frames_count_once_in_the_distinct_stratum(metrics):
    copies = [row | {"dataset": "C"} for row in ROWS[:40]]
    assert one(metrics_of([*ROWS, *copies]), **HEADLINE | {"stratum": "distinct"})["roc_auc"] == pytest.approx(
        one(metrics, **HEADLINE)["roc_auc"]
    )


def test_past_the_limit_only_the_main_signals_groups_are_resampled_and_the_note_says_so(monkeypatch, metrics):
    monkeypatch.setattr(metrics_module, "BOOTSTRAP_LIMIT", 100)
    table = metrics_of(ROWS)
    row = one(table, **HEADLINE | {"signal": "centroid_distance"})
    headline = one(table, **HEADLINE)
    assert row["note"] == "intervals from DeLong's variance"
    assert headline["note"] == "image interval from DeLong's variance"
    assert headline["group_ci_low"] == one(metrics, **HEADLINE)["group_ci_low"]
    assert row["group_ci_low"] < row["roc_auc"] < row["group_ci_high"]


def test_a_threshold_outside_the_range_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        metrics_table(scores_frame(ROWS), [50])
