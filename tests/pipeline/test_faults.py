"""No fault may end in `accept` or `nothing_found`, and no finding may be read as nothing."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from rbqe import Gate, Monitor, Prediction
from rbqe.data.masks.options import mask_options
from rbqe.scores.conditions import Conditions
from rbqe.scores.read import read_scores
from tests import made_up_volumes
from tests.made_up_files import SIZE, save
from tests.pipeline.test_routes import through_service
from tests.service.bundles import toy_bundle, toy_frame
from tests.toy_models import save_channel_model, save_level_model

NOTHING = np.zeros(SIZE, bool)


@pytest.mark.parametrize("label", [1, 2, 255])
@pytest.mark.parametrize(("value", "kind"), [(1, np.uint8), (255, np.uint8), (1, np.int64), (1, np.float32)])
def test_a_function_of_two_values_is_read_as_a_boolean_mask(label, value, kind, tmp_path):
    """The bundle's `--classes` named the label in the truth's files, which the user's function knows nothing of."""
    bundle, frame = toy_bundle(tmp_path, False, mask_options(f"polyp={label}")), toy_frame(2)
    stored = Gate.load(bundle / "gate.json")
    stored.with_conditions(Conditions(volumes=False, classes={})).save(bundle / "gate.json")
    mask = frame[..., 0] > 0
    seen, plain = (Monitor.load(bundle, lambda _, own=own: own)(frame) for own in (mask * kind(value), mask))
    assert (seen.reason, seen.score) == ("agree", plain.score)
    assert through_service(bundle, [frame], [mask * np.uint8(value)])[0]["gate_score"] == plain.score


def test_0_and_1_are_a_finding_where_the_primarys_files_held_255(tmp_path):
    bundle, frame = toy_bundle(tmp_path, False, mask_options("polyp=255")), toy_frame(2)
    ones = (frame[..., 0] > 0).astype(np.uint8)
    assert Monitor.load(bundle, lambda _: ones)(frame).reason == "agree"
    assert through_service(bundle, [frame], [ones])[0]["reason"] == "agree"


@pytest.mark.parametrize("referees", [[], ["second"]])
def test_a_crash_in_an_augmented_view_of_an_empty_frame_is_an_error(referees):
    answers = [NOTHING]
    gate = Gate(signal="tta_pairwise_dice", cutoff=0.5, referees=referees)
    seen = Monitor(lambda _: answers.pop(), lambda _: NOTHING, gate)(np.zeros((*SIZE, 3), np.uint8))
    assert (seen.verdict, seen.reason, "IndexError" in seen.error) == ("review", "error", True)


@pytest.mark.parametrize("signal", ["agreement_dice", "soft_agreement", "confidence"])
@pytest.mark.parametrize("side", [0, 1])
def test_lazy_nan_probabilities_are_an_error(signal, side):
    def sides():
        healthy = Prediction(NOTHING, np.zeros(SIZE))
        return [Prediction(NOTHING, lambda: np.full(SIZE, np.nan)) if at == side else healthy for at in (0, 1)]

    gate = Gate(signal=signal, cutoff=0.5, referees=["second"])
    assert gate.judge(*sides()).reason == "error"
    primary, referee = sides()
    assert Monitor(lambda _: primary, lambda _: referee, gate)(np.zeros((*SIZE, 3), np.uint8)).reason == "error"


@pytest.mark.parametrize("save_model", [save_channel_model, save_level_model])
@pytest.mark.parametrize("volume", [False, True])
def test_a_network_that_overflows_on_one_case_gives_an_error(save_model, volume, rbqe_cli, tmp_path, monkeypatch):
    """It adds 0 × sqrt(x × 0 − [the frame is white]), which is NaN on white frames alone."""
    monkeypatch.chdir(tmp_path)
    network = save_model(Path("model"), 0, (16, 16))
    model = onnx.load("model.onnx")
    model.graph.node[0].output[0] = "plain"
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(v), n) for n, v in (("top", 0.95), ("zero", 0)))
    steps = [("ReduceMin", ["frame"], "least"), ("Sub", ["top", "least"], "room"), ("Sqrt", ["room"], "root")]
    steps += [("Mul", ["root", "zero"], "nan"), ("Add", ["plain", "nan"], "logits")]
    model.graph.node.extend(onnx.helper.make_node(kind, inputs, [output]) for kind, inputs, output in steps)
    onnx.save(model, "model.onnx")
    for name, level in (("dark", 20), ("white", 255)):
        if volume:
            made_up_volumes.save(np.full((3, 16, 16), level, np.uint8), Path(f"cases/{name}.nii.gz"))
        else:
            save(Path(f"cases/{name}.png"), np.full((16, 16, 3), level, np.uint8))
    Gate(signal="confidence", cutoff=0.5, referees=[]).save("gate.json")
    options = ["--window", "0:255"] if volume else []
    options += ["--classes", "organ=1,lesion=2"] if save_model is save_level_model else []
    outcome = rbqe_cli("run", "cases", "--primary", network, "--gate", "gate.json", *options, "--out", "run")
    assert outcome.code == 1
    assert list(read_scores([Path("run/scores.csv")])["reason"]) == ["empty", "error"]


def test_a_gate_beside_a_bundle_takes_the_place_of_its_own(rbqe_cli, tmp_path):
    bundle, frame = toy_bundle(tmp_path), save(tmp_path / "a.png", toy_frame(2))
    Gate.load(bundle / "gate.json").model_copy(update={"cutoff": 0.95}).save(tmp_path / "strict.json")
    assert "accept (agree): 1" in rbqe_cli("run", frame, "--bundle", bundle, "--out", tmp_path / "run").out
    strict = rbqe_cli("run", frame, "--bundle", bundle, "--gate", tmp_path / "strict.json", "--out", tmp_path / "run")
    assert "review (disagree): 1" in strict.out
