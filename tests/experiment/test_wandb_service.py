"""The real W&B client, set up with its own commands, against a stand-in server on loopback."""

import json
import shutil
from pathlib import Path

import pytest
import wandb
from click.testing import CliRunner
from wandb.cli.cli import cli

from rbqe.core.errors import InputError
from rbqe.experiment.tracking.report import PLAN_FILE
from rbqe.experiment.tracking.runs import Tracking, waiting_runs
from tests.experiment.wandb_server import KEY

pytestmark = [pytest.mark.usefixtures("service"), pytest.mark.filterwarnings("ignore:Pydantic V1 style")]


def wandb_command(*arguments):
    """The teardown makes wandb read its files again, as a new process would."""
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 0, result.output
    wandb.teardown()


def one_run(folder, sweep=None, **settings):
    with Tracking(**settings).run(folder, "job", sweep or folder.name, "train", {}) as run:
        run.log({"loss": 1})
        return "offline" if run.offline else "online"


def test_the_mode_follows_the_users_login_and_settings(monkeypatch):
    assert Tracking().resolved_mode == "offline"
    with pytest.raises(InputError, match="wandb login"):
        Tracking(mode="online")
    wandb_command("login", KEY)
    assert Tracking().resolved_mode == "online"
    wandb_command("offline")
    assert (Tracking().resolved_mode, Tracking(mode="online").resolved_mode) == ("offline", "online")
    wandb_command("disabled")
    assert Tracking().resolved_mode == "disabled"
    monkeypatch.setenv("WANDB_MODE", "online")
    wandb.teardown()
    assert Tracking().resolved_mode == "online"


def test_after_wandb_offline_nothing_is_sent(service, tmp_path):
    wandb_command("login", KEY)
    wandb_command("offline")
    service.reset()
    assert (one_run(tmp_path), service.received) == ("offline", [])


def test_the_project_is_the_users_own_unless_the_config_names_one(service, monkeypatch, tmp_path):
    for name, value in {"API_KEY": KEY, "PROJECT": "polyps", "ENTITY": "team", "RUN_ID": "same"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    assert [one_run(tmp_path), one_run(tmp_path, project="other")] == ["online", "online"]
    assert [run["project"] for run in service.runs.values()] == ["polyps", "other"]
    assert b'"entity":"team"' in service.everything()


def test_an_online_sweep_prints_the_links_of_its_runs_and_its_report(evaluate, no_figures, service, tmp_path):
    wandb_command("login", KEY)
    result = evaluate("logger=wandb")
    assert result.code == 0
    assert list(service.exit_codes.values()) == [0, 0]
    assert all(f"W&B run: {service.url}/lab/rbqe/runs/{run}" in result.err for run in service.runs)
    assert f"W&B Report: {service.url}/lab/rbqe/reports/" in result.err
    assert (len(service.reports), "rbqe publish" in result.err) == (1, False)
    for secret in ("Ward 7", "St Anne", "patient-", "private-frame", tmp_path.name):
        assert secret.encode() not in service.everything()


def test_a_copy_of_an_offline_sweep_is_published_whole_and_once(evaluate, no_figures, rbqe_cli, service, tmp_path):
    wandb_command("offline")
    assert evaluate("logger=wandb").code == 0
    wandb.teardown()
    copy = Path(shutil.copytree(tmp_path / "sweep", tmp_path / "another machine"))
    shutil.rmtree(tmp_path / "sweep")
    shutil.rmtree(tmp_path / "WANDB_DATA_DIR", ignore_errors=True)
    assert "wandb login" in rbqe_cli("publish", copy).err
    wandb_command("login", KEY)

    assert f"{service.url}/lab/rbqe/reports/" in rbqe_cli("publish", copy).out
    tables = {name.split("/table/")[1].rsplit("_", 2)[0]: table for name, table in service.tables().items()}
    assert {"images", "metrics", *json.loads((copy / PLAN_FILE).read_text())["tables"]} <= tables.keys()
    assert len(tables["images"]["data"]) == 6
    assert b"artifact_path" not in service.everything()
    service.runs.clear()
    assert (rbqe_cli("publish", copy).code, service.runs) == (0, {})
    assert [(report["id"], report["entityName"]) for report in service.reports] == [(None, "lab"), ("R1", "lab")]


def test_an_upload_that_times_out_is_named_and_can_be_finished(rbqe_cli, service, monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    service.refusals["/put/"] = 503
    assert [one_run(tmp_path), one_run(tmp_path)] == ["online", "offline"]
    assert "did not finish within 1 s" in caplog.text
    assert (len(waiting_runs(tmp_path)), service.exit_codes) == (2, {})

    monkeypatch.delenv("WANDB_FINISH_TIMEOUT")
    wandb.teardown()
    service.refusals = {"UpsertBucket": 400}
    refused = rbqe_cli("publish", tmp_path)
    assert (refused.code, "publish again" in refused.err) == (1, True)
    service.refusals.clear()
    assert rbqe_cli("publish", tmp_path).code == 0
    assert (waiting_runs(tmp_path), list(service.exit_codes.values())) == ([], [0, 0])


@pytest.mark.parametrize("status", [401, 503])
def test_a_service_that_refuses_or_is_down_costs_one_wait(service, monkeypatch, caplog, tmp_path, status):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    service.refusals["graphql"] = status
    assert one_run(tmp_path) == "offline"
    service.reset()
    assert (one_run(tmp_path), service.received, caplog.text.count("kept offline")) == ("offline", [], 1)
    assert len(waiting_runs(tmp_path)) == 2


def test_publishing_needs_a_sweeps_folder(rbqe_cli, tmp_path):
    assert f"holds no {PLAN_FILE}" in rbqe_cli("publish", tmp_path).err
