"""What a sweep's runs hold, read back from real offline runs."""

import socket

import pandas as pd
import pytest

from rbqe.experiment.tracking import job as wandb_job
from tests.experiment.offline_runs import read_offline_runs
from tests.phantom_sets import write_set

pytestmark = pytest.mark.usefixtures("service")


def test_each_job_is_a_finished_run_of_the_sweeps_group(evaluate, no_figures, tmp_path):
    sweep = tmp_path / "sweep"
    write_set(evaluate.data, 30, shift=1.0, name="patient-{}/private-frame")
    result = evaluate("-m", "logger=wandb", "referee=unetpp,medsam", "referee.weights=null", "threshold=0.5,0.7")
    runs = read_offline_runs(sweep / "wandb")
    jobs = {(run.config["referee"]["name"], run.config["threshold"]): run for run in runs if "referee" in run.config}
    assert (len(runs), len(jobs)) == (5, 4)
    assert len({run.run.run_id for run in runs}) == 5
    assert len({run.run.run_group for run in runs}) == 1
    assert {run.of("exit")[0].exit_code for run in runs} == {0}
    assert f"rbqe publish {sweep}" in result.err
    assert "not MedSAM" in jobs["medsam-stand-in", 0.5].config["referee"]["origin"]

    run = jobs["unetpp", 0.7]
    metrics = pd.read_csv(sweep / "metrics.csv").query("referee == 'unetpp' and threshold == 0.7")
    [auc] = metrics.query("signal == 'agreement_dice' and subset == 'benchmark' and stratum == 'all'").roc_auc
    scores = pd.read_csv(sweep / "scores.csv").query("referee == 'unetpp'")
    assert run.config["synthetic"]
    assert run.logged["benchmark/agreement_dice/roc_auc"] == pytest.approx(auc)
    assert [row["agreement_dice"] for row in run.table("images")] == pytest.approx(list(scores.agreement_dice))
    assert ["Centroid distance", 1, 1] in [list(row.values()) for row in run.table("roc_table")]
    assert run.table("risk_coverage_table")[0]["mean true Dice"] == pytest.approx(scores.true_dice.mean())


def test_no_name_path_or_frame_is_logged_unless_asked_for(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb_job, "TABLE_ROWS", 4)
    assert evaluate("logger=wandb").code == 0
    runs = read_offline_runs(tmp_path / "sweep/wandb")
    sent = b"".join([*(run.everything() for run in runs), (tmp_path / "sweep/wandb_report.json").read_bytes()])
    for secret in ("Ward 7", "St Anne", "patient-", "private-frame", tmp_path.name):
        assert secret.encode() not in sent
    assert socket.gethostname() not in {run.run.host for run in runs}
    assert not [file for file in (tmp_path / "sweep/wandb").rglob("*") if "gallery" in file.name]
    [job] = [run for run in runs if run.run.job_type == "evaluate"]
    assert [row["image"] for key in ("images", "images_2") for row in job.table(key)] == [1, 2, 3, 4, 5, 6]


def test_names_are_logged_when_asked_for(evaluate, no_figures, tmp_path):
    assert evaluate("logger=wandb", "logger.share_names=true").code == 0
    sent = b"".join(run.everything() for run in read_offline_runs(tmp_path / "sweep/wandb"))
    assert b"patient-1/private-frame" in sent
    assert b"St Anne" in sent


def test_a_job_that_fails_ends_its_run_as_failed(evaluate, tmp_path):
    for frame in evaluate.data.glob("images/*/*"):
        frame.write_bytes(b"")
    assert evaluate("logger=wandb").code == 1
    [run] = read_offline_runs(tmp_path / "sweep/wandb")
    assert run.of("exit")[0].exit_code == 1
    assert b"private-frame" not in run.everything()
