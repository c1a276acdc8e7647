"""The check before any work."""

import re
import shlex
import subprocess
import sys

import pytest

from rbqe.experiment import launch
from tests.experiment.tiny_models import write_model
from tests.phantom_sets import write_set

CARD = ["evaluate", "-m", "referee=yolo,segformer,unetpp,medsam", "threshold=0.3,0.5,0.7"]
REFUSED_WITHOUT_TORCH = """
import contextlib, sys
from rbqe.cli.main import main

for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main(command.split())
assert not (heavy := {"torch", "lightning", "transformers", "wandb", "pandas"} & sys.modules.keys()), heavy
"""


@pytest.fixture(autouse=True)
def new_machine(no_hub, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty-hub"))


@pytest.fixture
def trained(monkeypatch):
    """Stands for the training itself, and keeps each job's configuration."""
    configs = []
    monkeypatch.setattr(launch, "_train_job", configs.append)
    return configs


def commands(message):
    return [shlex.split(line) for line in re.findall(r"^ +((?:rbqe|curl|hf) .*)$", message, re.MULTILINE)]


def test_one_refusal_lists_all_that_is_missing_and_imports_nothing_heavy(tmp_path):
    command = [sys.executable, "-c", REFUSED_WITHOUT_TORCH, " ".join(CARD), "train -m model=yolo,unetpp"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    _, evaluation, training = result.stderr.split("Error: Nothing was started")
    assert [words[3] for words in commands(evaluation)] == [
        *("CVC-ClinicDB", "Kvasir-SEG", "medsam_vit_b.pth", "yolov8n-seg.pt", "--local-dir", "--local-dir"),
        "model=yolo_primary,yolo,segformer,unetpp",
    ]
    assert [words[3] for words in commands(training)] == ["Kvasir-SEG", "yolov8n-seg.pt", "--local-dir"]
    assert not list(tmp_path.iterdir())


def test_the_printed_command_trains_what_is_missing_where_the_sweep_looks_for_it(rbqe_cli, trained, tmp_path):
    write_set(tmp_path / "Ward 7")
    write_model(tmp_path / "my runs/models/cpu/seed-2/unetpp", 0.6)
    result = rbqe_cli(*CARD, "profile=cpu", "seed=2", "data_dir=Ward 7", "output_dir=my runs", "referee.weights=null")
    [command] = commands(result.err)
    assert (result.code, "yolo_primary (the primary)" in result.err) == (1, True)
    assert rbqe_cli(*command[1:]).code == 0
    assert [config.model.name for config in trained] == ["yolo_primary", "yolo", "segformer"]
    assert {(config.models_dir, config.data.root) for config in trained} == {("my runs/models/cpu/seed-2", "Ward 7")}


def test_training_one_referee_says_at_once_what_the_sweep_will_need(rbqe_cli, trained):
    result = rbqe_cli("train", "model=unetpp", "profile=demo")
    assert (result.code, len(trained)) == (0, 1)
    assert commands(result.err) == [["rbqe", "train", "-m", "model=yolo_primary,yolo,segformer", "profile=demo"]]


def test_a_model_without_its_weights_is_announced_and_the_others_are_trained(rbqe_cli, trained, tmp_path):
    result = rbqe_cli(
        "train", "-m", "model=unetpp,yolo_primary", "profile=cpu", f"data_dir={write_set(tmp_path / 'a')}"
    )
    assert (result.code, [config.model.name for config in trained]) == (1, ["yolo_primary"])
    assert "1 of the 2 jobs cannot run" in result.err


@pytest.mark.parametrize("models", ["unetpp", "unetpp,segformer"])
def test_variants_need_names_and_the_suggested_one_works(rbqe_cli, trained, models):
    sweep = ["train", "-m", f"model={models}", "model.size=64,96", "profile=demo"]
    refusal = rbqe_cli(*sweep)
    assert (refusal.code, trained) == (1, [])
    assert rbqe_cli(*sweep, *shlex.split(refusal.err.splitlines()[-1])).code == 0
    assert len(trained) == 2 * len(models.split(","))


def test_hydras_own_ways_to_sweep_still_work(rbqe_cli, trained, tmp_path):
    (tmp_path / "configs/experiment").mkdir(parents=True)
    (tmp_path / "configs/experiment/seeds.yaml").write_text(
        "# @package _global_\nhydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      seed: range(1,4)\n"
    )
    own = ["--config-dir", "configs", "+experiment=seeds", "output_dir=out", "data_dir=${hydra:runtime.cwd}"]
    assert rbqe_cli("train", "profile=demo", "hydra.sweeper.max_batch_size=2", *own).code == 0
    assert [config.seed for config in trained] == [1, 2, 3]
    assert len({config.sweep_id for config in trained}) == 1
    assert len(list(tmp_path.glob("out/train/demo/*/jobs/*/.hydra/config.yaml"))) == 3
    assert "name: unetpp" in rbqe_cli("train", "model=unetpp", "--cfg", "job").out


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins for Slurm's commands are shell scripts")
def test_a_slurm_that_is_absent_keeps_no_accounts_or_refuses_is_explained(rbqe_cli, monkeypatch, tmp_path):
    pytest.importorskip("submitit")
    sweep = "train", "-m", "profile=demo", "hydra/launcher=slurm"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "login node" in rbqe_cli(*sweep).err
    for name in ("sbatch", "srun", "sacct"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{name}: error: Invalid generic resource' >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    result = rbqe_cli(*sweep)
    assert result.code == 1
    assert "keeps no job accounts" in result.err
    assert "hydra.launcher.gpus_per_node=1" in result.err


def test_test_sets_that_will_be_left_out_are_announced(rbqe_cli, tmp_path):
    write_set(tmp_path / "data/CVC-300")
    [command, *_] = commands(rbqe_cli("evaluate", "profile=cpu").err)
    assert command[3:6] == ["CVC-ClinicDB", "CVC-ColonDB", "ETIS-LaribPolypDB"]


@pytest.mark.parametrize(
    ("command", "causes"),
    [
        ("train model=resnet", ["no model named resnet. Choose from: ", "unetpp"]),
        ("train profile=fast", ["no profile named fast. Choose from: cpu, demo, paper"]),
        ("train model.epoch=3 sead=2", ["Did you mean model.epochs?", "Did you mean seed?"]),
        ("train -m model=yolo,unetpp model.optimizer.lr=1", ["no setting model.optimizer.lr for model=yolo."]),
        ("train model=unetpp model.name=yolo profile=demo", ["name of another model"]),
        ("train model=yolo,unetpp", ["Add -m"]),
        ("train unetpp", ["KEY=VALUE"]),
        ("train profile=demo seed=-1 logger.mode=on", ["seed must be", "logger.mode must be"]),
        ("train profile=demo model=unetpp model.network._target_=absent.Net", ["Put absent.py in the working folder"]),
        ("train output_dir=${nowhere}", ["output_dir cannot be used"]),
        ("train ~seed models_dir=m", ["seed is missing"]),
        ("evaluate -m referee=unet,vgg", ["no referee named unet,", "no referee named vgg,"]),
        ("evaluate -m thresholds=0.3,0.5", ["Did you mean threshold?"]),
        ("evaluate -m threshold=interval(0,1)", ["List the values"]),
        ("evaluate plugins=[absent]", ["plug-in absent cannot be loaded"]),
        ("train model=custom", ["model.name needs a value", "model.network._target_ needs a value"]),
        ("evaluate --config-dir absent", ["no folder absent"]),
        ("evaluate train_missing=yes mc_dropout=10", ["train_missing must be true or false", "mc_dropout must be"]),
        ("evaluate signal=entropy", ["no signal 'entropy'"]),
        ("evaluate signal=[agreement_dice,mc_dropout_entropy]", ["only with mc_dropout=true"]),
        ("evaluate referee=ensemble referee.size=1", ["from 2 to 20"]),
        ("evaluate referee=ensemble primary=file primary.path=a", ["List the other members"]),
        ("evaluate referee=ensemble referee.paths=[a,b]", ["no model at a. Correct referee.paths."]),
        ("evaluate -m referee=ensemble referee.size=3,5", ["Two different models of this sweep are named ensemble"]),
        ("evaluate primary=yolo referee=yolo", ["primary's own weights"]),
    ],
)
def test_a_mistake_gets_a_plain_message_and_starts_nothing(rbqe_cli, tmp_path, command, causes):
    result = rbqe_cli(*command.split())
    assert result.code == 1
    assert all(cause in result.err for cause in causes), result.err
    assert not list(tmp_path.iterdir())
