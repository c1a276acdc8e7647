"""The demo's trained models and its 12-job sweep, all on synthetic frames."""

import csv
from collections import Counter

import pandas as pd
import pytest
from scipy.stats import mannwhitneyu, spearmanr
from sklearn.metrics import roc_auc_score

from rbqe.data.datasets.phantoms import DOMAINS
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.scores.meta import load_meta

pytestmark = pytest.mark.xdist_group("demo")
TRAINED = ["yolo", "segformer", "unetpp"]
FRAMES = sum(domain.sequences * domain.frames_per_sequence for name, domain in DOMAINS.items() if "train" not in name)


def test_the_models_are_accurate_at_home_and_agreement_finds_the_failures_abroad(demo):
    for name in ("yolo_primary", *TRAINED):
        assert ModelCard.load(demo.out / "models/demo/seed-1" / name / CARD_NAME).held_out_dice > 0.85
    scores, metrics = (pd.read_csv(demo.sweep / name) for name in ("scores.csv", "metrics.csv"))
    familiar = scores[(scores.dataset == "synthetic-familiar") & scores.referee.isin(TRAINED)]
    assert min(familiar.true_dice.mean(), familiar.referee_dice.mean()) > 0.85
    headline = metrics.query("signal == 'agreement_dice' and subset == 'primary_nonempty' and stratum == 'all'")
    for name in (*TRAINED, "medsam-stand-in"):
        found = scores[(scores.referee == name) & (scores.primary_empty == 0)]
        agreement, failed = found.agreement_dice, found.true_dice < 0.5
        [reported] = headline.query("referee == @name and threshold == 0.5").roc_auc
        assert failed.sum() >= 8
        assert reported == pytest.approx(roc_auc_score(failed, -agreement))
        # Every trained referee must pass both checks. The one with random weights is the control, and must fail both.
        beats_chance = mannwhitneyu(agreement[failed], agreement[~failed], alternative="less").pvalue < 0.01
        follows_the_dice = spearmanr(agreement, found.true_dice).statistic > 0.45
        assert beats_chance == follows_the_dice == (name in TRAINED)
        # A second YOLO shares most of the primary's failures, as in the paper. Other architectures must do better.
        assert reported > 0.75 or name not in ("segformer", "unetpp")


def test_each_job_writes_its_tables_and_the_sweep_ends_with_one_of_each(demo):
    jobs = [pd.read_csv(demo.sweep / "jobs" / str(number) / "metrics.csv") for number in range(12)]
    assert all(set(job.subset) == {"all", "benchmark", "primary_nonempty", "both_nonempty"} for job in jobs)
    assert len({(job.referee.dropna().iloc[0], job.threshold[0]) for job in jobs}) == 12
    scores, comparisons = (pd.read_csv(demo.sweep / name) for name in ("scores.csv", "comparisons.csv"))
    assert scores.referee.value_counts().to_dict() == dict.fromkeys([*TRAINED, "medsam-stand-in"], FRAMES)
    assert scores.tta_pairwise_dice.notna().all()
    assert comparisons.p_delong.notna().any()
    assert "medsam-stand-in" not in {*comparisons["first"], *comparisons["second"]}
    assert demo.printed.count("report.html") == 1
    assert len(list(demo.sweep.glob("wandb/offline-run-*"))) == 13
    assert not [path for path in demo.out.rglob("*") if ":" in path.name]


def test_synthetic_frames_and_the_stand_in_are_named(demo):
    meta = load_meta(demo.sweep / "scores.csv")
    assert meta.synthetic
    assert meta.model("medsam-stand-in").coupled
    for shown in (demo.printed, (demo.sweep / "report.html").read_text()):
        assert "synthetic data" in shown.lower()
        assert "not MedSAM" in shown


def test_each_model_ran_once_per_image_and_a_second_sweep_runs_none(demo, rbqe_cli, passes, tmp_path):
    counts = Counter(demo.passes)
    assert len(counts) == 5 * FRAMES
    assert {(model, count) for (model, *_), count in counts.items()} == {
        ("yolo_primary", 9),  # The frame and its eight TTA views.
        *((referee, 1) for referee in (*TRAINED, "medsam-stand-in")),
    }
    again = ["evaluate", "-m", "profile=demo", f"output_dir={demo.out}", "logger=none", f"hydra.sweep.dir={tmp_path}"]
    assert rbqe_cli(*again, "referee=yolo,segformer,unetpp,medsam", "threshold=0.4").code == 0
    assert not passes
    assert (tmp_path / "scores.csv").read_bytes() == (demo.sweep / "scores.csv").read_bytes()


def test_the_benchmark_subset_is_the_same_for_every_referee(demo):
    rows = list(csv.DictReader((demo.sweep / "scores.csv").read_text().splitlines()))
    both_empty = {
        (row["dataset"], row["image"])
        for row in rows
        if (row["referee"], row["primary_empty"], row["referee_empty"]) == ("segformer", "1", "1")
    }
    assert both_empty
    assert all((row["in_benchmark"] == "0") == ((row["dataset"], row["image"]) in both_empty) for row in rows)
