"""The referee learns from `--validation`. SYNTHETIC, as in `test_fit.py`, but this site's discs are yellow."""
# ruff: noqa: F811

import re
import shutil
from collections import Counter
from types import SimpleNamespace

import av
import pandas as pd
import pytest
import torch

import rbqe
from rbqe.core.hashing import pixels_sha256, short_hash
from rbqe.data.io.images import read_frame
from rbqe.gate.record import Promise
from rbqe.predictors.formats.card import ModelCard
from rbqe.training.quick import features
from rbqe.workflows.fit import calibration, folds
from tests.workflows.test_fit import BOTH, fit, site, site_training, write_discs  # noqa: F401


@pytest.fixture(autouse=True)
def briefly(fit, monkeypatch):
    monkeypatch.setattr(folds, "FOLDS", 2)
    monkeypatch.setattr(site_training, "STEPS", 40)


@pytest.fixture(scope="module")
def yellow(site):
    return write_discs(site / "yellow", 12, seed=5, colour=(200, 200, 20))


def card_of(bundle):
    return ModelCard.load(bundle / "referee/rbqe-model.json")


def frames_in(scores):
    return set(pd.read_csv(scores)["image_sha256"].map(short_hash))


def test_the_referee_learns_the_site_and_every_gate_on_its_scores_says_so(fit, rbqe_cli, yellow, tmp_path, monkeypatch):
    passes, engine = Counter(), features.Encoder._engine

    def counting(encoder):
        run = engine(encoder)
        return lambda batch: passes.update([batch.tobytes()]) or run(batch)

    monkeypatch.setattr(features.Encoder, "_engine", counting)
    outcome, bundle = fit(*BOTH[:5], yellow, "--classes", "disc=255"), tmp_path / "bundle"
    before, after = map(float, re.search(r"Its own Dice: (\S+) before, and (\S+) after", outcome.out).groups())
    assert after > before + 0.1 and "cross-fitted" in outcome.out and set(passes.values()) == {1}
    assert after == pytest.approx(pd.read_csv(bundle / "scores.csv")["referee_dice"].mean(), abs=1e-3)
    assert frames_in(bundle / "scores.csv") < set(card_of(bundle).split.train.values())
    assert rbqe.Monitor.load(bundle).verified and "was cross-fitted" in (bundle / "report.html").read_text()

    again = ("--signal", "soft_agreement", "--review-share", 0.5, "--out", tmp_path / "gate.json")
    assert "cross-fitted" in rbqe_cli("calibrate", bundle / "scores.csv", *again).out
    assert rbqe_cli("run", yellow / "images", "--bundle", bundle, "--out", tmp_path / "seen").code == 0
    assert "was trained or selected on 36" in rbqe_cli("calibrate", tmp_path / "seen/scores.csv", *again).err


@pytest.mark.parametrize(("kept", "spared"), [(5, 0), (1, 12)])
def test_a_certified_gate_rests_on_groups_that_its_referee_never_saw(
    fit, rbqe_cli, site, tmp_path, monkeypatch, kept, spared
):
    monkeypatch.setattr(folds, "KEPT_FOR_A_PROMISE", kept)
    data, bundle = write_discs(tmp_path / "data", 12, seed=6), tmp_path / "bundle"
    outcome = fit(*BOTH[:5], data, "--max-risk", 0.3, "--confidence", 0.6)
    assert outcome.code == 0 and "Certified" in outcome.out and "cross-fitted" not in outcome.out, outcome.err
    learnt = {name.split("/")[1] for name in card_of(bundle).split.train if name.startswith("site/")}
    rows = pd.read_csv(bundle / "scores.csv", index_col="image")
    assert (3 * len(learnt), len(rows)) == (spared, 36 - spared) and not learnt & {name[:-2] for name in rows.index}
    assert rbqe_cli("run", data / "images", "--bundle", bundle, "--out", tmp_path / "deployed").code == 0
    deployed = pd.read_csv(tmp_path / "deployed/scores.csv", index_col="image").loc[rows.index]
    assert list(deployed["learned_dice"]) == list(rows["learned_dice"])


def test_the_default_risk_is_never_certified_on_cross_fitted_scores(fit, yellow, tmp_path, monkeypatch):
    targets = []

    def spying(candidates, promise, choose=calibration.choose_signal):
        targets.append((promise.kind, len(list(tmp_path.glob("bundle/.fit/scored/cross-fitted")))))
        return choose(candidates, promise)

    monkeypatch.setattr("rbqe.workflows.fit.calibration.choose_signal", spying)
    assert "cross-fitted" in fit(*BOTH[:5], yellow, "--confidence", 0.6).out
    assert [cross_fitted for kind, cross_fitted in targets if kind == "max_risk"] == [0]


def test_the_spared_groups_are_a_third_at_most_and_do_not_depend_on_their_size(monkeypatch):
    monkeypatch.setattr(folds, "independent_units", lambda units, _: list(units))
    promise = Promise(kind="max_risk", level=0.1, confidence=0.9, bound="certified")

    def spared(sizes):
        units = [[SimpleNamespace(group=f"p{number}")] * size for number, size in enumerate(sizes)]
        return {sample.group for sample in folds.spare_frames(units, None, promise)}

    assert [len(spared([1] * count)) for count in (100, 110, 120, 300)] == [0, 0, 10, 100]
    assert spared(range(1, 301)) == spared(range(300, 0, -1))


def test_without_train_the_referee_is_again_the_one_that_never_saw_the_site(fit, yellow, tmp_path):
    assert fit("--train", "train", "--out", tmp_path / "plain").code == fit(*BOTH[:5], yellow).code == 0
    assert card_of(tmp_path / "bundle") != card_of(tmp_path / "plain")
    outcome = fit(*BOTH[:2], *BOTH[4:])
    assert outcome.code == 0 and "as it came from --train" in outcome.err and "cross-fitted" not in outcome.out
    assert card_of(tmp_path / "bundle") == card_of(tmp_path / "plain")
    assert fit(*BOTH[:2], *BOTH[4:]).code == 0 and card_of(tmp_path / "bundle") == card_of(tmp_path / "plain")


def test_a_referee_that_the_site_makes_worse_is_not_deployed(fit, tmp_path, monkeypatch):
    def spoilt(_sources, _steps, _unlearnt, head, _task):
        with torch.no_grad():
            head.classify[0].weight.neg_()
        return head

    monkeypatch.setattr(site_training, "train_head", spoilt)
    outcome = fit(*BOTH)
    assert "That is a loss" in outcome.out and "cross-fitted" not in outcome.out
    assert "tuned" not in card_of(tmp_path / "bundle").origin and rbqe.Monitor.load(tmp_path / "bundle").verified


def write_clip(path, folder):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, height=64, width=64, pix_fmt="bgr0")
        for image in sorted(folder.rglob("*.png")):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(read_frame(image), format="rgb24")))
        container.mux(stream.encode())
    return path


def test_unlabelled_frames_teach_only_where_both_models_agree_and_never_from_a_validated_patient(
    fit, site, tmp_path, monkeypatch
):
    new, filmed = (write_discs(tmp_path / f"new{seed}", 2, seed) / "images" for seed in (7, 8))
    shutil.copytree(write_discs(tmp_path / "later", 1, seed=9) / "images/p9-0", new / "p2-0")
    clips = write_clip(tmp_path / "a.mkv", filmed), write_clip(tmp_path / "copy.mkv", site / "validation/images/p2-1")
    command = (*BOTH, "--unlabelled", new, *clips, "--max-risk", 0.3, "--confidence", 0.7, "--bound", "approximate")
    outcome = fit(*command)
    assert "in --validation too, and are left out: p2-0, copy." in outcome.err and outcome.code == 0, outcome.err
    learnt = {own for name, own in card_of(tmp_path / "bundle").split.train.items() if name.startswith("unlabelled/")}
    without_decoy = [*new.glob("p7*/[12].png"), *filmed.glob("*/[12].png")]
    assert learnt == {short_hash(pixels_sha256(read_frame(path))) for path in without_decoy}
    assert "8 model-labelled frames" in card_of(tmp_path / "bundle").origin

    with monkeypatch.context() as nothing_new:
        nothing_new.setattr(site_training, "train_head", None)
        nothing_new.setattr(features.Encoder, "_engine", None)
        assert fit(*command).code == 0
    (new / "p7-0/1.png").unlink()
    assert "on 7 of" in fit(*command).err


def test_unlabelled_frames_leave_a_certified_promise_exact(fit, tmp_path):
    data, new = write_discs(tmp_path / "data", 12, seed=6), write_discs(tmp_path / "new", 2, seed=7)
    outcome = fit(*BOTH[:5], data, "--unlabelled", new, "--max-risk", 0.3, "--confidence", 0.6)
    assert "Certified" in outcome.out and "learnt from the unlabelled frames" in outcome.out, outcome.err
    bundle = tmp_path / "bundle"
    assert not frames_in(bundle / "scores.csv") & set(card_of(bundle).split.train.values())
    assert rbqe.Monitor.load(bundle).verified and "tuned on 4 model-labelled" in card_of(bundle).origin


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((*BOTH[:4], "--unlabelled", "validation"), "it needs --primary, --train and --validation"),
        ((*BOTH, "--unlabelled", "absent.mp4"), "There is no file or folder absent.mp4"),
        (("--primary", "validation/masks", *BOTH[2:], "--unlabelled", "train"), "and not saved masks"),
        ((*BOTH, "--unlabelled", "validation"), "No frame of --unlabelled can be learnt from"),
    ],
)
def test_unlabelled_frames_that_cannot_be_used_are_refused(fit, tmp_path, options, message):
    outcome = fit(*options)
    assert outcome.code == 1 and message in outcome.err and not (tmp_path / "bundle/referee").exists()
