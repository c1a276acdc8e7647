"""The table of methods by data sets, and the tests between any two methods."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rbqe.report.tables.grid import grid
from rbqe.report.terminal import print_summary
from rbqe.stats.delong import holm
from rbqe.study.tables import methods
from tests.study.builders import model, one, study_of, synthetic_rows

MEMBERS = ["fold_1", "fold_2"]


def benchmark_rows(seeds=(1, 2, 3)):
    """An ensemble of three, and a quick referee that was scored by itself."""
    rows = []
    for seed in seeds:
        for row in synthetic_rows(seed=seed, referees={"fold_1": 0.3, "fold_2": 0.3, "quick": 0.1}):
            noise = np.random.default_rng([seed, int(row["image"])]).normal(size=4)
            pairwise, learned, entropy, dropout = map(float, 1 / (1 + np.exp(2 - 4 * row["true_dice"] + noise)))
            row |= {"mean_entropy": 1 - entropy, "mc_dropout_pairwise_dice": dropout, "circularity": 0.5}
            of_quick = {"ensemble_pairwise_dice": row["agreement_dice"], "learned_dice": learned}
            rows.append(row | (of_quick if row["referee"] == "quick" else {"ensemble_pairwise_dice": pairwise}))
    return rows


def records():
    primary = model("main", "primary", 0.01, family="fpn").model_copy(
        update={"dropout_seconds_per_frame": 0.1, "signal_seconds": {"mean_entropy": 0.002}}
    )
    quick = model("quick", seconds=0.05, family="dinov2").model_copy(update={"signal_seconds": {"learned_dice": 0.003}})
    return [primary, quick, *(model(name, seconds=0.01, family="fpn") for name in MEMBERS)]


@pytest.fixture(scope="module")
def study():
    return study_of(benchmark_rows(), models=records())


def test_each_method_stands_once_under_its_own_name_with_its_cost_and_the_best_comes_first(study):
    rows = study.rows("methods", stratum="all")
    assert {(row["method"], row["second_model"]): row["extra_ms"] for row in rows} == pytest.approx(
        {
            ("Agreement Dice", "quick"): 50,
            ("Agreement Dice", "fold_1"): 10,
            ("Agreement Dice", "panel"): 70,
            ("Ensemble pairwise Dice", "fold_1 and 1 more"): 20,
            ("Quality regressor", "quick"): 53,
            ("Mean entropy", ""): 2,
            ("MC dropout pairwise Dice", ""): 100,
            ("Soft Dice Confidence", ""): 0,
        }
    )
    assert (np.diff([row["roc_auc_mean"] for row in rows]) < 0).all()


@pytest.mark.parametrize("stratum", ["A", "B", "all"])
@pytest.mark.parametrize(
    ("referee", "signal", "sign"), [("fold_1", "ensemble_pairwise_dice", -1), ("", "mean_entropy", 1)]
)
def test_the_cells_are_the_mean_and_deviation_of_each_seeds_areas(study, stratum, referee, signal, sign):
    table, areas = pd.DataFrame(benchmark_rows()).query("referee == 'fold_1' and not primary_empty"), []
    for _, own in (table if stratum == "all" else table[table.dataset == stratum]).groupby("seed"):
        risks = (1 - own.true_dice.iloc[np.argsort(sign * own[signal].to_numpy())]).expanding().mean().to_numpy()
        aurc = risks.mean() + (risks[0] - risks[-1]) / (2 * len(risks))
        areas.append({"roc_auc": roc_auc_score(own.true_dice < 0.5, sign * own[signal]), "aurc": aurc})
    row = one(study.rows("methods"), referee=referee, signal=signal, stratum=stratum)
    for name, values in pd.DataFrame(areas).items():
        assert (row[f"{name}_mean"], row[f"{name}_sd"]) == pytest.approx((values.mean(), values.std()))


def test_it_is_shown_as_methods_by_data_sets_in_a_block_for_each_measure(study):
    shown = grid("methods", study.rows("methods"), study.conclusions[0])
    assert shown.headings == ("Measure", "Method", "Second model", "Extra ms", "A", "B", "all")
    assert "Over 3 seeds" in shown.facts
    assert [row[0] for row in shown.rows] == ["AUC"] * 8 + ["AURC"] * 8
    best = study.rows("methods", stratum="B")[0]
    assert shown.rows[8][5] == f"{best['aurc_mean']:.3f} ± {best['aurc_sd']:.3f}"


def test_a_cell_says_where_seeds_lack_failures_and_a_row_where_it_covers_other_frames():
    rows = benchmark_rows()
    for row in rows:
        row["true_dice"] = 0.9 if row["dataset"] == "A" and row["seed"] == 3 else row["true_dice"]
        row["mean_entropy"] = row["mean_entropy"] if row["dataset"] == "B" else None
    study = study_of(rows)
    shown = grid("methods", study.rows("methods"), study.conclusions[0])
    cells = pd.DataFrame(shown.rows, columns=shown.headings).query("Measure == 'AUC'")
    assert one(cells, Method="Quality regressor")["A"].endswith(" (2)")
    entropy = one(cells, Method="Mean entropy")
    assert (entropy["A"], entropy["Frames"], one(cells, Method="Quality regressor")["Frames"]) == (
        "too few",
        "48",
        "108",
    )


def test_no_mean_over_ensembles_passes_for_a_pairwise_dice(study):
    assert set(study.metrics.query("signal == 'ensemble_pairwise_dice'").referee) == {*MEMBERS, "quick"}
    assert any("scored by itself: quick." in text for text in study.under(signal="ensemble_pairwise_dice").notices)


def test_every_two_methods_are_tested_as_one_family(study):
    tests, shown = study.rows("method_tests", seed="2"), study.rows("methods", stratum="all")
    pairs = [{(row["first"], row["first_signal"]), (row["second"], row["second_signal"])} for row in tests]
    expected = map(set, combinations(((row["referee"], row["signal"]) for row in shown), 2))
    assert sorted(map(sorted, pairs)) == sorted(map(sorted, expected))
    assert [row["p_holm"] for row in tests] == pytest.approx(holm([row["p_clustered"] for row in tests]))
    assert all(row["auc_difference"] >= 0 for row in tests)


def test_of_too_many_methods_a_named_one_is_still_tested(monkeypatch):
    monkeypatch.setattr(methods, "MOST_TESTED", 3)
    tests = study_of(benchmark_rows([1]), signal="circularity").rows("method_tests")
    assert [row["second_method"] for row in tests][1:] == ["Circularity"] * 2


def test_a_second_signal_that_needs_no_referee_is_in_every_comparison(rbqe_cli, tmp_path):
    rows = [row | {"mine": row["mean_entropy"] ** 2} for row in benchmark_rows([1])]
    named = [f"--signal={name}" for name in ("agreement_dice", "mine:lower", "mc_dropout_pairwise_dice", "confidence")]
    pd.DataFrame(rows).to_csv(tmp_path / "s.csv", index=False)
    result = rbqe_cli("analyze", tmp_path / "s.csv", *named, "--threshold", 0.5, "--out", tmp_path)
    assert result.code == 0 and "no values of confidence" in result.out
    tests = pd.read_csv(tmp_path / "comparisons.csv").fillna({"first": ""}).query("subset == 'all'")
    assert set(tests.query("second_signal == 'mine'")["first"]) == {*MEMBERS, "quick", "panel"}
    assert set(tests.query("first_signal == 'mine'").second_signal) == {
        "mc_dropout_pairwise_dice",
        "soft_dice_confidence",
    }
    for name in ("methods", "datasets", "workload", "youden", "cost"):
        assert "mine" in set(pd.read_csv(tmp_path / f"tables/{name}.csv").signal), name
    assert np.isnan(one(pd.read_csv(tmp_path / "tables/methods.csv"), signal="mine", stratum="all")["extra_ms"])
    for block in (tmp_path / "tables/methods.tex").read_text().split("\\midrule\n\\multicolumn{6}{l}{\\textbf{AURC}}"):
        assert block.count("\nQuality regressor & quick &") == 1


def test_the_terminal_names_the_seed_that_its_answer_is_about(study, capsys):
    print_summary(study)
    assert "The answer at seed 1\n" in capsys.readouterr().out
