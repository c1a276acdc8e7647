import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rbqe.report.answer import answer
from rbqe.stats.delong import holm
from tests.study.builders import label_map_rows, model, one, study_of, synthetic_rows, without

SUBSET = {"subset": "primary_nonempty"}
MODELS = [
    model("main", "primary", family="yolo").model_copy(update={"tta_seconds_per_frame": 0.16}),
    model("yolo", seconds=0.02, family="yolo"),
    model("segformer", seconds=0.05, family="segformer"),
    model("medsam", stand_in=True, origin="a tiny SAM"),
]
ROWS = [
    row
    for row in synthetic_rows(referees={"segformer": 0.1, "yolo": 0.4, "medsam": 0.01})
    if row["referee"] != "medsam" or int(row["image"]) < 40
]


@pytest.fixture(scope="module")
def study():
    return study_of(ROWS, models=MODELS)


def words(study):
    return " ".join(statement.text for statement in answer(study.conclusions[0]))


def test_each_referee_has_its_category_and_a_stand_in_is_named(study):
    assert dict(study.tables["referees"][["referee", "category"]].to_numpy()) == {
        **{"segformer": "other architecture", "yolo": "same-architecture control"},
        **{"medsam": "coupled", "panel": "panel"},
    }
    assert set(study.metrics.query("stand_in")["weights"]) == {"a tiny SAM"}
    assert any("medsam is a stand-in" in notice for notice in study.notices)


def test_a_coupled_sample_is_neither_tested_nor_ranked_nor_on_the_panel(study):
    assert "medsam" not in {*study.comparisons["first"], *study.comparisons["second"]}
    assert one(study.tables["referees"], referee="panel")["weights"] == "mean of segformer, yolo"
    assert dict(study.tables["referees"][["referee", "n"]].to_numpy())["yolo"] == 108
    assert words(study).startswith("segformer has the highest AUC")
    assert "medsam covers 40 of the 120 frames." in study.notices


def test_holms_family_is_one_subset_and_threshold(study):
    for _, family in study.comparisons.groupby(["subset", "threshold"]):
        assert family["p_holm"].tolist() == pytest.approx(holm(family["p_clustered"]))
    ungrouped = study_of(without(ROWS, "group"))
    assert set(ungrouped.comparisons["holm_of"]) == {"p_delong"}
    assert "if the frames are independent" in words(ungrouped)


def test_only_a_significant_lead_is_said_to_beat():
    clear = study_of(synthetic_rows(referees={"good": 0.05, "poor": 2.0}))
    assert "Soft Dice Confidence, which needs no referee, beats poor." in words(clear)
    close = study_of(synthetic_rows(referees={"one": 0.2, "other": 0.2}, confidence_noise=0.2))
    tests = close.tables["tests"].query("subset == 'primary_nonempty' and first != 'panel' and second != 'panel'")
    assert (tests["p_holm"] > 0.05).all() and (tests["auc_difference"] < 0).any()
    assert "beats" not in words(close)


def test_the_frames_to_review_are_the_fewest_that_hold_that_share_of_the_failures(study):
    images = pd.DataFrame(ROWS).query("referee == 'segformer' and not primary_empty")
    scores, failed = images["agreement_dice"], images["true_dice"] < 0.5
    for row in study.rows("workload", referee="segformer", **SUBSET):
        enough = [cutoff for cutoff in scores if (failed & (scores <= cutoff)).sum() >= row["catch"] * failed.sum()]
        assert row["reviewed"] == (scores <= min(enough)).sum()
    assert len(study.rows("workload", referee="segformer", **SUBSET)) == 5


@pytest.mark.parametrize(("signal", "trusted_first"), [("agreement_dice", -1), ("centroid_distance", 1)])
def test_worst_first_begins_with_the_failures_that_the_signal_missed(signal, trusted_first):
    study = study_of(all_rows := synthetic_rows(referees={"segformer": 0.3}), signal=signal, subset="all")
    rows, cutoff = study.tables["worst_first"], one(study.tables["youden"], referee="segformer")
    assert (len(rows), rows["missed"].sum()) == (cutoff["failures"], cutoff["fn"])
    assert cutoff["fn"] > 0
    assert rows["missed"].is_monotonic_decreasing and (rows["true_dice"] < 0.5).all()
    assert (trusted_first * rows["score"]).is_monotonic_increasing
    scores = trusted_first * pd.DataFrame(all_rows)[signal]
    assert rows["review_share"][0] == pytest.approx((scores >= trusted_first * rows["score"][0]).mean())


def test_cost_counts_passes_and_measured_time(study):
    cost = study.tables["cost"].set_index(["referee", "signal"])[["extra_passes", "extra_ms"]]
    assert cost.loc[("panel", "agreement_dice")].tolist() == pytest.approx([2, 70])
    assert cost.loc[("", "tta_disagreement")].tolist() == pytest.approx([8, 160])
    assert cost.loc[("", "soft_dice_confidence")].tolist() == [0, 0]


def test_review_catches_the_failures_among_the_least_agreeing(study):
    images = pd.DataFrame(ROWS).query("referee == 'segformer' and not primary_empty").sort_values("agreement_dice")
    row = one(study.tables["risk_coverage"], referee="segformer", coverage=0.8, **SUBSET)
    reviewed, kept = images["true_dice"][:22], images["true_dice"][22:]
    assert (row["n"], row["mean_dice"]) == pytest.approx((86, kept.mean()))
    assert row["failures_caught"] == pytest.approx((reviewed < 0.5).sum() / (images["true_dice"] < 0.5).sum())


def test_referees_with_different_images_are_ranked_on_those_they_share():
    rows = [row for row in synthetic_rows() if row["referee"] != "yolo" or int(row["image"]) < 80]
    study = study_of(rows)
    assert set(study.tables["referees"]["n"]) == {72}
    assert one(study.comparisons, first="segformer", second="yolo", **SUBSET)["n"] == 72
    assert any("ranked on the 80 frames that they share" in notice for notice in study.notices)


def test_seeds_give_a_mean_and_a_deviation_and_primaries_stay_apart():
    rows = [
        *synthetic_rows(seed=1),
        *synthetic_rows(seed=2),
        *synthetic_rows(referees={"main": 0.1}, primary="segformer"),
    ]
    study = study_of(rows)
    aucs = study.tables["referees"].query("referee == 'yolo'")["roc_auc"]
    row = one(study.tables["seeds"], referee="yolo", **SUBSET)
    assert (row["seeds"], row["roc_auc_mean"], row["roc_auc_sd"]) == pytest.approx((2, aucs.mean(), aucs.std(ddof=1)))
    assert set(study.tables["seeds"]["primary"]) == {"main"}
    assert "segformer: The benchmark subset is left out: its referee, segformer, is the primary." in study.notices


def test_frames_with_nothing_to_find_are_reported_apart():
    frames = [(True, True, 0.0), (False, True, 0.0), (False, False, 0.05), (False, False, 0.99)]
    free = [
        ROWS[0]
        | {"image": f"free{index}", "truth_empty": True, "true_dice": float(primary), "agreement_dice": agreement}
        | {"primary_empty": primary, "referee_empty": referee}
        for index, (primary, referee, agreement) in enumerate(frames)
    ]
    row = one(study_of([*ROWS, *free]).tables["polyp_free"], referee="segformer")
    rates = ("primary_false_alarm", "referee_false_alarm", "review", "nothing_found")
    assert [row[f"{name}_rate"] for name in rates] == [0.75, 0.5, 0.5, 0.25]


def test_without_truth_the_worst_frames_come_first_and_blank_ones_are_not_among_them():
    study = study_of(without(synthetic_rows(), "true_dice", "truth_empty"))
    assert set(study.tables) == {"distribution", "worst_first"}
    assert not study.rows("referees")
    assert len(study.tables["worst_first"]) == 114
    assert study.tables["worst_first"]["score"].is_monotonic_increasing


def test_with_too_few_failures_the_answer_says_so():
    assert "too few failures (" in words(study_of(synthetic_rows(10)))


def test_classes_are_studied_each_and_by_the_worst():
    rows, tumour = label_map_rows()
    classes = study_of(rows).tables["classes"]
    for name, own in (("tumour", tumour), ("worst class", rows)):
        images = pd.DataFrame(own).query("referee == 'yolo' and not primary_empty")
        expected = roc_auc_score(images["true_dice"] < 0.5, -images["agreement_dice"])
        assert one(classes, referee="yolo", **{"class": name})["roc_auc"] == pytest.approx(expected)
    alone = one(study_of(rows, class_name="tumour").tables["referees"], referee="yolo")
    assert np.isclose(alone["roc_auc"], one(classes, referee="yolo", **{"class": "tumour"})["roc_auc"])


def test_the_answer_counts_every_finding_as_a_gate_would_false_alarms_included():
    rows = synthetic_rows(200, referees={"segformer": 0.2})
    for row in rows[160:]:
        row |= {"truth_empty": True, "true_dice": float(row["primary_empty"])}
    findings = pd.DataFrame([row for row in rows if not row["primary_empty"]])
    failed, score = findings["true_dice"] < 0.5, findings["agreement_dice"]
    cutoff = np.sort(score[failed])[int(np.ceil(0.9 * failed.sum())) - 1]

    said = " ".join(text for _, text in answer(study_of(rows).conclusions[0]))
    assert f"{roc_auc_score(failed, -score):.3f} on the 180 frames where the primary found something" in said
    assert f"{failed.sum()} are failures" in said and "include 36 false alarms" in said
    assert f"review the {(score <= cutoff).sum()} of these 180 frames" in said

    said = " ".join(text for _, text in answer(study_of(rows, subset="primary_nonempty").conclusions[0]))
    assert "144 frames with an object where" in said and "leave out 36 false alarms" in said
