"""Runs the code and the commands of docs/extending.md as they stand. Tiny models stand for those of the demo."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import directed_hausdorff
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import roc_auc_score

import rbqe
from rbqe.data.datasets.dataset import Sample
from rbqe.data.datasets.selection import DataSelection
from rbqe.data.datasets.split import read_digests, split_samples
from rbqe.data.io.images import read_frame
from rbqe.signals.catalog import temporary_signals
from tests.experiment.tiny_models import write_models
from tests.phantom_sets import write_set

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
QUICKER = ["data.sample=60", "tta=false", "logger=none", "backend=onnxruntime"]


@pytest.fixture
def follow(rbqe_cli, no_figures, monkeypatch, tmp_path):
    """Save a section's Python file in a new folder, and run the section's commands there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_models(Path("outputs/models/demo/seed-1"))

    def run(heading, example, most_lines=20):
        section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
        [code], [commands] = (re.findall(rf"```{kind}\n(.*?)```", section, re.DOTALL) for kind in ("python", "bash"))
        assert code == (ROOT / "examples" / example).read_text()
        assert len(code.splitlines()) + len(commands.splitlines()) < most_lines
        Path(Path(example).name).write_text(code)
        for _, *words in map(shlex.split, commands.splitlines()):
            result = rbqe_cli(*words, *{"evaluate": QUICKER, "train": ["logger=none"]}.get(words[0], []))
            assert result.code == 0, result.err

    with temporary_signals():
        yield run


def test_an_own_model_learns_and_is_a_referee(follow):
    follow("Your own model", "own_model/tiny_net.py")
    [scores] = map(pd.read_csv, Path("outputs/evaluate/demo").glob("*/scores.csv"))
    assert set(scores.referee) == {"tiny", "unetpp"}
    assert scores.query("referee == 'tiny' and dataset == 'synthetic-familiar'").referee_dice.mean() > 0.7


def test_an_own_signal_is_measured_studied_and_drives_a_gate(follow):
    follow("Your own signal", "own_signal/hausdorff.py")
    found = pd.read_csv("sweep/scores.csv").query("referee == 'unetpp' and primary_empty == 0")
    row = found.query("referee_empty == 0").iloc[0]
    frame = read_frame(Path(f"outputs/synthetic-data/{row.dataset}/images/{row.image}.png"))
    models = (
        rbqe.load_predictor(f"outputs/models/demo/seed-1/{name}", "onnxruntime") for name in (row.primary, "unetpp")
    )
    a, b = (np.argwhere(model(frame).mask) for model in models)
    assert row.hausdorff == pytest.approx(max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]) / 200, abs=1e-5)

    for table in ("sweep/metrics.csv", "study/metrics.csv"):
        metrics = pd.read_csv(table).query("signal == 'hausdorff' and referee == 'unetpp' and threshold == 0.5")
        [auc] = metrics.query("subset == 'primary_nonempty' and stratum == 'all'").roc_auc
        assert auc == pytest.approx(roc_auc_score(found.true_dice < 0.5, found.hausdorff))
    assert "hausdorff" in Path("study/comparisons.csv").read_text()
    assert rbqe.Gate.load("gate.json").signal == "hausdorff"


def test_a_fitted_signal_learns_from_the_training_split_and_its_gate_keeps_the_weights(follow, rbqe_cli, tmp_path):
    follow("A signal that learns", "own_signal/odd_colour.py", most_lines=30)
    data = DataSelection("outputs/synthetic-data", "synthetic-train")
    training = split_samples(read_digests(data.training_set().samples), seed=0).train

    def colour(frame, mask):
        return frame[mask].mean(0) - frame.reshape(-1, 3).mean(0)

    fitted = EmpiricalCovariance().fit([colour(*pair) for pair in map(Sample.read, training) if pair[1].any()])
    scores, primary = pd.read_csv("sweep/scores.csv"), "outputs/models/demo/seed-1/yolo_primary"
    row = scores.query("primary_empty == 0").iloc[0]
    images = Path(f"outputs/synthetic-data/{row.dataset}/images")
    frame = read_frame(images / f"{row.image}.png")
    [squared] = fitted.mahalanobis([colour(frame, rbqe.load_predictor(primary, "onnxruntime")(frame).mask)])
    assert row.odd_colour == pytest.approx(np.sqrt(squared), rel=0.005)
    assert pd.read_csv("sweep/tables/methods.csv").query("method == 'Odd colour'").extra_ms.min() > 0

    run = ["run", images, "--primary", primary, "--plugin", "odd_colour", "--backend", "onnxruntime"]
    assert rbqe_cli(*run, "--gate", "gate.json", "--out", "gated").code == 0
    assert pd.read_csv("gated/scores.csv").set_index("image").odd_colour[row.image] == row.odd_colour
    assert "odd_colour is left blank" in rbqe_cli(*run, "--out", "ungated").err

    meta = json.loads(Path("sweep/scores.meta.json").read_text())
    meta["own_signals"]["odd_colour"]["weights"] = "other"
    Path("sweep/scores.meta.json").write_text(json.dumps(meta))
    assert "other weights of odd_colour" in rbqe_cli("verify", "gate.json", "sweep/scores.csv").err
    assert (
        "the weights of odd_colour" in rbqe_cli("analyze", "sweep/scores.csv", "gated/scores.csv", "--out", "both").err
    )
    gate = json.loads(Path("gate.json").read_text())
    Path("gate.json").write_text(json.dumps(gate | {"own_signal": meta["own_signals"]["odd_colour"]}))
    assert rbqe.Gate.load("gate.json").void_promise


def test_the_frames_that_a_signal_has_learnt_from_are_not_scored(evaluate, no_figures, tmp_path):
    write_set(evaluate.data, 10, shift=0.5, name="patient-{}/private-frame")
    result = evaluate(f"plugins={ROOT / 'examples/own_signal/odd_colour.py'}")
    assert "leaves out 7 frames" in result.out and len(pd.read_csv(tmp_path / "sweep/scores.csv")) == 3
