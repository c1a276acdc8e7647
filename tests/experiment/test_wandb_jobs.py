import socket

import pandas as pd
import pytest

from rbqe.core.errors import InputError
from rbqe.experiment.tracking import job as wandb_job
from rbqe.experiment.tracking import runs as tracking
from rbqe.experiment.tracking.runs import Tracking
from tests.experiment.offline_runs import read_offline_runs

pytestmark = pytest.mark.xdist_group("demo")


def test_each_job_is_a_finished_run_of_the_sweeps_group(demo):
    runs = read_offline_runs(demo.sweep / "wandb")
    jobs = {(run.config["referee"]["name"], run.config["threshold"]): run for run in runs if "referee" in run.config}
    assert (len(runs), len(jobs)) == (13, 12)
    assert len({run.run.run_id for run in runs}) == 13
    assert len({run.run.run_group for run in runs}) == 1
    assert {run.of("exit")[0].exit_code for run in runs} == {0}
    assert f"wandb sync {demo.sweep / 'wandb'}" in demo.printed
    assert "not MedSAM" in jobs["medsam-stand-in", 0.5].config["referee"]["origin"]

    run = jobs["unetpp", 0.7]
    metrics = pd.read_csv(demo.sweep / "metrics.csv").query("referee == 'unetpp' and threshold == 0.7")
    [auc] = metrics.query("signal == 'agreement_dice' and subset == 'benchmark' and stratum == 'all'").roc_auc
    scores = pd.read_csv(demo.sweep / "scores.csv").query("referee == 'unetpp'")
    assert run.config["synthetic"]
    assert run.logged["benchmark/agreement_dice/roc_auc"] == pytest.approx(auc)
    assert [row["agreement_dice"] for row in run.table("images")] == pytest.approx(list(scores.agreement_dice))
    assert list(run.table("roc_table")[-1].values()) == ["Centroid distance", 1, 1]
    assert run.table("risk_coverage_table")[0]["mean true Dice"] == pytest.approx(scores.true_dice.mean())


def test_no_name_path_or_frame_is_logged_unless_asked_for(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb_job, "TABLE_ROWS", 4)
    assert evaluate("logger=wandb").code == 0
    runs = read_offline_runs(tmp_path / "sweep/wandb")
    sent = b"".join(run.everything() for run in runs)
    for secret in ("Ward 7", "patient-", "private-frame", tmp_path.name):
        assert secret.encode() not in sent
    assert socket.gethostname() not in {run.run.host for run in runs}
    assert not [file for file in (tmp_path / "sweep/wandb").rglob("*") if "gallery" in file.name]
    [job] = [run for run in runs if run.run.job_type == "evaluate"]
    assert [row["image"] for key in ("images", "images_2") for row in job.table(key)] == [1, 2, 3, 4, 5, 6]

    assert evaluate("logger=wandb", "logger.share_names=true", into="named").code == 0
    assert any(b"patient-1/private-frame" in run.everything() for run in read_offline_runs(tmp_path / "named/wandb"))


def test_a_job_that_fails_ends_its_run_as_failed(evaluate, tmp_path):
    (evaluate.data / "images/patient-4/private-frame.png").write_bytes(b"")
    assert evaluate("logger=wandb").code == 1
    [run] = read_offline_runs(tmp_path / "sweep/wandb")
    assert run.of("exit")[0].exit_code == 1
    assert b"private-frame" not in run.everything()


@pytest.fixture
def closed_service(monkeypatch, tmp_path):
    """W&B's address is a port of this machine on which nothing listens, and nobody is logged in."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setattr(tracking, "_unreachable", False)
        wandb_job.wandb.teardown()
        yield
        wandb_job.wandb.teardown()


def test_it_is_online_only_where_the_user_is_logged_in(closed_service, monkeypatch, tmp_path):
    assert Tracking().resolved_mode == "offline"
    with pytest.raises(InputError, match="wandb login"):
        Tracking(mode="online")
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1\n  login user\n  password {'a' * 40}\n")
    assert Tracking().resolved_mode == "online"
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert Tracking().resolved_mode == "disabled"


def test_a_service_that_does_not_answer_costs_one_wait(closed_service, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_API_KEY", "a" * 40)
    monkeypatch.setattr(tracking, "CONNECT_SECONDS", 1)
    with Tracking().run(tmp_path, "job", "sweep", "evaluate", {}) as run:
        assert run.offline
    assert Tracking().resolved_mode == "offline"
