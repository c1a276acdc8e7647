import json

import pytest

from rbqe import Gate
from rbqe.core.identity import ModelIdentity
from rbqe.scores.primary import read_primary_scores
from rbqe.workflows.verify import verify
from tests.gate.tables import clinic, frame, write, write_meta

MODEL = ModelIdentity(weights_sha256="1", backend="torch-cpu-fp32")


@pytest.fixture
def calibrated(rbqe_cli, tmp_path):
    def run(*target):
        write_meta(write(tmp_path / "old.csv", clinic()), MODEL, MODEL)
        assert rbqe_cli("calibrate", tmp_path / "old.csv", *target, "--out", tmp_path / "gate.json").code == 0
        return tmp_path / "gate.json"

    return run


@pytest.mark.parametrize(
    "target", [("--max-risk", 0.1), ("--sensitivity", 0.8), ("--max-risk", 0.1, "--bound", "approximate")]
)
def test_each_data_set_has_its_status(rbqe_cli, calibrated, tmp_path, target):
    alike = [row for row in clinic(40, "a", dataset="alike") if not 0.3 < row["agreement_dice"] < 0.4]
    fooled = [row | {"true_dice": 0.1} for row in clinic(20, "f", dataset="fooled")]
    unlucky = [frame("u1", 0.9, 0.1, "u1", dataset="unlucky"), frame("u2", 0.1, 0.1, "u2", dataset="unlucky")]
    unlucky += [frame(f"u{n}", 0.9, 0.9, f"u{n}", dataset="unlucky") for n in range(3, 7)]
    outcome = rbqe_cli("verify", calibrated(*target), write(tmp_path / "new.csv", alike + fooled + unlucky))
    assert "in 40 groups: promise kept" in outcome.out
    assert "fooled, 100 frames in 20 groups: promise BROKEN" in outcome.out
    assert "unlucky, 6 frames in 6 groups: promise missed" in outcome.out
    assert outcome.code == 1 and "broken on: fooled" in outcome.err
    assert rbqe_cli("verify", tmp_path / "gate.json", write(tmp_path / "new.csv", alike + unlucky)).code == 0


def test_the_dice_interval_is_checked_against_the_judgements(calibrated, tmp_path):
    gate, rows = Gate.load(calibrated("--max-risk", 0.1)), clinic(200, "new")
    (check,) = verify(gate, [read_primary_scores(write(tmp_path / "new.csv", rows))])
    judged = [(gate.judge_rows([row]), row["true_dice"]) for row in rows]
    covered = sum(j.estimated_dice_low <= dice <= j.estimated_dice_high for j, dice in judged) / len(rows)
    assert check.rates["dice_covered"].pooled == covered > 0.8
    assert check.dice_error == pytest.approx(sum(abs(j.estimated_dice - dice) for j, dice in judged) / len(rows))


def test_other_models_are_refused_and_unknown_ones_marked(rbqe_cli, calibrated, tmp_path):
    gate, scores = calibrated("--max-risk", 0.1), write(tmp_path / "new.csv", clinic(30, "new"))
    assert "unverified" in rbqe_cli("verify", gate, scores).err
    write_meta(scores, MODEL, MODEL)
    assert rbqe_cli("verify", gate, scores).err == ""
    write_meta(scores, MODEL.model_copy(update={"backend": "openvino-bf16"}), MODEL)
    outcome = rbqe_cli("verify", gate, scores)
    assert outcome.code == 1 and "on the backend openvino-bf16" in outcome.err


def test_the_calibration_s_own_groups_are_pointed_out(rbqe_cli, calibrated, tmp_path):
    scores = write(tmp_path / "new.csv", clinic(4) + clinic(6, "new"))
    assert "20 of the 50 frames are not new" in rbqe_cli("verify", calibrated("--max-risk", 0.1), scores).err


def test_only_a_review_share_can_be_checked_without_truth(rbqe_cli, calibrated, tmp_path):
    scores = write(tmp_path / "new.csv", clinic(30, "new"), without=["true_dice"])
    assert "no true_dice and no audit" in rbqe_cli("verify", calibrated("--max-risk", 0.1), scores).err
    outcome = rbqe_cli("verify", calibrated("--review-share", 0.3), scores)
    assert outcome.code == 0 and "sent to review" in outcome.out and "promise kept" not in outcome.out


def test_a_set_with_no_object_gives_its_false_alarms(rbqe_cli, calibrated, tmp_path):
    rows = [frame(n, 0.0, float(n > 0), primary_empty=n > 0, referee_empty=True, truth_empty=True) for n in range(4)]
    outcome = rbqe_cli("verify", calibrated("--max-risk", 0.1), write(tmp_path / "new.csv", rows))
    assert "false alarms of the primary 25.0% 1 of 4" in " ".join(outcome.out.split())
    assert outcome.code == 0 and "promise kept" not in outcome.out


def test_an_edited_gate_has_no_promise_to_keep(rbqe_cli, calibrated, tmp_path):
    gate = calibrated("--max-risk", 0.1)
    gate.write_text(json.dumps(json.loads(gate.read_text()) | {"cutoff": 0.9}))
    outcome = rbqe_cli("verify", gate, write(tmp_path / "new.csv", clinic(30, "new")))
    assert "promise is void" in outcome.out and "Certified" not in outcome.out and "kept" not in outcome.out


def test_a_gate_remembers_that_it_is_for_volumes(rbqe_cli, tmp_path):
    scores, gate = write(tmp_path / "scores.csv", clinic()), tmp_path / "gate.json"
    write_meta(scores, MODEL, MODEL, volumes=True)
    rbqe_cli("calibrate", scores, "--max-risk", 0.1, "--out", gate)
    assert rbqe_cli("verify", gate, scores).code == 0
    write_meta(scores, MODEL, MODEL)
    assert "calibrated with volumes, so it cannot be used with 2D frames" in rbqe_cli("verify", gate, scores).err
