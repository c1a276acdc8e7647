"""The summary run is read back from a real offline run. The Report meets the library's models, not the service."""

import json
from types import SimpleNamespace

import pytest
from PIL import Image

from rbqe.experiment.tracking import report as wandb_report
from rbqe.experiment.tracking.report import PLAN_FILE, ReportPlan, build_report
from rbqe.experiment.tracking.runs import Tracking
from rbqe.experiment.tracking.summary import log_summary
from tests.experiment.offline_runs import read_offline_runs
from tests.study.builders import model, one, study_of, synthetic_rows

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic V1 style")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = synthetic_rows(60)
    rows = [row | {"dataset": row["dataset"].replace("A", "Smith"), "image": "Jones" + row["image"]} for row in rows]
    models = [model("yolo", stand_in=True)]
    study = study_of(rows, (0.5, 0.7), synthetic=True, models=models, notices=["No mask for Jones0001."])
    study.out = tmp_path_factory.mktemp("study")
    (study.out / "figures").mkdir()
    for shade, name in enumerate(("roc", "gallery")):
        Image.new("L", (8, 8), shade).save(study.out / "figures" / f"{name}.png")
    return study


def logged(study, folder, **sharing):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
            patch.setenv(name, str(folder / "home"))
        assert log_summary(Tracking("offline", **sharing), study, folder, "sweep-1") == str(folder / "wandb")
    (run,) = read_offline_runs(folder / "wandb")
    return run, ReportPlan.load(folder / PLAN_FILE)


@pytest.fixture(scope="module")
def private(study, tmp_path_factory):
    return logged(study, tmp_path_factory.mktemp("sweep"))


def test_the_run_holds_the_tables_and_figures_but_no_name_or_frame(study, private):
    run, plan = private
    aucs = {row["referee"]: row["roc_auc"] for row in run.table("tables/referees")}
    assert aucs["yolo"] == one(study.tables["referees"], referee="yolo")["roc_auc"]
    assert (run.run.run_group, plan.figures) == ("sweep-1", ["figures/main/roc"])
    assert {row["stratum"] for row in run.table("tables/datasets")} == {"data set 1", "data set 2"}
    sent = run.everything() + plan.model_dump_json().encode()
    assert not any(secret in sent for secret in (b"Smith", b"Jones", b"gallery"))


def test_names_and_frames_are_logged_when_asked_for(study, tmp_path):
    run, _ = logged(study, tmp_path, share_names=True, share_images=True)
    assert all(secret in run.everything() for secret in (b"Smith", b"Jones", b"gallery"))


def test_the_report_compares_referees_across_thresholds_with_keys_that_were_logged(study, private):
    run, plan = private
    blocks = json.loads(build_report(plan)._to_model().spec.model_dump_json(by_alias=True, exclude_none=True))["blocks"]
    curves = next(block["metadata"] for block in blocks if block["type"] == "panel-grid")
    assert [part["value"] for part in curves["runSets"][0]["filters"]["filters"]] == ["sweep-1", "summary"]
    chart = curves["panelBankSectionConfig"]["panels"][0]["config"]
    assert chart["xAxis"] == "threshold"
    assert [key.rpartition("/")[2] for key in chart["metrics"]][:2] == ["segformer", "yolo_stand-in"]
    last = one(study.tables["thresholds"], referee="segformer", subset="primary_nonempty", threshold=0.7)
    assert (run.logged["threshold"], run.logged[chart["metrics"][0]]) == (0.7, last["roc_auc"])
    assert plan.paragraphs[0].startswith("SYNTHETIC DATA")


@pytest.fixture
def service(private, tmp_path, monkeypatch):
    """Stands for W&B, before a folder with one offline run. It keeps what it is sent."""
    import wandb
    from wandb_workspaces.reports.v2 import interface

    private[1].save(tmp_path / PLAN_FILE)
    run_log = tmp_path / "wandb" / "offline-run-1" / "run-1.wandb"
    run_log.parent.mkdir(parents=True)
    run_log.touch()
    service = SimpleNamespace(commands=[], views=[], accepts_runs=True)
    api = SimpleNamespace(default_entity="lab", projects=lambda _: [SimpleNamespace(name="rbqe")])

    def sync(command, **_):
        service.commands.append(command)
        if service.accepts_runs:
            run_log.with_suffix(".wandb.synced").touch()

    def upsert(_api, _query, view):
        service.views.append(view)
        return {"upsertView": {"view": {"id": "R1"}}}

    monkeypatch.setattr(wandb_report, "logged_in", lambda: True)
    monkeypatch.setattr(wandb_report, "subprocess", SimpleNamespace(run=sync, DEVNULL=None))
    monkeypatch.setattr(wandb, "Api", lambda **_: api)
    monkeypatch.setattr(interface, "execute_graphql", upsert)
    monkeypatch.setattr(interface, "get_app_url", lambda _: "https://wandb.invalid/")
    return service


def test_publishing_uploads_the_runs_once_and_then_updates_one_report(rbqe_cli, service, tmp_path):
    outcomes = [rbqe_cli("publish", tmp_path) for _ in range(2)]
    assert "https://wandb.invalid/lab/rbqe/reports/" in outcomes[0].out
    assert [command[3:] for command in service.commands] == [
        ["sync", "--entity=lab", str(tmp_path / "wandb/offline-run-1")]
    ]
    assert [(view["id"], view["entityName"]) for view in service.views] == [(None, "lab"), ("R1", "lab")]


def test_no_report_is_saved_over_runs_that_did_not_arrive(rbqe_cli, service, tmp_path):
    service.accepts_runs = False
    outcome = rbqe_cli("publish", tmp_path)
    assert (outcome.code, "publish again" in outcome.err, service.views) == (1, True, [])


def test_publishing_needs_a_sweeps_folder_and_a_login(rbqe_cli, service, tmp_path, monkeypatch):
    assert f"holds no {PLAN_FILE}" in rbqe_cli("publish", tmp_path / "wandb").err
    monkeypatch.setattr(wandb_report, "logged_in", lambda: False)
    assert "wandb login" in rbqe_cli("publish", tmp_path).err
