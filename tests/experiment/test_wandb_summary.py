"""The summary run, read back from a real offline run, and the Report that is planned from it."""

import json

import pytest
from PIL import Image

from rbqe.experiment.tracking.report import PLAN_FILE, ReportPlan, build_report
from rbqe.experiment.tracking.runs import Tracking
from rbqe.experiment.tracking.summary import log_summary
from tests.experiment.offline_runs import read_offline_runs
from tests.study.builders import model, one, study_of, synthetic_rows

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic V1 style")
SECRETS = b"Smith", b"Jones", b"Miller", b"Adams", b"gallery"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = synthetic_rows(60)
    rows = [row | {"dataset": row["dataset"].replace("A", "Smith"), "image": "Jones" + row["image"]} for row in rows]
    models = [model("yolo", stand_in=True, origin="stand-in: SAM from Miller"), model("segformer", origin="on Adams")]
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
        log_summary(Tracking("offline", **sharing), study, folder, "sweep-1")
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
    methods = run.table("tables/methods")
    assert {row["stratum"] for row in methods} == {"data set 1", "data set 2", "all"}
    assert [row["aurc_mean"] for row in methods] == list(study.tables["methods"]["aurc_mean"])
    sent = run.everything() + plan.model_dump_json().encode()
    assert not [secret for secret in SECRETS if secret in sent]


def test_names_and_frames_are_logged_when_asked_for(study, tmp_path):
    run, _ = logged(study, tmp_path, share_names=True, share_images=True)
    assert all(secret in run.everything() for secret in SECRETS)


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
