import random

import pytest

from rbqe import Gate
from rbqe.core.identity import ModelIdentity
from rbqe.signals.catalog import temporary_signals
from tests.gate.tables import clinic, frame, write, write_meta


@pytest.fixture
def calibrate(rbqe_cli, tmp_path):
    """Calibrate on rows. The outcome's `gate` is None where none was written."""

    def run(rows, *options, without=()):
        out = tmp_path / "gate.json"
        out.unlink(missing_ok=True)
        outcome = rbqe_cli("calibrate", write(tmp_path / "scores.csv", rows, without), *options, "--out", out)
        outcome.gate = Gate.load(out) if out.exists() else None
        assert (outcome.gate is None) == (outcome.code != 0)
        return outcome

    return run


def test_it_reports_what_the_gate_then_does(calibrate):
    rows = clinic()
    outcome = calibrate(rows, "--max-risk", 0.1)
    accepted = [row for row in rows if outcome.gate.judge_rows([row]).verdict == "accept"]
    assert 0.3 < outcome.gate.cutoff < 0.4
    assert f"{len(accepted)} of 300" in outcome.out
    assert outcome.gate.calibrated_on.rates["risk"] == sum(row["true_dice"] < 0.5 for row in accepted) / len(accepted)
    assert "Certified with 90% confidence" in outcome.out


def test_the_order_of_the_rows_does_not_matter(calibrate):
    shuffled = random.Random(0).sample(clinic(), 300)
    assert calibrate(shuffled, "--max-risk", 0.1).gate == calibrate(clinic(), "--max-risk", 0.1).gate


def test_too_few_groups_get_advice_that_works(calibrate):
    refused = calibrate(clinic(15), "--max-risk", 0.1)
    assert refused.gate is None
    assert "certified could promise --max-risk 0.15." in refused.err
    assert "approximate could promise --max-risk 0.1." in refused.err
    assert "about 7 more groups" in refused.err
    assert calibrate(clinic(15), "--max-risk", 0.15).gate and calibrate(clinic(22), "--max-risk", 0.1).gate
    approximate = calibrate(clinic(15), "--max-risk", 0.1, "--bound", "approximate")
    assert approximate.gate.promise.bound == "approximate" and "certified" not in approximate.out.lower()


def test_a_risk_that_holds_with_no_gate_is_neither_certified_nor_suggested(calibrate):
    rate = sum(row["true_dice"] < 0.5 for row in clinic()) / 300
    for bound in ("certified", "approximate"):
        needless = calibrate(clinic(), "--max-risk", round(rate + 0.01, 2), "--bound", bound)
        assert "No gate is needed" in needless.err and f"only {rate:.1%} of these frames" in needless.err
        assert calibrate(clinic(), "--max-risk", round(rate - 0.01, 2), "--bound", bound).gate
    few = calibrate(clinic(4), "--max-risk", 0.1).err
    assert "certified could promise only what holds with no gate too" in few


def test_few_frames_and_tied_scores_get_no_claim_that_they_do_not_support(calibrate):
    one = calibrate([frame("a", 0.9, 0.9, "patient")], "--max-risk", 0.1).err
    assert "With 1 labelled group, it cannot be told" in one and "No gate is needed" not in one
    tied = calibrate([frame(n, 0.8, 0.9 if n % 3 else 0.1) for n in range(30)], "--review-share", 0.3).out
    assert "is at least 0.8" in tied and "Only 0.0% of the calibration frames go to review" in tied
    assert "Only" not in calibrate(clinic(), "--review-share", 0.3).out


def test_blank_frames_do_not_hide_the_need_for_a_gate(calibrate):
    empty = {"primary_empty": True, "referee_empty": True}
    blank = [frame(f"b{g}-{n}", 0.0, 1.0, f"patient{g}", **empty) for g in range(60) for n in range(30)]
    assert calibrate(clinic() + blank, "--max-risk", 0.1).gate.calibrated_on.rates["failures"] < 0.1


def test_a_sensitivity_that_random_review_gives_is_neither_certified_nor_suggested(calibrate):
    useless = [row | {"agreement_dice": random.Random(row["image"]).random()} for row in clinic()]
    assert "Reviewing a random 80%" in calibrate(useless, "--sensitivity", 0.8).err
    assert "certified could promise only what holds with no gate too" in calibrate(useless, "--sensitivity", 0.99).err
    assert "certified could promise --sensitivity 0.9" in calibrate(clinic(), "--sensitivity", 0.99).err


def test_a_gate_may_have_no_referee(calibrate):
    rows = [row | {"soft_dice_confidence": row["agreement_dice"]} for row in clinic()]
    rows.append(frame("miss", 0.0, 0.0, "patient0", primary_empty=True, soft_dice_confidence=0.0))
    gate = calibrate(rows, "--max-risk", 0.1, "--referee", "none").gate
    assert (gate.referees, gate.signal) == ([], "soft_dice_confidence")
    assert gate.cutoff == calibrate(rows, "--max-risk", 0.1).gate.cutoff
    assert gate.calibrated_on.rates["nothing_found"] == 1 / 301
    alone = calibrate(
        [row | {"referee": ""} for row in rows], "--max-risk", 0.1, without=["agreement_dice", "referee_empty"]
    )
    assert alone.gate == gate and "with no referee" in alone.out
    assert "needs a referee" in calibrate(rows, "--max-risk", 0.1, "--referee", "none", "--signal", "area_ratio").err


def test_more_groups_are_not_advised_where_the_signal_is_useless(calibrate):
    rows = [row | {"true_dice": 0.1} for row in clinic()]
    assert "would not help" in calibrate(rows, "--max-risk", 0.1).err


def test_frames_without_groups_must_be_declared_independent(calibrate):
    assert "--independent-frames" in calibrate(clinic(15), "--max-risk", 0.1, without=["group"]).err
    gate = calibrate(clinic(15), "--max-risk", 0.1, "--independent-frames", without=["group"]).gate
    assert gate.calibrated_on.independent_frames
    assert calibrate(clinic(15), "--max-risk", 0.1, "--independent-frames").gate is None


def test_copies_of_a_frame_are_no_evidence(calibrate):
    rows = [frame(n, 0.9, 0.9, f"g{n}", image_sha256=f"{n % 10:064x}") for n in range(40)]
    rows += [frame(f"bad{n}", 0.0, 0.0, f"bad{n}", referee_empty=True, image_sha256=f"{n + 10:064x}") for n in range(9)]
    assert "19 of the 49" in (outcome := calibrate(rows, "--max-risk", 0.1)).err and outcome.gate is None
    assert calibrate(rows, "--max-risk", 0.1, without=["image_sha256"]).gate


def test_missed_objects_do_not_count_towards_a_sensitivity(calibrate):
    missed = [frame(f"m{g}-{n}", 0.0, 0.0, f"patient{g}", primary_empty=True) for g in range(60) for n in range(9)]
    gate = calibrate(clinic(), "--sensitivity", 0.8).gate
    assert calibrate(clinic() + missed, "--sensitivity", 0.8).gate.cutoff == gate.cutoff
    assert gate.calibrated_on.rates["sensitivity"] > 0.8
    assert "no failure with a non-empty mask" in calibrate([*missed, frame(1, 0.9, 0.9, "g")], "--sensitivity", 0.8).err


def test_a_review_share_needs_no_truth_and_counts_forced_reviews(calibrate):
    forced = [frame(f"u{n}", 0.0, 0.0, referee_empty=True) for n in range(50)]
    failed = [{"image": f"e{n}", "primary": "p", "referee": "r", "reason": "error"} for n in range(30)]
    blank = [frame(f"b{n}", 0.0, 1.0, primary_empty=True, referee_empty=True) for n in range(20)]
    rows, without = clinic() + forced + failed + blank, ["true_dice", "group"]
    gate = calibrate(rows, "--review-share", 0.3, without=without).gate
    assert sum(gate.judge_rows([row]).verdict == "review" for row in rows) == 120
    assert gate.calibrated_on.rates == {"accepted": 0.65, "reviewed": 0.3, "nothing_found": 0.05}
    assert "--review-share 0.2 or more" in calibrate(rows, "--review-share", 0.1, without=without).err


def test_frames_with_no_object_are_reported_apart(calibrate):
    clean = {"group": "colitis", "truth_empty": True}
    rows = [
        *clinic(truth_empty=False),
        *(frame(f"b{n}", 0.0, 1.0, primary_empty=True, referee_empty=True, **clean) for n in range(6)),
        frame("referee's alarm", 0.0, 1.0, primary_empty=True, **clean),
        *(frame(f"alarm{n}", 0.0, 0.0, referee_empty=True, **clean) for n in range(2)),
        frame("shared alarm", 0.99, 0.0, **clean),
        *(
            frame(f"miss{n}", 0.0, 0.0, "g", primary_empty=True, referee_empty=n < 2, truth_empty=False)
            for n in range(5)
        ),
    ]
    outcome = calibrate(rows, "--max-risk", 0.2)
    expected = {"false_alarms": 0.3, "no_polyp_accepted": 0.1, "no_polyp_reviewed": 0.3}
    assert (
        outcome.gate.calibrated_on.rates.items()
        >= (expected | {"misses_reviewed": 0.6, "nothing_found_misses": 0.25}).items()
    )
    assert "Frames with no object" in outcome.out


def test_a_distance_gives_the_mirrored_gate(calibrate):
    rows = [row | {"centroid_distance": 1 - row["agreement_dice"]} for row in clinic()]
    by_dice = calibrate(rows, "--max-risk", 0.1).gate
    by_distance = calibrate(rows, "--max-risk", 0.1, "--signal", "centroid_distance").gate
    assert by_distance.cutoff == pytest.approx(1 - by_dice.cutoff)
    assert by_distance.dice_estimate.at(0.2) == pytest.approx(by_dice.dice_estimate.at(0.8))
    assert by_dice.dice_estimate.at(0.8)[0] == pytest.approx(0.9, abs=0.02)


def test_a_class_is_calibrated_on_its_own_columns(calibrate):
    measures = ("agreement_dice", "true_dice", "primary_empty", "referee_empty")
    rows = [row | {f"{name}:liver": row[name] for name in measures} | {"true_dice": 0.0} for row in clinic()]
    gate = calibrate(rows, "--max-risk", 0.1, "--class", "liver").gate
    assert (gate.class_name, gate.cutoff) == ("liver", calibrate(clinic(), "--max-risk", 0.1).gate.cutoff)
    assert calibrate(rows, "--max-risk", 0.1).gate is None
    assert "Choose from: liver" in calibrate(rows, "--max-risk", 0.1, "--class", "lung").err


def test_a_mixture_must_be_narrowed(calibrate):
    rows = clinic(seed=0) + clinic(seed=1) + clinic(seed=0, primary="q")
    assert "--primary" in calibrate(rows, "--max-risk", 0.1).err
    assert "--seed" in calibrate(rows, "--max-risk", 0.1, "--primary", "p").err
    assert calibrate(rows, "--max-risk", 0.1, "--primary", "p", "--seed", 0).gate.calibrated_on.frames == 300


def test_the_panel_leaves_out_a_coupled_referee(calibrate):
    rows = clinic() + clinic(referee="s") + clinic(referee="sam", coupled=True)
    assert calibrate(rows, "--max-risk", 0.1, "--referee", "panel").gate.referees == ["r", "s"]
    assert "coupled" in calibrate(rows, "--max-risk", 0.1, "--referee", "r", "--referee", "sam").err
    assert "It has: r, s, sam" in calibrate(rows, "--max-risk", 0.1, "--referee", "t").err
    assert "--referee" in calibrate(rows, "--max-risk", 0.1).err


def test_training_frames_are_refused_and_stand_ins_labelled(calibrate, tmp_path):
    rows = [row | {"image_sha256": f"{n:016x}" * 4} for n, row in enumerate(clinic())]
    referee = ModelIdentity(weights_sha256="2", stand_in=True, trained_on=(f"{299:016x}",))
    write_meta(tmp_path / "scores.csv", ModelIdentity(), referee, synthetic=True, boundary_tolerance=5)
    assert "'r' was trained or selected on 1 of the 300" in calibrate(rows, "--max-risk", 0.1).err
    outcome = calibrate(rows[:-1], "--max-risk", 0.1)
    assert "SYNTHETIC" in outcome.out and "r had stand-in weights" in outcome.out
    assert outcome.gate.models.referees == {"r": ModelIdentity(weights_sha256="2", stand_in=True)}
    assert outcome.gate.boundary_tolerance == 5


def test_a_table_without_emptiness_serves_all_but_a_sensitivity(calibrate):
    without = ["primary_empty", "referee_empty"]
    assert calibrate(clinic(), "--max-risk", 0.1, without=without).gate == calibrate(clinic(), "--max-risk", 0.1).gate
    assert "needs the columns" in calibrate(clinic(), "--sensitivity", 0.8, without=without).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "exactly one"),
        (["--max-risk", 0.1, "--sensitivity", 0.9], "exactly one"),
        (["--max-risk", 10], "between 0 and 1"),
        (["--max-risk", "nan"], "between 0 and 1"),
        (["--max-risk", 0.1, "--confidence", 0.05], "such as 0.9"),
        (["--max-risk", 0.1, "--signal", "luck"], "no signal"),
        (["--max-risk", 0.1, "--signal", "agreement_iou"], "has no agreement_iou"),
    ],
)
def test_bad_options(calibrate, options, message):
    assert message in calibrate(clinic(5), *options).err


def test_the_table_is_never_overwritten(rbqe_cli, tmp_path):
    scores = write(tmp_path / "scores.csv", clinic())
    assert "overwrite" in rbqe_cli("calibrate", scores, "--max-risk", 0.1, "--out", scores).err


def test_the_authors_scores_certify_a_tenth_but_not_a_twentieth(rbqe_cli, shared_data, tmp_path):
    command = ["calibrate", shared_data / "authors-scores.csv", "--referee", "segformer", "--out", tmp_path / "g.json"]
    assert rbqe_cli(*command, "--max-risk", 0.05).code == 1
    assert rbqe_cli(*command, "--max-risk", 0.1).code == 0
    assert 0.53 <= Gate.load(tmp_path / "g.json").calibrated_on.rates["accepted"] <= 0.6
    assert rbqe_cli(*command, "--max-risk", 0.05, "--bound", "approximate").code == 0
    assert Gate.load(tmp_path / "g.json").calibrated_on.rates["accepted"] == pytest.approx(0.77, abs=0.005)


def test_a_plug_in_s_signal_is_calibrated_and_verified(calibrate, rbqe_cli, tmp_path):
    plugin = tmp_path / "gap_signal.py"
    plugin.write_text("import rbqe\n\n@rbqe.signal(better='lower')\ndef gap(primary, referee):\n    return 0.0\n")
    rows = [row | {"gap": 50 * (1 - row["agreement_dice"])} for row in clinic()]
    by_dice = calibrate(rows, "--max-risk", 0.1).gate
    assert "--plugin" in calibrate(rows, "--max-risk", 0.1, "--signal", "gap").err
    with temporary_signals():
        gate = calibrate(rows, "--max-risk", 0.1, "--signal", "gap", "--plugin", plugin).gate
    assert gate.cutoff == pytest.approx(50 * (1 - by_dice.cutoff)) and gate.own_signal.better == "lower"
    with temporary_signals():
        assert "promise kept" in rbqe_cli("verify", tmp_path / "gate.json", tmp_path / "scores.csv").out
