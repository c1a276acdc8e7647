"""`rbqe fit` on SYNTHETIC frames, with a tiny random encoder: red discs on a noisy ground."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

import rbqe
from rbqe.core.hashing import pixels_sha256
from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.datasets.split import read_digests
from rbqe.data.io.images import read_frame, write_image
from rbqe.gate.record import Promise
from rbqe.predictors.formats.card import ModelCard
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.quick import features, grader, sizes, trainer
from rbqe.training.quick import site as site_training
from rbqe.workflows.fit.data import FitData, open_data
from rbqe.workflows.fit.folds import CrossFitted, deal_folds
from rbqe.workflows.fit.referee import trainer_for
from rbqe.workflows.fit.request import FitRequest
from tests.toy_models import save_channel_model

SIDE = 64


def write_discs(folder, patients, seed, colour=(230, 20, 20)):
    """Three frames a patient. The first has a large white decoy, which fools a primary that looks for much red."""
    random = np.random.default_rng(seed)
    for patient in range(patients):
        for number in range(3):
            frame, truth = random.integers(30, 90, (SIDE, SIDE, 3), dtype=np.uint8), np.zeros((SIDE, SIDE), np.uint8)
            if number == 0:
                frame[:, 40:] = 240
            cv2.circle(truth, (int(random.integers(14, 24)), int(random.integers(14, 50))), 11, 1, -1)
            frame[truth > 0] = colour
            write_image(folder / "images" / f"p{seed}-{patient}" / f"{number}.png", frame)
            write_image(folder / "masks" / f"p{seed}-{patient}" / f"{number}.png", truth > 0)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=8, num_attention_heads=1, num_hidden_layers=3, image_size=112)
    Dinov2Model(config).save_pretrained(home / "encoder")
    save_channel_model(home / "mine", 0, (SIDE, SIDE), gain=200)
    write_discs(home / "train", 4, seed=1)
    write_discs(home / "validation", 6, seed=2)
    return home


@pytest.fixture
def fit(rbqe_cli, site, tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "STANDARD", sizes.RefereeSize(InputSpec(size=112), 2 / 3))
    monkeypatch.setattr(trainer, "STEPS", 60)
    monkeypatch.setattr(site_training, "STEPS", 12)
    monkeypatch.setattr(grader, "STEPS", 12)
    monkeypatch.chdir(site)

    def run(*options):
        weights = () if "--weights" in options else ("--weights", "encoder")
        return rbqe_cli("fit", *weights, "--out", tmp_path / "bundle", *options)

    return run


BOTH = ("--primary", "mine.yaml", "--train", "train", "--validation", "validation")


def test_one_command_gives_a_bundle_that_catches_the_failures(fit, rbqe_cli, site, tmp_path):
    outcome, bundle = fit(*BOTH), tmp_path / "moved"
    assert outcome.code == 0, outcome.err
    assert "mine fails on 6 of 18 validation frames in 6 groups (33.3%)" in outcome.out
    assert "fit chose --review-share 0.34" in outcome.out and "6 labelled groups are too few" in outcome.out
    (tmp_path / "bundle").rename(bundle)
    assert "The review budget is 34%" in (bundle / "report.html").read_text()
    assert "data:image/jpeg" not in (bundle / "study.html").read_text()
    assert not [path for path in bundle.rglob("*") if path.suffix in (".png", ".jpg", ".npy")]

    new = write_discs(tmp_path / "new", 3, seed=3)
    assert rbqe_cli("run", new / "images", "--bundle", bundle, "--out", tmp_path / "results").code == 0
    rows, monitor = pd.read_csv(tmp_path / "results/scores.csv"), rbqe.Monitor.load(bundle)
    decoys = rows["image"].str.endswith("0")
    assert rows["gate_score"][decoys].max() < rows["gate_score"][~decoys].min()
    assert set(rows["verdict"][~decoys]) == {"accept"}
    assert [monitor(read_frame(new / "images" / f"{name}.png")).verdict for name in rows["image"]] == list(
        rows["verdict"]
    )


def test_work_is_kept_from_one_fit_to_the_next(fit, tmp_path, monkeypatch):
    bundle = tmp_path / "bundle"
    first = fit("--train", "train")
    assert first.code == 0 and "still needs your model, as --primary, and labelled frames" in first.out
    card = ModelCard.load(bundle / "referee/rbqe-model.json")

    refused = fit("--primary", "mine.yaml", "--validation", "validation", "--max-risk", 0.1)
    assert refused.code == 1 and "more groups like these" in refused.err and "has no gate yet" in refused.err
    assert "with the referee" in refused.out and not (bundle / "gate.json").exists()
    assert ModelCard.load(bundle / "referee/rbqe-model.json") == card

    monkeypatch.setattr(trainer, "train_head", None)
    assert fit(*BOTH, "--review-share", 0.5).code == 0
    monkeypatch.setattr("rbqe.pipeline.scorer.Scorer.predict", None)
    monkeypatch.setattr(site_training, "train_head", None)
    assert fit(*BOTH, "--review-share", 0.4).code == 0
    assert "keeps its earlier gate" in fit(*BOTH, "--max-risk", 0.1).err
    assert "nothing was changed" in fit("--train", "train").out
    assert rbqe.Gate.load(bundle / "gate.json").promise.level == 0.4


def test_real_time_replaces_the_referee_and_calibrates_the_one_that_will_run(fit, tmp_path):
    assert fit("--train", "train").code == 0
    assert "was made without --real-time" in fit(*BOTH[:2], *BOTH[4:], "--real-time").err
    assert fit(*BOTH, "--real-time").code == 0
    monitor = rbqe.Monitor.load(tmp_path / "bundle")
    assert monitor.verified and monitor.gate.models.referees["referee"].settings["size"] == 154
    assert monitor.gate.calibrated_on.rates["sensitivity"] == 1


@pytest.mark.parametrize("has_gpu", [True, False])
def test_full_effort_is_suggested_only_with_a_gpu(fit, monkeypatch, has_gpu):
    machine = SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: has_gpu), get_num_threads=lambda: 1)
    monkeypatch.setattr(trainer, "torch", machine)
    assert ("--effort full is within reach" in fit("--train", "train").err) == has_gpu


def test_a_killed_fit_does_not_compute_its_features_again(fit, tmp_path, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(trainer, "train_head", None)
        with pytest.raises(TypeError):
            fit("--train", "train")
    monkeypatch.setattr(features.Encoder, "_engine", None)
    assert fit("--train", "train").code == 0


def test_validation_alone_is_cross_fitted_behind_precomputed_masks(fit, site, tmp_path):
    for path in (site / "validation/images").rglob("*.png"):
        write_image(tmp_path / "masks" / path.parent.name / path.name, read_frame(path)[..., 0] > 127)
    outcome = fit("--primary", f"mine={tmp_path / 'masks'}", "--validation", "validation")
    assert outcome.code == 0, outcome.err
    assert (
        "cross-fitted" in outcome.out and "no row without a referee" in outcome.out and "--primary MASKS" in outcome.out
    )
    gate = rbqe.Gate.load(tmp_path / "bundle/gate.json")
    assert (gate.calibrated_on.folds, gate.signal, gate.calibrated_on.rates["sensitivity"]) == (5, "learned_dice", 1)
    assert len(ModelCard.load(tmp_path / "bundle/referee/rbqe-model.json").split.train) == 18


def test_full_effort_fine_tunes_the_encoder(fit, tmp_path, monkeypatch):
    tiny = {"size": 28, "epochs": 1, "tuned_blocks": 1, "lr": 1e-3}
    monkeypatch.setattr("rbqe.training.referee._BY_DEVICE", {"cpu": tiny, "cuda": tiny})
    monkeypatch.setattr("rbqe.workflows.fit.folds.FOLDS", 2)
    outcome = fit("--primary", "mine.yaml", "--validation", "validation", "--effort", "full")
    assert outcome.code == 0 and "with the referee" in outcome.out, outcome.err
    assert ModelCard.load(tmp_path / "bundle/referee/rbqe-model.json").family == "dinov2"
    assert rbqe.Gate.load(tmp_path / "bundle/gate.json").calibrated_on.frames == 18


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_all_that_a_referee_learns_from_is_in_its_key(site, tmp_path, effort):
    weights = shutil.copytree(site / "encoder", tmp_path / "encoder")
    usual = FitRequest(
        tmp_path, Promise(kind="review_share", level=0.1), str(weights), train=[site / "train"], effort=effort
    )

    def key(**changes):
        data = open_data(request := replace(usual, **changes))
        return trainer_for(request, data.train, data, tmp_path).key

    other_masks = shutil.copytree(site / "train", tmp_path / "train")
    write_image(other_masks / "masks/p1-0/0.png", np.ones((SIDE, SIDE), dtype=bool))
    keys = [key(), key(negatives=site / "validation"), key(train=[other_masks]), key(train=[site / "validation"])]
    keys.append(key(real_time=True) if effort == "quick" else key(effort="quick"))
    assert key() == keys[0]
    Dinov2Model(Dinov2Config.from_pretrained(weights)).save_pretrained(weights)
    assert len({*keys, key()}) == 6


def test_no_frame_is_predicted_by_a_referee_that_saw_its_group_or_its_copy(site, tmp_path):
    shutil.copytree(site / "validation", tmp_path / "data")
    shutil.copyfile(tmp_path / "data/images/p2-0/1.png", tmp_path / "data/images/p2-1/1.png")
    write_image(tmp_path / "data/images/p2-3/1.jpg", read_frame(tmp_path / "data/images/p2-2/1.png"))
    (tmp_path / "data/images/p2-3/1.png").unlink()
    twins = {"p2-0": "p2-1", "p2-1": "p2-0", "p2-2": "p2-3", "p2-3": "p2-2"}
    dataset = open_dataset(tmp_path / "data")
    data = FitData([], [], dataset, read_digests(dataset.samples))

    class Remembering:
        key = ""

        def predictor(self, samples):
            return lambda frame: samples

    referee = CrossFitted(Remembering(), deal_folds(dataset, data), data, rbqe.core.identity.ModelIdentity())
    referee.train_folds()
    for sample in dataset.samples:
        seen = referee(frame := sample.read()[0])
        assert len(seen) >= 12 and sample.group not in {other.group for other in seen}
        assert twins.get(sample.image[:4]) not in {other.image[:4] for other in seen}
        assert pixels_sha256(frame) not in {data.digests[other].frame for other in seen}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--primary", "mine.yaml"), "Give labelled frames"),
        (("--train", "absent"), "There is no file or folder absent"),
        (("--train", "validation", *BOTH[4:]), "are in --train too"),
        ((*BOTH, "--negatives", "validation"), "are in --negatives too"),
        ((*BOTH, "--out", "train/bundle"), "would mix with the input"),
        ((*BOTH, "--out", "encoder"), "is not a bundle"),
        ((*BOTH, "--max-risk", 0.1, "--sensitivity", 0.9), "exactly one"),
        ((*BOTH, "--real-time", "--effort", "full"), "cannot be used with --effort full"),
        ((*BOTH, "--weights", "./absent"), "There are no weights"),
    ],
)
def test_mistakes_are_refused_before_any_training(fit, tmp_path, options, message):
    outcome = fit(*options)
    assert outcome.code == 1 and message in outcome.err
    assert not (tmp_path / "bundle/referee").exists()


def test_a_promise_needs_groups_and_training_needs_objects(fit, site, tmp_path):
    for part in ("images", "masks"):
        shutil.copytree(site / "validation" / part / "p2-0", tmp_path / "flat" / part)
    assert "--independent-frames" in fit(*BOTH[:4], "--validation", tmp_path / "flat", "--max-risk", 0.1).err
    for path in (tmp_path / "flat/masks").iterdir():
        write_image(path, np.zeros((SIDE, SIDE), dtype=bool))
    assert "Every mask of flat is empty" in fit("--train", tmp_path / "flat").err
