"""The field's baselines as choices of a sweep, and the gates that are made of them."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import rbqe
from rbqe.data.io.images import read_frame, write_image
from rbqe.predictors.dropout import dropout_passes
from rbqe.predictors.formats.card import CARD_NAME, DROPOUT_GRAPH_NAME, ModelCard
from rbqe.scores.meta import ScoresMeta
from tests.experiment.tiny_models import write_model
from tests.phantom_sets import write_set

pytestmark = pytest.mark.usefixtures("no_figures")
WITH_DROPOUT = """
from torch import nn

def build():
    features = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU())
    return nn.Sequential(features, nn.Dropout2d(0.4), nn.Conv2d(16, 1, 1))
"""


def pairwise_dice(masks):
    """SciPy leaves two empty masks undefined, and they count as 0."""
    return np.nan_to_num(1 - pdist([mask.ravel() for mask in masks], "dice")).mean()


def frame_of(evaluate, row):
    return read_frame(evaluate.data / f"images/{row.image}.png")


def test_an_ensemble_is_the_primarys_model_at_the_other_seeds(evaluate, passes, tmp_path):
    folders = [write_model(tmp_path / f"by-seed/seed-{seed}/unetpp", 0.56 + seed / 50) for seed in (1, 2, 3)]
    by_seed = f"models_dir={tmp_path}/by-seed/seed-${{seed}}"
    result = evaluate("-m", by_seed, "primary=unetpp", "referee=ensemble", "referee.size=3", "seed=1,2,3")
    assert result.code == 0, result.err
    scores = pd.read_csv(tmp_path / "sweep/scores.csv")
    assert set(scores.referee) == {"unetpp-ensemble-1", "unetpp-ensemble-2"} and len(passes) == 3 * 6
    models = [rbqe.load_predictor(folder, "onnxruntime") for folder in folders]
    for row in scores.itertuples():
        expected = pairwise_dice([model(frame_of(evaluate, row)).mask for model in models])
        assert row.ensemble_pairwise_dice == pytest.approx(expected)
    assert scores.ensemble_pairwise_dice.between(0.01, 0.99).any()
    row = pd.read_csv(tmp_path / "sweep/tables/methods.csv").query("method == 'Ensemble pairwise Dice'")
    assert list(row.seeds) == [3] and row.extra_ms.item() > 0


def test_an_ensemble_may_be_the_saved_masks_of_five_folds(evaluate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = {path.relative_to(evaluate.data / "images"): read_frame(path) for path in evaluate.data.glob("images/*/*")}
    masks = {
        name: [frame[..., 1] > np.quantile(frame[..., 1], 0.5 + fold / 10) for fold in range(5)]
        for name, frame in frames.items()
    }
    for name, folds in masks.items():
        for fold, mask in enumerate(folds):
            write_image(Path(f"fold_{fold}", name), mask)
    folds = ["primary=file", "primary.path=fold_0", "referee=ensemble", "referee.paths=[fold_1,fold_2,fold_3,fold_4]"]
    result = evaluate(*folds, "signal=ensemble_pairwise_dice")
    assert result.code == 0 and "The AUC of Ensemble pairwise Dice" in result.out, result.err
    for row in pd.read_csv("sweep/scores.csv").itertuples():
        assert row.ensemble_pairwise_dice == pytest.approx(pairwise_dice(masks[Path(f"{row.image}.png")]))


def test_a_gate_on_an_ensemble_needs_exactly_its_members_whatever_else_the_sweep_holds(evaluate, tmp_path):
    write_set(evaluate.data, 20, shift=0.5, name="patient-{}/private-frame")
    assert (
        evaluate(
            "-m", "referee=segformer,ensemble", f"referee.paths=[{evaluate.models}/yolo,{evaluate.models}/unetpp]"
        ).code
        == 0
    )
    members = {
        f"yolo_primary-ensemble-{number}": evaluate.models / name for number, name in enumerate(("yolo", "unetpp"), 1)
    }

    def gate(*referees):
        return rbqe.calibrate(
            tmp_path / "sweep/scores.csv", referee=referees, signal="ensemble_pairwise_dice", review_share=0.5
        )

    for wrong in ([*members][:1], ["yolo_primary-ensemble-1", "segformer"]):
        with pytest.raises(rbqe.RbqeError, match="exactly the referees of the gate"):
            gate(*wrong)
    row = pd.read_csv(tmp_path / "sweep/scores.csv").query("referee != 'segformer' and primary_empty == 0").iloc[0]
    monitor = rbqe.Monitor(evaluate.models / "yolo_primary", members, gate(*members))
    assert monitor(frame_of(evaluate, row)).score == pytest.approx(row.ensemble_pairwise_dice)


def test_a_model_that_a_user_has_named_ensemble_is_still_that_model(evaluate, tmp_path):
    write_model(evaluate.models / "ensemble", 0.55)
    assert evaluate("referee=ensemble").code == 0
    assert set(pd.read_csv(tmp_path / "sweep/scores.csv").referee) == {"ensemble"}


def test_a_primary_without_dropout_is_named_and_the_rest_is_measured(evaluate, tmp_path):
    result = evaluate("mc_dropout=true")
    assert result.code == 0 and "MC dropout is left out, since yolo_primary has no dropout layer" in result.out
    assert "mc_dropout_entropy" not in pd.read_csv(tmp_path / "sweep/scores.csv")


def test_a_users_own_network_runs_under_dropout_without_its_code_and_drives_a_gate(
    evaluate, rbqe_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("with_dropout.py").write_text(WITH_DROPOUT)
    own = ["model=custom", "model.name=own", "model.network._target_=with_dropout.build", "model.optimizer.lr=0.05"]
    places = [f"data_dir={write_set(tmp_path / 'training', 30, seed=3)}", f"models_dir={evaluate.models}"]
    assert rbqe_cli("train", *own, *places, "model.size=64", "model.epochs=8", "logger=none").code == 0
    Path("with_dropout.py").unlink()
    write_set(evaluate.data, 20, shift=0.3, name="patient-{}/private-frame")
    result = evaluate("primary=own", "mc_dropout=true")
    assert result.code == 0, result.err

    scores, model = pd.read_csv("sweep/scores.csv"), rbqe.load_predictor(evaluate.models / "own", "onnxruntime")
    thinned = dropout_passes(model, 10)
    expected = [pairwise_dice([each(frame_of(evaluate, row)).mask for each in thinned]) for row in scores.itertuples()]
    assert list(scores.mc_dropout_pairwise_dice) == pytest.approx(expected) and 0.1 < np.median(expected) < 0.99
    assert ScoresMeta.load("sweep/scores.meta.json").model("own").dropout_seconds_per_frame > 0

    gate = rbqe.calibrate(Path("sweep/scores.csv"), referee="none", signal="mc_dropout_entropy", review_share=0.5)
    monitor = rbqe.Monitor(model, {}, gate)
    found = scores.query("primary_empty == 0").iloc[0]
    assert monitor(frame_of(evaluate, found)).score == pytest.approx(found.mc_dropout_entropy)
    with pytest.raises(rbqe.RbqeError, match="no dropout layer"):
        rbqe.Monitor(lambda frame: model(frame), {}, gate)
    (evaluate.models / "own" / DROPOUT_GRAPH_NAME).write_bytes(b"damaged")
    assert "is missing or damaged" in evaluate("primary=own", "mc_dropout=true").err


def test_the_quick_referee_differs_by_seed_and_brings_its_two_baselines(evaluate, rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rbqe.training.quick.trainer.STEPS", 20)
    monkeypatch.setattr("rbqe.training.quick.grader.STEPS", 20)
    encoder = Path(__file__).parents[1] / "released/976fe1d/encoder"
    patch = json.loads((encoder / "config.json").read_text())["patch_size"]
    settings = [f"data_dir={write_set(tmp_path / 'training', 12, seed=3)}", f"output_dir={tmp_path}/out", "logger=none"]
    result = rbqe_cli(
        "train", "-m", "model=quick", f"model.weights={encoder}", f"model.size={6 * patch}", "seed=1,2", *settings
    )
    assert result.code == 0, result.err
    folders = sorted(tmp_path.glob("out/models/paper/seed-*/quick"))
    first, second = (ModelCard.load(folder / CARD_NAME) for folder in folders)
    assert first.weights_sha256 != second.weights_sha256 and first.split == second.split and first.split.held_out

    folders[0].rename(evaluate.models / "quick")
    assert evaluate("referee=quick").code == 0
    row = pd.read_csv(tmp_path / "sweep/scores.csv").query("primary_empty == 0").iloc[0]
    primary, quick = (rbqe.load_predictor(evaluate.models / name, "onnxruntime") for name in ("yolo_primary", "quick"))
    frame = frame_of(evaluate, row)
    assert (row.learned_dice, row.unfamiliarity) == pytest.approx(quick(frame).grade(primary(frame).mask), rel=1e-4)
    assert {"Quality regressor", "Mahalanobis distance"} < set(
        pd.read_csv(tmp_path / "sweep/tables/methods.csv").method
    )
