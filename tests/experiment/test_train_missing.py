"""An evaluation trains the models that it lacks, if the user agrees."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from rbqe.experiment import launch
from rbqe.experiment.preflight import evaluation
from tests.experiment.tiny_models import write_model
from tests.phantom_sets import write_set

ROOT = Path(__file__).parents[2]
SWEEP = ["evaluate", "-m", "profile=cpu", "logger=none", "tta=false", "backend=onnxruntime", "data_dir=Ward 7"]


@pytest.fixture
def trained(no_hub, no_figures, monkeypatch, tmp_path):
    """A colour rule stands for each training. This lists the seed, the name and the configuration of each."""
    jobs = []

    def train(config):
        jobs.append((config.seed, config.model.name, config))
        write_model(Path(config.models_dir, config.model.name), 0.55 + len(jobs) / 100)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch, "_train_job", train)
    monkeypatch.setattr("rbqe.predictors.weights.fetch.check_weights", lambda *_: "at hand")
    write_set(tmp_path / "Ward 7", 6, shift=1.0)
    return jobs


def at_a_terminal(monkeypatch, typed):
    monkeypatch.setattr(evaluation, "can_ask", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))


def test_the_cards_two_commands_end_in_a_report(tmp_path):
    commands = [
        "train.py model=unetpp profile=demo",
        "evaluate.py -m referee=yolo,segformer,unetpp,medsam threshold=0.3,0.5,0.7 profile=demo train_missing=true",
    ]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}
    for script, *words in map(str.split, commands):
        command = [sys.executable, ROOT / script, *words]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
    assert re.findall(r"seed-1.(\w+).*, about \d+ seconds", result.stderr) == ["yolo_primary", "yolo", "segformer"]
    [report] = tmp_path.glob("outputs/evaluate/demo/*/report.html")
    assert re.search(r"Methods compared: .* \(SYNTHETIC DATA\)", result.stdout)
    assert "Methods compared" in report.read_text(encoding="utf-8")
    methods = pd.read_csv(report.parent / "tables/methods.csv").query("method == 'Agreement Dice'")
    assert set(methods.referee) == {"yolo", "segformer", "unetpp", "panel", "medsam-stand-in"}
    assert set(methods.query("stand_in == 1").referee) == {"medsam-stand-in"}


@pytest.mark.parametrize(
    ("typed", "agreed"), [("y\n", True), (" Yes \n", True), ("\n", False), ("n\n", False), ("", False)]
)
def test_a_terminal_is_told_the_times_and_asked(rbqe_cli, trained, monkeypatch, typed, agreed):
    at_a_terminal(monkeypatch, typed)
    write_model(Path("outputs/models/cpu/seed-1/unetpp"), 0.7)
    result = rbqe_cli(*SWEEP, "referee=yolo,unetpp")
    listed = result.err.partition("Train them now? [y/N]")[0]
    assert re.findall(r"seed-1.(.*), about \d+ seconds", listed) == ["yolo_primary (the primary)", "yolo"]
    assert [name for _, name, _ in trained] == (["yolo_primary", "yolo"] if agreed else [])
    assert (result.code, "Report: " in result.out) == (0 if agreed else 1, agreed)


@pytest.mark.parametrize("terminal", [False, True])
def test_nothing_is_trained_or_asked_without_a_terminal_or_after_a_no_beforehand(
    rbqe_cli, trained, monkeypatch, terminal
):
    if terminal:
        at_a_terminal(monkeypatch, "y\n")
    result = rbqe_cli(*SWEEP, *["train_missing=false"] * terminal)
    assert (result.code, trained, "[y/N]" in result.err) == (1, [], False)
    assert "add train_missing=true" in result.err


def test_each_seed_of_an_ensemble_is_trained_once_with_the_sweeps_data_and_logger(rbqe_cli, trained):
    result = rbqe_cli(
        *SWEEP, "primary=fpn18", "referee=quick,ensemble", "referee.size=3", "seed=1,2", "train_missing=true"
    )
    assert result.code == 0, result.err
    assert [job[:2] for job in trained] == [(1, "fpn18"), (2, "fpn18"), (3, "fpn18"), (1, "quick"), (2, "quick")]
    assert {(config.data.root, config.logger.mode) for *_, config in trained} == {("Ward 7", "disabled")}
    assert "also needs a primary" not in result.err


def test_no_model_is_trained_for_a_job_that_cannot_run_anyway(rbqe_cli, trained):
    result = rbqe_cli(*SWEEP, "threshold=50", "train_missing=true")
    assert (result.code, trained) == (1, [])


def test_a_variant_is_never_trained_by_a_guess(rbqe_cli, trained):
    write_model(Path("outputs/models/cpu/seed-1/mine"), 0.7)
    result = rbqe_cli(*SWEEP, "primary=mine", "referee=ensemble", "referee.size=2", "train_missing=true")
    assert (result.code, trained) == (1, []) and "model.name=mine seed=2" in result.err


def test_a_training_that_leaves_no_model_is_not_started_again(rbqe_cli, trained, monkeypatch):
    monkeypatch.setattr(launch, "_train_job", trained.append)
    assert (rbqe_cli(*SWEEP, "train_missing=true").code, len(trained)) == (1, 2)


def test_the_printed_command_keeps_the_launcher_so_that_nothing_trains_on_a_login_node(rbqe_cli, trained):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    result = rbqe_cli(*SWEEP, "hydra/launcher=slurm", "hydra.launcher.partition=gpu", "hydra.sweep.dir=results")
    assert re.search(r"rbqe train -m .* hydra/launcher=slurm hydra.launcher.partition=gpu\n", result.err)


@pytest.mark.parametrize("name", ["quick", "fpn18"])
def test_a_variant_may_keep_a_name_that_a_stock_model_got_later(rbqe_cli, trained, name):
    assert rbqe_cli("train", "model=unetpp", f"model.name={name}", "profile=demo").code == 0
