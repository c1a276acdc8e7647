"""`rbqe estimate`, on SYNTHETIC tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import rbqe
from rbqe.gate.calibration.expected import MEASURES, difference, usual_values
from rbqe.gate.calibration.tables import read_calibration_tables
from rbqe.workflows.estimate import estimate
from tests.gate.tables import clinic, frame, write
from tests.review.audits import audit
from tests.review.site import sequence_site
from tests.stats.populations import Population


@pytest.fixture(autouse=True)
def gate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return rbqe.calibrate(write(Path("calibration.csv"), clinic()), review_share=0.3, out="gate.json")


@pytest.fixture
def estimates(rbqe_cli):
    def run(*arguments):
        outcome = rbqe_cli("estimate", *arguments, "--out", "out")
        assert outcome.code == 0, outcome.err
        return pd.read_csv("out/estimates.csv", index_col=0), outcome.out

    return run


def worse(rows):
    return [row | dict.fromkeys(("agreement_dice", "true_dice"), row["agreement_dice"] / 3) for row in rows]


def test_a_worse_week_is_estimated_without_its_truth_and_told_from_chance(estimates):
    weeks = {"<b>week 10": worse(clinic(40, "b")), "<b>week 9": clinic(50, "a")}
    rows = [row | {"Scan date": week} for week, own in weeks.items() for row in own]
    table, said = estimates(write(Path("s.csv"), rows, ["true_dice"]), "--gate", "gate.json", "--by", "Scan date")
    assert list(table.index) == ["<b>week 9", "<b>week 10"] and list(table["frames"]) == [250, 200]
    for week, own in weeks.items():
        dice = np.array([row["true_dice"] for row in own])
        assert table.at[week, "estimated_dice"] == pytest.approx(dice.mean(), abs=0.04)
        assert table.at[week, "estimated_failure_rate"] == pytest.approx((dice < 0.5).mean(), abs=0.02)
    assert list(table["estimated_dice_change"]) == ["same", "lower"] and "estimates without labels" in said
    assert "&lt;b&gt;week 10" in (page := Path("out/report.html").read_text()) and "<b>" not in page


def test_a_run_carries_its_gate_and_the_report_shows_its_worst_frames(estimates, rbqe_cli, tmp_path):
    scores = sequence_site(rbqe_cli, tmp_path / "site", {"ann": "x._m", "bo": ".."})
    table, said = estimates(scores, "--by", "group")
    assert table[["frames", "findings", "reviewed", "nothing_found"]].to_numpy().tolist() == [
        [4, 2, 0.5, 0.25],
        [2, 2, 0, 0],
    ]
    assert "no record of its calibration" in said and Path("out/report.html").read_text().count("image/jpeg") == 4
    estimates(scores, "--no-gallery")
    assert "image/jpeg" not in Path("out/report.html").read_text()


@pytest.mark.parametrize("group", ["", "only"])
def test_a_gate_of_one_group_or_none_estimates_but_tests_nothing(estimates, group):
    rows = [row | {"group": group} for row in clinic(10)]
    few = rbqe.calibrate(write(Path("few.csv"), rows), review_share=0.3, out="few.json")
    table, said = estimates(write(Path("s.csv"), rows, ["true_dice"]), "--gate", "few.json")
    each = [few.decide(row["agreement_dice"], False, False) for row in rows]
    assert table["estimated_dice"].item() == pytest.approx(np.mean([one.estimated_dice for one in each]))
    assert table["estimated_dice"].item() == pytest.approx(np.mean([row["true_dice"] for row in rows]), abs=0.06)
    assert (each[0].estimated_dice_low, each[0].estimated_dice_high) == (0, 1) and "told from chance" in said


def test_labelled_groups_and_an_audit_correct_a_fooled_estimate(estimates):
    fooled = [row | {"true_dice": 0.6 * row["true_dice"]} for row in clinic(80, "new")]
    truth = np.array([row["true_dice"] for row in fooled])
    some = [row | {"true_dice": row["true_dice"] if at < 60 else None} for at, row in enumerate(fooled)]
    (row,) = estimates(write(Path("some.csv"), some), "--gate", "gate.json")[0].itertuples()
    assert row.corrected_dice_low < truth.mean() < row.corrected_dice_high < row.estimated_dice
    wrong = {row["image"] for row in fooled if row["true_dice"] < 0.5}
    marks = audit(write(Path("none.csv"), fooled, ["true_dice"]), 300, lambda row: row["image"] in wrong)
    (row,) = estimates("none.csv", "--gate", "gate.json")[0].itertuples()
    assert row.estimated_failure_rate < row.corrected_failure_rate_low < row.corrected_failure_rate_high
    assert row.corrected_failure_rate == pytest.approx((truth < 0.5).mean(), abs=0.06)
    marks.record({marks.audit[0]: None}, {}, blind=True)
    table, said = estimates("none.csv", "--gate", "gate.json")
    assert "unfinished" in said and "corrected_failure_rate" not in table


def test_the_test_of_a_change_is_students_on_the_groups_means():
    random = np.random.default_rng(0)
    for shift in np.linspace(0.03, 0.4, 30):
        sides = random.normal(0.5 + shift, 0.1, 4), random.normal(0.5, 0.1, 9)
        values = (pd.DataFrame({"accepted": side}).reindex(columns=MEASURES) for side in sides)
        own, usual = (usual_values(each, each.index.to_series())["accepted"] for each in values)
        assert (difference(own, usual) == "higher") == (ttest_ind(*sides).pvalue < 0.05 / len(MEASURES))


@pytest.mark.parametrize("groups", [1, 8])
def test_unchanged_groups_are_rarely_called_different(groups):
    def rows(sample, name):
        cells = enumerate(zip(sample.quality, sample.dice, sample.group, strict=True))
        return [frame(n, score, dice, f"{name} {group}", dataset=name) for n, (score, dice, group) in cells]

    population = Population.of("clustered")
    own = rbqe.calibrate(write(Path("c.csv"), rows(next(population.samples(40, 1)), "c")), review_share=0.3)
    days = [row for day, sample in enumerate(population.samples(groups, 60)) for row in rows(sample, f"day {day}")]
    found = estimate(read_calibration_tables([write(Path("days.csv"), days, ["true_dice"])]), gate=own)
    assert np.mean([bool({"higher", "lower"} & set(row.values())) for row in found.rows]) <= 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "does not record a gate"),
        (("--gate", "gate.json", "--by", "date"), "no column date"),
        (("--gate", "gate.json", "--by", "frames"), "a column of the estimates"),
    ],
)
def test_refusals(rbqe_cli, options, cause):
    assert cause in rbqe_cli("estimate", "calibration.csv", *options, "--out", "out").err


def test_another_report_is_not_overwritten(rbqe_cli):
    Path("report.html").write_text("a study")
    assert "would overwrite" in rbqe_cli("estimate", "calibration.csv", "--gate", "gate.json", "--out", ".").err
