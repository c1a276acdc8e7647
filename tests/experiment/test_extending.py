"""Runs the code and the commands of docs/extending.md as they stand. Tiny models stand for those of the demo."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import directed_hausdorff
from sklearn.metrics import roc_auc_score

import rbqe
from rbqe.data.io.images import read_frame
from rbqe.signals.catalog import temporary_signals
from tests.experiment.tiny_models import write_models

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
QUICKER = ["data.sample=60", "tta=false", "logger=none", "backend=onnxruntime"]


@pytest.fixture
def follow(rbqe_cli, no_figures, monkeypatch, tmp_path):
    """Save a section's Python file in a new folder, and run the section's commands there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_models(Path("outputs/models/demo/seed-1"))

    def run(heading, example):
        section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
        [code], [commands] = (re.findall(rf"```{kind}\n(.*?)```", section, re.DOTALL) for kind in ("python", "bash"))
        assert code == (ROOT / "examples" / example).read_text()
        assert len(code.splitlines()) + len(commands.splitlines()) < 20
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
