"""A fitted bundle's learned signal, and its unfamiliar frames, on every route. SYNTHETIC, as in `test_fit.py`."""
# ruff: noqa: F811

import json

import numpy as np
import onnx
import pandas as pd
import pytest

import rbqe
from rbqe.core.errors import InputError
from rbqe.data.io.images import read_frame, write_image
from rbqe.gate.calibration.frames import frames_for
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.sources.cached import CachedSource
from rbqe.pipeline.sources.network import NetworkSource
from rbqe.predictors.formats.card import ModelCard
from rbqe.scores.primary import read_primary_scores
from rbqe.service.judge import Judge
from rbqe.service.schema import JudgeOptions
from rbqe.service.uploads import Upload
from rbqe.training.quick import sizes
from rbqe.training.quick.features import Encoder
from tests.workflows.test_fit import BOTH, fit, grader, site, write_discs  # noqa: F401


@pytest.fixture
def bundle(fit, site, tmp_path, monkeypatch):
    """Behind saved masks, so that the gate cannot prefer the primary's own confidence."""
    monkeypatch.setattr("rbqe.workflows.fit.folds.FOLDS", 2)
    monkeypatch.setattr(grader, "STEPS", 30)
    for path in (site / "validation/images").rglob("*.png"):
        write_image(tmp_path / "masks" / path.parent.name / path.name, read_frame(path)[..., 0] > 127)
    assert fit("--primary", f"mine={tmp_path / 'masks'}", *BOTH[2:]).code == 0
    return tmp_path / "bundle"


def test_unfamiliar_frames_go_to_review_on_every_route(bundle, rbqe_cli, site, tmp_path):
    usual = read_frame(site / "validation/images/p2-0/1.png")
    frames = {"usual": usual, "black": 0 * usual, "white": 0 * usual + 255, "bgr": usual[..., ::-1], "dark": usual // 5}
    frames = {name: np.ascontiguousarray(frame) for name, frame in frames.items()}
    for name, frame in frames.items():
        write_image(tmp_path / f"frames/{name}.png", frame)
        write_image(tmp_path / f"found/{name}.png", frame[..., 0] > 127)
    expected = dict.fromkeys(frames, "unfamiliar") | {"usual": "agree"}

    given = ("--bundle", bundle, "--primary", f"mine={tmp_path / 'found'}")
    assert rbqe_cli("run", tmp_path / "frames", *given, "--out", tmp_path / "out").code == 0
    gate, table = rbqe.Gate.load(bundle / "gate.json"), read_primary_scores(tmp_path / "out/scores.csv")
    monitor = rbqe.Monitor.load(bundle, lambda frame: frame[..., 0] > 127)
    referee, service = rbqe.load_predictor(bundle / "referee"), Judge(Bundle.open(bundle))

    def served(name):
        files = ((tmp_path / f"{folder}/{name}.png").read_bytes() for folder in ("frames", "found"))
        return service(Upload(*files), JudgeOptions())[1].reason

    assert expected == dict(pd.read_csv(table.path)[["image", "reason"]].to_numpy())
    assert expected == dict(frames_for(gate, table)[["image", "reason"]].to_numpy())
    assert expected == {name: monitor(frame).reason for name, frame in frames.items()}
    assert expected == {name: gate.judge(frame[..., 0] > 127, referee(frame)).reason for name, frame in frames.items()}
    assert expected == {name: served(name) for name in frames}

    with pytest.raises(InputError, match="needs the referee's own `Prediction`"):
        gate.judge(np.zeros((64, 64), dtype=bool), np.zeros((64, 64), dtype=bool))
    del table.rows["unfamiliarity"]
    assert set(frames_for(gate, table)["reason"]) == {"error"}
    (bundle / "gate.json").write_text(json.dumps(gate.model_dump() | {"unfamiliar_above": None}))
    assert rbqe.Gate.load(bundle / "gate.json").void_promise


def test_the_learned_dice_follows_the_true_dice_and_survives_the_cache(bundle, tmp_path):
    new = write_discs(tmp_path / "new", 1, seed=3)
    frame, truth = read_frame(new / "images/p3-0/1.png"), read_frame(new / "masks/p3-0/1.png")[..., 0] > 127
    source = CachedSource(NetworkSource("r", rbqe.load_predictor(bundle / "referee.onnx"), {}), tmp_path, (), False)
    first, cached = (source.masks(Case.of_array(frame), None).masks[""] for _ in range(2))
    for shift in (0, 6, 12, 30):
        mask = np.roll(truth, shift, axis=1)
        assert first.grade(mask).dice == pytest.approx((mask & truth).sum() / truth.sum(), abs=0.2)
        assert cached.grade(mask) == first.grade(mask)


def test_the_referee_runs_the_encoder_that_its_head_learnt_from(bundle, site, tmp_path):
    frame = read_frame(site / "validation/images/p2-0/1.png")
    learnt_from = Encoder(site / "encoder", sizes.STANDARD, tmp_path).features(frame)
    for path, backend in (("referee", "torch"), ("referee", "auto"), ("referee.onnx", "onnxruntime-cpu-int8")):
        referee = rbqe.load_predictor(bundle / path, backend)
        assert referee.identity.backend == "onnxruntime-cpu-int8"
        np.testing.assert_array_equal(referee(frame).features.astype(np.float16), learnt_from)
    assert "MatMulInteger" in {node.op_type for node in onnx.load(bundle / "referee.onnx").graph.node}
    assert rbqe.Monitor.load(bundle, lambda frame: frame[..., 0] > 127, backend="openvino")(frame).reason == "agree"


def test_a_gate_is_calibrated_on_a_backend_that_its_onnx_files_can_use(fit, tmp_path, monkeypatch):
    """PyTorch claims a GPU here, and a model that is put on it would fail."""
    assert fit(*BOTH[2:4], "--out", tmp_path / "other").code == 0
    monkeypatch.setattr("rbqe.predictors.engines.backends.has_cuda", lambda: True)
    card = ModelCard.load(path := tmp_path / "other/referee/rbqe-model.json")
    card.model_copy(update={"int8": False}).save(path)
    outcome = fit("--primary", f"mine={path.parent}", "--train", write_discs(tmp_path / "more", 4, 9), *BOTH[4:])
    assert outcome.code == 0 and "torch-cuda" not in outcome.err + (tmp_path / "bundle/gate.json").read_text()
