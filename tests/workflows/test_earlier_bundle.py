"""A fit that replaces other models says how the two bundles compare. SYNTHETIC, as in `test_fit.py`."""
# ruff: noqa: F811

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import rbqe
from rbqe.core.identity import ModelIdentity
from rbqe.scores.primary import read_primary_scores
from rbqe.workflows.fit.earlier import AgainstEarlier, against_earlier
from tests.gate.tables import clinic, write, write_meta
from tests.workflows.test_fit import BOTH, fit, site, write_discs  # noqa: F401


def calibrated(folder, noise, weights, prefix=""):
    random = np.random.default_rng(0)
    rows = [
        row
        | {"agreement_dice": (1 - noise) * row["agreement_dice"] + noise * random.random()}
        | {"image_sha256": prefix + row["image"]}
        for row in clinic()
    ]
    write_meta(
        write(folder / "scores.csv", rows), ModelIdentity(weights_sha256="p"), ModelIdentity(weights_sha256=weights)
    )
    auc = roc_auc_score([row["true_dice"] < 0.5 for row in rows], [-row["agreement_dice"] for row in rows])
    gate = rbqe.calibrate(folder / "scores.csv", review_share=0.3, out=folder / "gate.json")
    return auc, (gate, read_primary_scores(folder / "scores.csv"))


def test_the_two_are_compared_on_the_same_frames(tmp_path):
    (poor, old), (good, new) = calibrated(tmp_path / "old", 0.6, "a"), calibrated(tmp_path / "new", 0.1, "b")
    change, back = against_earlier(tmp_path / "old", *new), against_earlier(tmp_path / "new", *old)
    assert change.aucs == pytest.approx((poor, good)) and 0 < change.gain_interval[0] < good - poor
    assert str(change).endswith("better than the earlier one.") and back.seems_worse and not change.seems_worse
    assert against_earlier(tmp_path / "new", *new) is None
    assert "cannot be compared" in str(against_earlier(tmp_path / "old", *calibrated(tmp_path / "far", 0, "c", "x")[1]))


def test_fit_says_so_and_keeps_an_earlier_bundle_that_seems_better(fit, tmp_path, monkeypatch):
    assert "earlier bundle" not in fit(*BOTH).err
    cutoff = rbqe.Gate.load(tmp_path / "bundle/gate.json").cutoff
    monkeypatch.setattr(AgainstEarlier, "seems_worse", True)
    said = fit(*BOTH, "--train", write_discs(tmp_path / "labelled", 2, seed=5)).err
    assert "Against the earlier bundle, on the same 18 validation frames" in said
    (kept,) = (tmp_path / "bundle").glob("earlier-*")
    assert rbqe.Monitor.load(kept).gate.cutoff == cutoff != rbqe.Gate.load(tmp_path / "bundle/gate.json").cutoff
