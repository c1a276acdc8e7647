import json
import subprocess
import sys

import numpy as np
import pytest

from rbqe import Gate, Prediction, RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Grade
from rbqe.gate.record import DiceEstimate, Models
from rbqe.gate.verdicts import ERROR_JUDGEMENT
from rbqe.scores.panel import panel_rows
from rbqe.scores.rows import signal_cells
from rbqe.signals.catalog import SIGNALS
from tests.study.builders import scores_frame

EMPTY = np.zeros((20, 20), dtype=bool)
GATE = Gate(cutoff=0.5, referees=["r"])

FORMAT_1 = """{"format_version": 1, "signal": "agreement_dice", "cutoff": 0.7, "referees": ["r"],
"boundary_tolerance": 3.0, "class_name": null,
"promise": {"kind": "max_risk", "level": 0.1, "threshold": 0.5, "confidence": 0.9, "bound": "certified"},
"calibrated_on": {"table": "scores.csv", "datasets": [], "frames": 300, "groups": 60, "independent_frames": false,
  "labels": "true_dice", "synthetic": true, "rates": {"accepted": 0.6}, "group_hashes": []},
"models": {"primary_name": "p", "primary": {"origin": "random weights", "stand_in": true}, "referees": {"r": {}}},
"drift": [{"frames": 30, "usual": 0.7, "limit": 0.4}],
"dice_estimate": {"coverage": 0.9, "knots": [0, 1], "dice": [0.2, 1], "low": [-0.5, 0.5], "high": [0.9, 1.1]}}"""


def square(shift=0):
    mask = EMPTY.copy()
    mask[2:12, shift : shift + 10] = True
    return mask


@pytest.mark.parametrize(
    ("primary", "referee", "verdict", "reason"),
    [
        (square(), square(4), "accept", "agree"),
        (square(), square(5), "review", "disagree"),
        (EMPTY, square(), "review", "possible_miss"),
        (square(), EMPTY, "review", "unconfirmed"),
        (EMPTY, EMPTY, "nothing_found", "both_empty"),
    ],
)
def test_each_verdict_and_a_strict_cutoff(primary, referee, verdict, reason):
    assert GATE.judge(primary, referee).columns() == {"verdict": verdict, "reason": reason}


def test_an_empty_side_is_never_accepted_whatever_the_signal():
    gate = Gate(signal="area_ratio", cutoff=-1, referees=["r"])
    assert [gate.judge(mask, EMPTY).verdict for mask in (EMPTY, square())] == ["nothing_found", "review"]


def test_a_distance_passes_below_its_cutoff():
    gate = Gate(signal="centroid_distance", cutoff=0.1, referees=["r"])
    assert [gate.judge(square(), square(shift)).verdict for shift in (2, 3)] == ["accept", "review"]


@pytest.mark.parametrize("signal", [name for name, signal in SIGNALS.items() if not signal.repeats_primary])
def test_a_panel_scores_as_the_table_does_bit_for_bit(signal):
    rng, gate = np.random.default_rng(0), Gate(signal=signal, cutoff=0.5, referees=["c", "a", "b"])

    def prediction():
        grade = Grade(*rng.random(2))
        return Prediction.from_probabilities(rng.random((9, 9))).changed(grade=lambda _: grade)

    drawn = [[prediction() for _ in range(4)] for _ in range(12)]
    frames = [(primary, dict(zip("abc", others, strict=True))) for primary, *others in drawn]
    cells = (
        signal_cells({"": own}, {k: {"": v} for k, v in others.items()}, SIGNALS.values()) for own, others in frames
    )
    rows = [[row | {"image": str(n), "referee": name} for name, row in own.items()] for n, own in enumerate(cells)]
    panel = panel_rows(scores_frame(row for own in rows for row in own), gate.referees)
    assert [gate.judge(*frame).score for frame in frames] == panel[signal].tolist()
    assert [gate.judge_rows(own) for own in rows] == [gate.judge(*frame) for frame in frames]


def test_a_panel_is_empty_only_where_all_are():
    gate = Gate(cutoff=0.4, referees=["a", "b"])
    assert gate.judge(square(), {"a": square(), "b": EMPTY}).reason == "agree"
    assert gate.judge(EMPTY, {"a": square(), "b": EMPTY}).reason == "possible_miss"
    with pytest.raises(RbqeError, match="'b' is not among"):
        gate.judge(square(), square())


def test_a_signal_that_needs_probabilities_says_so():
    gate = Gate(signal="soft_dice_confidence", cutoff=0.5, referees=["r"])
    with pytest.raises(RbqeError, match="needs the models' probabilities"):
        gate.judge(square(), square())
    assert gate.judge(0.9 * square(), square()).verdict == "accept"
    assert gate.judge(0.0 * square(), square()).reason == "possible_miss"


def test_a_descriptor_leaves_lazy_probabilities_unmade():
    lazy = Prediction(square(), lambda: pytest.fail("the probabilities were made"))
    assert GATE.judge(lazy, lazy).verdict == "accept"


def test_masks_on_two_grids_are_refused():
    with pytest.raises(RbqeError, match="shapes"):
        Gate(signal="circularity", cutoff=0.5, referees=["r"]).judge(square(), square()[:15])


def test_rows_are_judged_by_the_gate_s_class_and_never_accepted_without_a_number():
    row = {"referee": "r", "agreement_dice": 0.1, "primary_empty": False, "referee_empty": False}
    liver = {"agreement_dice:liver": 0.9, "primary_empty:liver": False, "referee_empty:liver": False}
    gate = Gate(cutoff=0.5, referees=["r"], class_name="liver")
    assert (GATE.judge_rows([row | liver]).reason, gate.judge_rows([row | liver]).reason) == ("disagree", "agree")
    assert GATE.judge_rows([row | {"agreement_dice": float("nan")}]) == ERROR_JUDGEMENT
    with pytest.raises(RbqeError, match="liver"):
        gate.judge_rows([row])


def test_models_are_verified_refused_or_unknown():
    known = ModelIdentity(weights_sha256="1", backend="torch-cpu-fp32", settings={"size": 256})
    gate = Gate(cutoff=0.5, referees=["r"], models=Models(primary=known, referees={"r": known}))
    assert gate.check_models(known, {"r": known})
    assert not gate.check_models(known, {"r": ModelIdentity()})
    assert not GATE.check_models(known, {"r": known})
    for field, value in {"weights_sha256": "2", "backend": "onnx", "settings": {"size": 512}}.items():
        with pytest.raises(RbqeError, match=f"referee 'r' .*{field}"):
            gate.check_models(known, {"r": known.model_copy(update={field: value})})


def test_format_1_keeps_working(tmp_path):
    (tmp_path / "gate.json").write_text(FORMAT_1)
    gate = Gate.load(tmp_path / "gate.json")
    expected = {"estimated_dice": 0.84, "estimated_dice_low": 0.3, "estimated_dice_high": 1.0}
    assert gate.judge(square(), square(2)).columns() == pytest.approx(
        {"verdict": "accept", "reason": "agree"} | expected
    )
    assert gate.judge(EMPTY, square()).estimated_dice is None
    assert "stand-in" in gate.caveats[0] and "SYNTHETIC" in gate.caveats[1]
    gate.save(tmp_path / "again.json")
    assert Gate.load(tmp_path / "again.json") == gate


@pytest.mark.parametrize(
    "damage", [{"cutoff": float("nan")}, {"signal": "luck"}, {"referees": []}, {"format_version": 4}, {"cutoff": None}]
)
def test_a_damaged_gate_is_refused(tmp_path, damage):
    (tmp_path / "gate.json").write_text(json.dumps(json.loads(FORMAT_1) | damage))
    with pytest.raises(RbqeError, match=r"gate\.json"):
        Gate.load(tmp_path / "gate.json")


def test_an_estimate_needs_ascending_knots():
    with pytest.raises(ValueError, match="ascend"):
        DiceEstimate(coverage=0.9, knots=[1, 0], dice=[0, 0], low=[0, 0], high=[1, 1])


def test_a_gate_loads_no_heavy_library():
    code = "import sys, rbqe; rbqe.Gate; print(*{'pandas', 'scipy', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout == "\n"


def certified():
    promise = {"kind": "max_risk", "level": 0.1, "confidence": 0.9, "bound": "certified"}
    return Gate(cutoff=0.7, referees=["r"], promise=promise, models=Models(primary=ModelIdentity(weights_sha256="1")))


@pytest.mark.parametrize(
    "edit",
    [
        {"cutoff": 0.1},
        {"signal": "area_ratio"},
        {"referees": ["r", "s"]},
        {"boundary_tolerance": 9},
        {"class_name": "liver"},
        {"models": {"primary": {"weights_sha256": "2"}}},
        {"promise": {"kind": "max_risk", "level": 0.01, "confidence": 0.9, "bound": "certified"}},
        {"seal": ""},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edit_voids_the_promise_and_says_so(tmp_path, edit):
    path = tmp_path / "gate.json"
    certified().save(path)
    assert (Gate.load(path), Gate.load(path).caveats) == (certified(), [])
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    Gate.load(path).save(tmp_path / "saved again.json")
    for gate in (Gate.load(path), Gate.load(tmp_path / "saved again.json"), certified().model_copy(update=edit)):
        assert gate.promise is None
        assert "its promise is void" in gate.caveats[0]


def test_a_gate_of_format_1_is_sealed_when_it_is_opened(tmp_path):
    (tmp_path / "gate.json").write_text(FORMAT_1)
    gate = Gate.load(tmp_path / "gate.json")
    assert "only if nobody edited it" in gate.caveats[-1]
    assert gate.model_copy(update={"cutoff": 0.1}).promise is None


def test_a_misspelt_key_is_an_error(tmp_path):
    with pytest.raises(RbqeError, match="signl: there is no such key"):
        Gate(cutoff=0.5, referees=["r"], signl="area_ratio")
    (tmp_path / "gate.json").write_text(FORMAT_1.replace('"threshold"', '"treshold"'))
    with pytest.raises(RbqeError, match=r"gate\.json cannot be used: promise\.treshold: there is no such key"):
        Gate.load(tmp_path / "gate.json")
