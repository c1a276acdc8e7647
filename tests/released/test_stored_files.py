"""What each release stored, and the names that its configurations hold, keep working. All of it is synthetic."""

import json
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import rbqe
from rbqe.data.io.images import read_frame
from rbqe.scores.meta import load_meta
from rbqe.scores.read import read_scores
from tests.made_up_files import read_rows
from tests.released.synthetic import TRAIN, write_inputs

RELEASED_TARGETS = """
    rbqe.load_predictor rbqe.data.selection.DataSelection rbqe.experiment.launch.RememberLaunch
    rbqe.experiment.private_ray.PrivateRay rbqe.experiment.tracking.Tracking rbqe.predictors.dinov2.build
    rbqe.predictors.medsam.load_medsam rbqe.predictors.segformer.build rbqe.predictors.unetpp.build
    rbqe.training.dense.DenseRecipe rbqe.training.job.Compute rbqe.training.yolo.YoloRecipe
    rbqe.data.datasets.selection.DataSelection rbqe.predictors.architectures.dinov2.build
    rbqe.predictors.architectures.medsam.load_medsam rbqe.predictors.architectures.segformer.build
    rbqe.predictors.architectures.smp.build rbqe.predictors.architectures.unetpp.build
    rbqe.training.lightning.recipe.DenseRecipe
"""
RUN = ("run", "clinic/images", "--primary", "clinic/mine", "--truth", "clinic/masks", "--groups", "folder")


@pytest.fixture(params=["d06e4db", "976fe1d"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / request.param, tmp_path / "stored"))
    write_inputs()


@pytest.mark.parametrize("model", ["models/segformer", "segformer.onnx"])
def test_the_model_and_its_export_give_the_stored_rows_under_the_stored_gate(stored, rbqe_cli, model):
    outcome = rbqe_cli(
        *RUN, "--referee", f"segformer={model}", "--gate", "gate.json", "--no-overlays", "--out", "again"
    )
    assert outcome.code == 0, outcome.err
    then, now = (pd.read_csv(f"{folder}/scores.csv") for folder in ("run", "again"))
    # Another CPU may round a pixel at the edge of a mask the other way.
    pd.testing.assert_frame_equal(now[then.columns], then, atol=0.02)
    clear = (then["agreement_dice"] - (cutoff := rbqe.Gate.load("gate.json").cutoff)).abs() > 0.02
    assert list((now["verdict"] == "accept")[clear]) == list((then["agreement_dice"] > cutoff)[clear])
    assert set(now["verdict"][clear]) == {"accept", "review"}


def test_the_table_opens_whole(stored):
    table, meta = read_scores([Path("run/scores.csv")]), load_meta(Path("run/scores.csv"))
    written = read_rows(Path("run/scores.csv"))
    assert set(written[0]) <= set(table)
    assert list(table["agreement_dice"]) == [float(row["agreement_dice"]) for row in written]
    assert meta.synthetic
    assert meta.model("segformer").identity.backend == "onnxruntime-cpu-fp32"


def test_the_gate_keeps_its_promise_and_its_cutoff(stored, rbqe_cli):
    gate, fields = rbqe.Gate.load("gate.json"), json.loads(Path("gate.json").read_text())
    assert (gate.cutoff, gate.promise.model_dump(exclude_unset=True)) == (fields["cutoff"], fields["promise"])
    assert not gate.void_promise
    assert gate.dice_estimate.model_dump() == fields["dice_estimate"]
    assert "promise kept" in rbqe_cli("verify", "gate.json", "run/scores.csv").out
    gate.save("again.json")
    assert rbqe.Gate.load("again.json") == gate
    monitor = rbqe.Monitor(
        lambda frame: frame[..., 0] > 127, rbqe.load_predictor("segformer.onnx", "onnxruntime"), gate
    )
    assert monitor(read_frame(Path("clinic/images/patient-0/0.png"))).verdict == "accept"


def test_the_review_marks_are_all_there(stored, rbqe_cli):
    [review] = json.loads(Path("run/scores.review.json").read_text())["reviews"]
    assert rbqe_cli(*RUN, "--referee", "models/segformer", "--backend", "onnxruntime", "--out", "run").code == 0
    assert rbqe_cli("review", "run/scores.csv", "--export", "decisions.csv").code == 0
    exported = {row["image"]: row["decision"] for row in read_rows(Path("decisions.csv"))}
    assert exported == {decision["image"]: decision["mark"] for decision in review["decisions"]}
    assert set(exported.values()) == {"right", "wrong"}


def test_the_model_counts_as_trained_by_its_released_recipe(stored, rbqe_cli):
    recipe = json.loads(Path("models/segformer/rbqe-model.json").read_text())["recipe"]
    Path("own/model").mkdir(parents=True)
    Path("own/model/released.yaml").write_text(json.dumps(recipe))
    outcome = rbqe_cli("train", "model=released", *TRAIN[2:6], "--config-dir", "own")
    assert (outcome.code, "already trained" in outcome.err) == (0, True), outcome.err


@pytest.mark.parametrize("target", RELEASED_TARGETS.split())
def test_each_released_target_is_found(target):
    module, _, name = target.rpartition(".")
    assert getattr(import_module(module), name).__name__ == name
