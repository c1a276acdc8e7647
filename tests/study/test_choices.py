"""The subset, the data set and the signal that a study is about, and tables of other shapes than the paper's."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rbqe.core.errors import InputError
from rbqe.report.answer import answer
from rbqe.report.tables.grid import grid
from rbqe.study.tables import many_referees
from tests.study.builders import one, study_of, synthetic_rows, without

ROWS = synthetic_rows()


def words(study):
    return " ".join(statement.text for statement in answer(study.conclusions[0]))


def test_every_table_follows_the_subset_and_the_data_set():
    study = study_of(ROWS, subset="all", dataset="B")
    images = pd.DataFrame(ROWS).query("referee == 'yolo' and dataset == 'B'")
    expected = roc_auc_score(images["true_dice"] < 0.5, -images["agreement_dice"])
    for name in ("referees", "youden", "cost", "baselines"):
        assert one(study.tables[name], referee="yolo")["roc_auc"] == pytest.approx(expected)
    for name, rows in study.tables.items():
        assert set(rows["dataset"]) <= {"B", "all"}, name
        assert "subset" not in rows or (set(rows["subset"]) == {"all"}) != (name == "subsets"), name
    assert "on the 60 frames that hold an object" in words(study)


@pytest.mark.parametrize(
    ("choices", "dropped", "cause"),
    [
        ({"subset": "hard"}, [], "no subset 'hard'. Choose from: findings, primary_nonempty, all"),
        ({"subset": "benchmark"}, ["referee_empty"], "because the table has no referee_empty column"),
        ({"subset": "all"}, ["true_dice"], "Leave out --subset"),
        ({"subset": "both_nonempty", "signal": "tta_disagreement"}, [], "depends on a referee"),
        ({"dataset": "C"}, [], "no data set 'C'. Choose from: A, B"),
        ({"signal": "area_ratio"}, [], "Choose from: agreement_dice, centroid_distance"),
    ],
)
def test_a_choice_that_the_scores_lack_is_refused(choices, dropped, cause):
    with pytest.raises(InputError, match=cause):
        study_of(without(ROWS, *dropped), **choices)


def test_another_signal_leads_and_is_tested_against_agreement_dice():
    study = study_of(synthetic_rows(400, referees={"segformer": 0.2}), signal="centroid_distance")
    assert set(study.comparisons["first_signal"]) == {"centroid_distance"}
    test = one(study.tables["signal_tests"], subset="primary_nonempty")
    assert (test["first"], test["second"], test["second_signal"]) == ("segformer", "segformer", "agreement_dice")
    assert "Agreement Dice beats Centroid distance" in words(study)


def test_a_baseline_can_lead_and_is_tested_against_the_referees():
    study = study_of(ROWS, signal="tta_disagreement")
    assert words(study).startswith("TTA disagreement has an AUC of")
    assert "segformer beats TTA disagreement" in words(study)
    assert set(study.tables["worst_first"]["signal"]) == {"tta_disagreement"}


def test_a_table_with_no_referee_is_a_study_of_its_baselines():
    rows = [row | {"referee": ""} for row in synthetic_rows(referees={"r": 0.1})]
    study = study_of(without(rows, "agreement_dice", "centroid_distance", "referee_empty", "referee_dice"))
    assert words(study).startswith("Soft Dice Confidence has an AUC of")
    assert set(study.metrics["subset"]) == {"primary_nonempty", "all"}
    assert {"referees", "baselines", "signal_tests", "workload", "youden", "worst_first"} <= set(study.tables)
    assert study.notices == []


def test_a_study_of_volumes_never_speaks_of_frames():
    study = study_of(synthetic_rows(groups=0), volumes=True)
    grids = [grid(name, study.rows(name), study.conclusions[0]) for name in study.tables]
    texts = [text for own in grids for text in (own.title, own.caption, *own.headings)]
    said = " ".join([words(study), *study.notices, *texts]).lower()
    assert "on the 108 volumes" in said
    assert not any(word in said for word in ("frame", "video", "polyp", "lesion"))


def test_of_many_referees_all_are_ranked_and_only_the_best_are_studied_in_full(monkeypatch):
    rows = without(synthetic_rows(referees={"e": 0.05, "d": 0.2, "c": 0.4, "b": 0.8, "a": 3.0}), "centroid_distance")
    full = study_of(rows)
    monkeypatch.setattr(many_referees, "MOST_IN_FULL", 2)
    study = study_of(rows)
    assert set(study.metrics["referee"]) == {"e", "d", "panel", ""}
    assert one(study.tables["referees"], referee="panel") == pytest.approx(
        one(full.tables["referees"], referee="panel"), nan_ok=True
    )
    ranking = study.tables["all_referees"]
    assert ranking["roc_auc"].tolist() == full.tables["referees"].query("referee != 'panel'")["roc_auc"].tolist()
    assert all("e" in pair for pair in zip(study.comparisons["first"], study.comparisons["second"], strict=True))
    for name in "abcd":
        exact, row = (
            one(full.tables["tests"], first=name, second="e", subset="primary_nonempty"),
            one(ranking, referee=name),
        )
        assert row["p_clustered"] == pytest.approx(exact["p_clustered"])
        assert exact["p_holm"] * (1 - 1e-9) <= row["p_holm"] == pytest.approx(min(1, 21 * row["p_clustered"]))
    monkeypatch.setattr(many_referees, "MOST_REFEREES", 4)
    with pytest.raises(InputError, match="name 5 referees, and a study takes at most 4"):
        study_of(rows)
