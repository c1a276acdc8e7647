"""What `rbqe select` writes, through the other tools' own code."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.io.images import read_frame
from tests.made_up_files import dice
from tests.review.site import sequence_site
from tests.review.test_select import select  # noqa: F401

ULTRALYTICS = """
import sys, numpy
import rbqe.predictors.architectures.ultralytics_import
from ultralytics.data import YOLODataset, utils
utils.check_font = lambda *_: None
data = utils.check_det_dataset(sys.argv[1], autodownload=False)
print([len(label["segments"]) for label in YOLODataset(data["train"], data=data, task="segment", augment=False).labels])
"""


@pytest.fixture
def scores(rbqe_cli, tmp_path):
    return sequence_site(rbqe_cli, tmp_path, {"ann": "xm", "bo": "n"})


def test_ultralytics_reads_the_yolo_folder_from_anywhere(scores, select, tmp_path):  # noqa: F811
    select(scores, "--format", "yolo", budget=3)
    command = [sys.executable, "-c", ULTRALYTICS, tmp_path / "out/data.yaml"]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path / "model")
    assert ended.stdout.splitlines()[-1:] == ["[1, 1, 1]"], ended.stderr


def test_the_way_through_label_studio(scores, select, tmp_path):  # noqa: F811
    converter = pytest.importorskip("label_studio_sdk.converter", reason="label-studio-sdk is not installed")
    from label_studio_sdk.converter.imports.coco import convert_coco_to_ls

    select(scores, budget=3)
    out, tasks = tmp_path / "out", tmp_path / "tasks.json"
    before = {sample.image: (sample.group, *sample.read()) for sample in open_dataset(out).samples}
    root = "/data/local-files/?d=out/images/default"
    convert_coco_to_ls(str(out / "annotations/instances_default.json"), str(tasks), image_root_url=root)
    saved = [task | {"id": number} for number, task in enumerate(json.loads(tasks.read_text()))]
    for task in saved:
        task["annotations"] = [
            each | {"id": task["id"], "completed_by": 1} for each in task.get("annotations") or [{"result": []}]
        ]
    tasks.write_text(json.dumps(saved))
    exporter = converter.Converter(str(tmp_path / "tasks.label_config.xml"), str(tmp_path), download_resources=False)
    exporter.convert(str(tasks), str(tmp_path / "export"), "COCO", is_dir=False)
    samples = open_dataset(shutil.copyfile(tmp_path / "export/result.json", out / "result.json")).samples
    assert len(samples) == 3
    for sample in samples:
        group, frame, mask = before[sample.image.rpartition("/")[2]]
        assert sample.group == group and np.array_equal(read_frame(sample.frame_path), frame)
        assert dice(sample.read()[1], mask) > 0.99 if mask.any() else not sample.read()[1].any()


def test_select_refuses_at_once_without_images(scores, rbqe_cli, tmp_path, monkeypatch):
    shutil.rmtree(tmp_path / "frames")
    monkeypatch.setattr("rbqe.workflows.select._in_order_of_worth", None)
    assert "--images" in rbqe_cli("select", scores, "--budget", 1, "--out", tmp_path / "out").err
