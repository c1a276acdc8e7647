"""A second `rbqe fit` in one folder, and frames on both sides of it. SYNTHETIC, as in `test_fit.py`."""
# ruff: noqa: F811

import json
import shutil
from pathlib import Path

import cv2
import pandas as pd
import pytest

import rbqe
from rbqe.core.hashing import file_sha256
from rbqe.data.io.images import read_frame, write_image
from rbqe.predictors.formats.card import ModelCard
from rbqe.training.quick import trainer
from rbqe.workflows.fit import validation
from tests.faults import killed_at
from tests.workflows.test_bundle import as_if_killed, as_version_1, gate_and_models, visible_files
from tests.workflows.test_fit import BOTH, fit, site, write_discs  # noqa: F401

CROSS_FIT = ("--primary", "mine.yaml", "--validation", "validation")


@pytest.fixture(autouse=True)
def briefly(fit, monkeypatch):
    monkeypatch.setattr("rbqe.workflows.fit.folds.FOLDS", 2)
    monkeypatch.setattr(trainer, "STEPS", 25)


@pytest.fixture
def bundle(tmp_path):
    return tmp_path / "bundle"


def copy_frames(source, target, rename=lambda name: name, as_jpeg=False):
    """`rename` gives each frame's new name, or None to leave it out."""
    for path in Path(source, "images").rglob("*.png"):
        name = path.relative_to(Path(source, "images")).with_suffix("").as_posix()
        if new := rename(name):
            frame, truth = read_frame(path), read_frame(Path(source, "masks", f"{name}.png"))
            if as_jpeg:
                frame, truth = (cv2.resize(pixels, (128, 128)) for pixels in (frame, truth))
            write_image(target / "images" / f"{new}.{'jpg' if as_jpeg else 'png'}", frame)
            write_image(target / "masks" / f"{new}.png", truth[..., 0] > 127)
    return target


def answer(bundle):
    return rbqe.Gate.load(bundle / "gate.json").cutoff, list(pd.read_csv(bundle / "scores.csv")["soft_agreement"])


@pytest.mark.parametrize("change", ["--groups", "--negatives", "masks"])
def test_a_changed_cross_fit_gives_the_answer_of_a_fresh_folder(fit, bundle, tmp_path, change):
    flat = copy_frames("validation", tmp_path / "flat", lambda name: name.replace("/", "_"))
    command = (*CROSS_FIT[:3], flat)
    assert fit(*command).code == 0
    first = answer(bundle)
    if change == "--groups":
        rows = [f"{path.stem},{path.stem[:4]}" for path in (flat / "images").iterdir()]
        (tmp_path / "groups.csv").write_text("\n".join(["image,group", *rows]))
        command += ("--groups", tmp_path / "groups.csv")
    elif change == "--negatives":
        command += ("--negatives", "train/images")
    else:
        write_image(flat / "masks/p2-0_0.png", read_frame(flat / "images/p2-0_0.png")[..., 0] > 127)
    assert fit(*command).code == fit(*command, "--out", tmp_path / "fresh").code == 0
    assert answer(bundle) == answer(tmp_path / "fresh") != first
    assert "Cross-fitting" not in fit(*command, "--review-share", 0.5).err


def test_deleting_the_cache_changes_no_result(fit, bundle):
    assert fit(*CROSS_FIT).code == 0
    first = answer(bundle)
    for version in (2, 1):
        shutil.rmtree(bundle / ".fit")
        if version == 1:
            as_version_1(bundle)
            (bundle / "referee/training.json").unlink()
        again = fit(*CROSS_FIT)
        assert again.code == 0 and "referee 2 of 2" in again.err and answer(bundle) == first


def test_the_bundle_stays_as_it_is_until_a_new_one_has_a_gate(fit, site, bundle, tmp_path, monkeypatch):
    assert fit(*BOTH).code == 0
    for name in ("notes.txt", "referee/notes.txt"):
        (bundle / name).write_text("mine")
    other = ("--train", write_discs(tmp_path / "other", 2, seed=4))

    def unchanged():
        return {name: content for name, content in visible_files(bundle).items() if name.parts[0] != ".fit"}

    before = unchanged()
    alone = fit(*other)
    assert alone.code == 1 and "has a gate, which would not hold" in alone.err and "Training" not in alone.err
    refused = fit(*CROSS_FIT, *other, "--max-risk", 0.1)
    assert refused.code == 1 and "is unchanged, and keeps its earlier gate" in refused.err and unchanged() == before

    old = gate_and_models(bundle)
    monkeypatch.setattr(trainer, "train_head", None)
    with as_if_killed(bundle, tmp_path / "killed") as states:
        assert "in place of its earlier gate" in fit(*CROSS_FIT, *other).out
    new = gate_and_models(bundle)
    assert new[2] != old[2] and set(map(gate_and_models, states)) == {old, new}
    for state in states[2::8]:
        assert fit(*CROSS_FIT, *other, "--out", state).code == 0
        assert gate_and_models(state) == new and not [*state.rglob("*.partial*"), *state.glob(".update")]
        assert (state / "notes.txt").read_text() == (state / "referee/notes.txt").read_text() == "mine"

    listed = json.loads((bundle / "bundle.json").read_text())["files"]
    assert {"scores.csv", "report.html", "referee/head.safetensors"} < set(listed)
    assert all(file_sha256(bundle / name) == sha256 for name, sha256 in listed.items())
    frames = json.loads((bundle / "scores.meta.json").read_text())["frames"]["validation"]
    assert (bundle / frames).resolve() == site / "validation/images"


def test_a_process_that_is_killed_while_it_tidies_has_written_a_working_bundle(fit, bundle):
    assert fit(*BOTH).code == 0
    killed_at("rbqe.workflows.bundle.atomic_path", 2, "fit", *CROSS_FIT, "--review-share", 0.5, "--out", bundle)
    shutil.rmtree(bundle / ".fit")
    assert rbqe.Monitor.load(bundle).gate.promise.level == 0.5
    assert "nothing was changed" in fit("--train", "train").out
    assert rbqe.Gate.load(bundle / "gate.json").promise.level == 0.5


def test_every_training_set_is_used_though_their_files_have_the_same_names(fit, bundle, tmp_path):
    second = copy_frames(write_discs(tmp_path / "other", 2, seed=4), tmp_path / "train", lambda name: f"p1{name[2:]}")
    assert fit("--train", "train", "--train", second).code == 0
    card = ModelCard.load(bundle / "referee/rbqe-model.json")
    assert len(set(card.split.train.values())) == 18 and "18 frames of train + train" in card.origin


@pytest.mark.parametrize("side", ["--train", "--negatives", "a kept referee"])
def test_near_copies_are_left_out_and_shared_patients_are_named(fit, bundle, tmp_path, side):
    mixed = copy_frames("validation", tmp_path / "mixed", lambda name: name.replace("p2-5", "p1-3"))
    copy_frames("train", mixed, {"p1-0/1": "renamed/1", "p1-0/2": "renamed/2"}.get, as_jpeg=True)
    training = ("--train", "train")
    if side == "--negatives":
        training = ("--train", write_discs(tmp_path / "other", 2, seed=4), "--negatives", "train")
    elif side == "a kept referee":
        assert fit(*training).code == 0
        shutil.rmtree(bundle / ".fit")
        training = ()
    outcome = fit(*CROSS_FIT[:3], mixed, *training)
    assert "too: p1-3, renamed." in outcome.err and "2 of the 20 frames in --validation" in outcome.err
    assert not pd.read_csv(bundle / "scores.csv")["image"].str.startswith("renamed").any()
    assert len(pd.read_csv(bundle / "scores.csv")) == 18


@pytest.mark.parametrize(
    ("kept", "said"),
    [(lambda name: name.endswith("/0"), "With no good mask"), (lambda name: name == "p2-0/1", "cannot be told")],
)
def test_frames_of_one_kind_earn_the_referee_no_praise(fit, tmp_path, kept, said):
    outcome = fit(*BOTH[:5], copy_frames("validation", tmp_path / "few", lambda name: kept(name) and name))
    assert said in outcome.out and "nothing shows whether the referee helps" in outcome.out
    assert "Only 0.0% of the calibration frames go to review" in outcome.out
    assert not [claim for claim in ("ranks", "best separates", "No gate is needed", "About") if claim in outcome.out]


def test_tied_scores_earn_the_referee_no_praise(fit, monkeypatch):
    def tied(path, read=validation.read_primary_scores):
        table = read(path)
        table.rows[["learned_dice", "consensus_dice", "soft_dice_confidence", "confidence"]] = 0.8
        return table

    monkeypatch.setattr(validation, "read_primary_scores", tied)
    out = fit(*BOTH).out
    assert "No signal tells failures from good masks" in out and "best separates" not in out
    assert "is at least 0.8" in out and "Only 0.0% of the calibration frames go to review" in out
