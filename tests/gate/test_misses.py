"""Frames where only one side found something, under a gate that reads the referee's probabilities. SYNTHETIC."""

import json

import numpy as np
import pandas as pd
import pytest

from rbqe import Gate, Prediction
from rbqe.gate.calibration.frames import frames_for
from rbqe.scores.primary import read_primary_scores
from tests.gate.tables import frame, write

SOFT = ("--signal", "soft_agreement")


def ward(groups=150, seed=0, rightly_empty=(0.3, 1), missed=(0, 0.8)):
    """In each group: four good masks, a wrong one, a false alarm, a missed object, and three rightly empty frames."""
    random, rows = np.random.default_rng(seed), []
    for group in range(groups):
        findings = [(random.uniform(0.6, 1), 0.9, 0.01)] * 4 + [(random.uniform(0.1, 0.7), 0.2, 0.01)]
        findings += [(random.uniform(0.001, 0.1), 0, 0.9)]
        empties = [(0, 0, random.uniform(*missed))] + [(0, 1, random.uniform(*rightly_empty)) for _ in range(3)]
        for number, (score, dice, absence) in enumerate(findings + empties):
            cells = {"primary_empty": score == 0, "referee_empty": absence >= 0.5, "absence": absence}
            hard = 0 if absence >= 0.5 else score
            rows.append(frame(f"{seed}-{group}-{number}", hard, dice, f"{seed}-{group}", soft_agreement=score, **cells))
    return rows


@pytest.fixture
def calibrate(rbqe_cli, tmp_path):
    def run(rows, *options, without=()):
        table = write(tmp_path / "scores.csv", rows, without)
        outcome = rbqe_cli("calibrate", table, *options, "--out", tmp_path / "gate.json")
        if outcome.code:
            return outcome.err, None
        gate = Gate.load(tmp_path / "gate.json")
        frames = frames_for(gate, read_primary_scores(table))
        singly = [gate.judge_rows([{key: row[key] for key in row if key not in without}]) for row in rows]
        assert [each.reason for each in singly] == list(frames["reason"])
        if gate.absence_cutoff is not None:
            assert all(
                (each.gate_score <= gate.cutoff) == (each.verdict == "review")
                for each in singly
                if each.reason != "unfamiliar"
            )
        return gate, frames.assign(reviewed=frames["verdict"] == "review", failed=frames["true_dice"] < 0.5)

    return run


@pytest.mark.parametrize("share", [0.02, 0.1, 0.2, 0.3])
def test_any_review_share_can_be_met(calibrate, share):
    gate, frames = calibrate(ward(), *SOFT, "--review-share", share)
    assert share - 0.005 < frames["reviewed"].mean() == gate.calibrated_on.rates["reviewed"] <= share
    assert {"possible_miss", "unconfirmed"} <= set(frames["reason"])


def test_masks_alone_cannot_rank_those_frames_and_the_message_says_what_can(calibrate):
    assert "or --signal soft_agreement" in calibrate(ward(), "--review-share", 0.1)[0]
    assert "--signal" not in calibrate(ward(), *SOFT, "--review-share", 0.1, without=["absence"])[0]


@pytest.mark.parametrize("target", [("--max-risk", 0.1), ("--sensitivity", 0.8), ("--review-share", 0.6)])
@pytest.mark.parametrize("lowest", [0.1, 0.7])
def test_one_in_ten_of_the_rightly_empty_frames_go_to_review(calibrate, target, lowest):
    """Whether that is stricter than the referee's own mask, or more lenient."""
    _, frames = calibrate(ward(rightly_empty=(lowest, 1)), *SOFT, *target)
    empty = frames[frames["primary_empty"]]
    limit = np.quantile(empty["absence"][~empty["failed"]], 0.1)
    assert 0 < empty["reviewed"][~empty["failed"]].mean() <= 0.1
    assert empty["reviewed"][empty["failed"]].mean() == pytest.approx(limit / 0.8, abs=0.1)


def test_unfamiliar_frames_count_towards_that_tenth(calibrate):
    rows = [
        row | {"learned_dice": row["soft_agreement"], "unfamiliarity": 2 if number % 110 == 9 else 0.5}
        for number, row in enumerate(ward(rightly_empty=(0.6, 1)))
    ]
    _, frames = calibrate(rows, "--signal", "learned_dice", "--max-risk", 0.1)
    right = frames[frames["primary_empty"] & ~frames["failed"]]
    assert set(right["reason"]) == {"unfamiliar", "possible_miss", "both_empty"} and right["reviewed"].mean() <= 0.1


def test_empty_frames_are_not_reviewed_for_nothing(calibrate):
    gate, frames = calibrate(ward(rightly_empty=(0.9, 1), missed=(0, 0.3)), *SOFT, "--max-risk", 0.1)
    empty = frames[frames["primary_empty"]]
    assert gate.absence_cutoff == 0.5 and (empty["reviewed"] == empty["failed"]).all()


def test_with_few_empty_frames_the_referees_own_mask_decides(calibrate):
    assert calibrate(ward(9, rightly_empty=(0, 0.4)), *SOFT, "--review-share", 0.7)[0].absence_cutoff == 0.5


def test_a_sensitivity_can_count_the_misses(calibrate, rbqe_cli, tmp_path):
    def caught(gate, rows):
        rows = pd.DataFrame(rows).assign(verdict=[gate.judge_rows([row]).verdict for row in rows])
        return (rows["verdict"][rows["true_dice"] < 0.5] == "review").mean()

    new = ward(1000, seed=1)
    usual, _ = calibrate(ward(), *SOFT, "--sensitivity", 0.85)
    gate, _ = calibrate(ward(), *SOFT, "--sensitivity", 0.85, "--count-misses")
    assert caught(usual, new) < 0.85 <= caught(gate, new) < 0.95
    kept = rbqe_cli("verify", tmp_path / "gate.json", write(tmp_path / "new.csv", new))
    assert "missed objects included" in kept.out and "promise kept" in kept.out
    harder = write(tmp_path / "new.csv", ward(seed=2, missed=(0.9, 1)))
    assert "promise BROKEN" in rbqe_cli("verify", tmp_path / "gate.json", harder).out

    for edit in ({"absence_cutoff": 0.1}, {"promise": gate.promise.model_dump() | {"counts_misses": False}}):
        (tmp_path / "gate.json").write_text(json.dumps(gate.model_dump() | edit))
        assert Gate.load(tmp_path / "gate.json").void_promise


def test_misses_that_no_cutoff_can_catch_count_against_the_sensitivity(calibrate):
    assert calibrate(ward(missed=(0.6, 1)), "--sensitivity", 0.5, "--count-misses")[0].absence_cutoff is None
    assert "No cutoff can" in calibrate(ward(missed=(0.6, 1)), "--sensitivity", 0.8, "--count-misses")[0]
    assert "goes with --sensitivity" in calibrate(ward(), "--max-risk", 0.1, "--count-misses")[0]


def test_a_frame_without_the_referees_probabilities_is_judged_by_the_masks():
    gate = Gate(signal="soft_agreement", cutoff=0.2, absence_cutoff=0.7, referees=["r"])
    full, blank = np.ones((4, 4), dtype=bool), np.zeros((4, 4), dtype=bool)
    faint = Prediction.from_probabilities(np.full((4, 4), 0.4, dtype=np.float32))
    reasons = [gate.judge(*sides).reason for sides in ((blank, faint), (full, faint), (blank, full), (full, blank))]
    assert reasons == ["possible_miss", "agree", "possible_miss", "unconfirmed"]
    assert gate.judge(blank, Prediction(blank, np.full((4, 4), np.nan))).reason == "error"
