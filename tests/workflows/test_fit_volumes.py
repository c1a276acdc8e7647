"""`rbqe fit` on SYNTHETIC scans of two classes, with a tiny random encoder."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import rbqe
from rbqe.pipeline.bundle import Bundle
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.training.quick import sizes, trainer
from tests.made_up_volumes import image_of, save, save_series
from tests.workflows.cells import blocks, cell
from tests.workflows.test_fit import fit, site  # noqa: F401


def write_cases(home, predictions, numbers, form="nifti"):
    """Of every third case, the primary swaps the two labels."""
    for number in numbers:
        frame, labels = cell(np.random.default_rng(number))
        name, scan, truth = f"case{number}", np.stack([frame] * 4).astype(np.int16), np.stack([labels] * 4)
        if form == "dicom":
            save_series(image_of(scan), home / "imagesTr" / name)
        else:
            save(scan, home / "imagesTr" / f"{name}_0000.{'nrrd' if form == 'nrrd' else 'nii.gz'}")
        save(truth, home / "labelsTr" / f"{name}.nii.gz")
        save(
            np.uint8([0, 2, 1])[truth] if number % 3 == 0 else np.roll(truth, number % 2, 1),
            predictions / f"{name}.nii.gz",
        )
    (home / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "anterior": 1, "posterior": 2}}))
    (home / "groups.csv").write_text("image,group\n" + "".join(f"case{number},p{number}\n" for number in numbers))


@pytest.fixture(autouse=True)
def tiny_referee(fit, site, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(trainer, "find_weights", lambda *_: site / "encoder")
    monkeypatch.setattr(trainer, "STEPS", 150)
    monkeypatch.setattr(sizes, "REAL_TIME", sizes.STANDARD)
    monkeypatch.chdir(tmp_path)


def test_the_page_leads_from_label_volumes_to_the_cases_to_check(rbqe_cli, tmp_path, capsys, monkeypatch):
    write_cases(Path("train"), Path("unused"), range(100, 104))
    write_cases(Path("validation"), Path("validation-labels/unet3d"), range(9))
    write_cases(Path("test"), Path("test-labels/unet3d"), range(20, 26))
    for line in re.findall(r"^\$ rbqe (.*)", blocks("volumes.md", "console")[0].replace("\\\n", ""), re.MULTILINE):
        outcome = rbqe_cli(*shlex.split(line))
        assert outcome.code == 0, outcome.err
    names = {}
    exec(blocks("volumes.md", "python")[0], names)
    assert set(names["flagged"]["image"][:2]) == {"case21_0000", "case24_0000"} and "case21" in capsys.readouterr().out
    rows = pd.read_csv("results/scores.csv", index_col="image")
    assert "accept" in set(rows["verdict"])

    assert rbqe_cli("select", "results/scores.csv", "--budget", 2, "--out", "next").code == 0
    assert sorted(path.name for path in Path("next/labelsTr").iterdir()) == ["case21.nii.gz", "case24.nii.gz"]
    assert "2 volumes" in rbqe_cli("data", "check", "next").out
    again = rbqe.score(primary="test-labels/unet3d", truth="next").dropna(subset="true_dice")
    assert again["true_dice:anterior"].tolist() == again["true_dice:posterior"].tolist() == [1, 1]
    assert rbqe_cli("select", "results/scores.csv", "--budget", 2, "--format", "yolo", "--out", "other").code == 1

    client = TestClient(create_app(Judge(Bundle.open("bundle"))), "http://127.0.0.1:8000")

    def post(name, **others):
        files = {"frame": f"test/imagesTr/{name}_0000.nii.gz", "mask": f"test-labels/unet3d/{name}.nii.gz"} | others
        return client.post("/v1/judge", files={part: Path(file).read_bytes() for part, file in files.items()})

    for name, row in rows.iterrows():
        answer = post(name.removesuffix("_0000")).json()
        assert (answer["verdict"], answer["worst_class"]) == (row["verdict"], row["worst_class"])
        assert answer["gate_score"] == pytest.approx(row["gate_score"])
    elsewhere = post("case20", mask=save(image_of(np.ones((4, 64, 64), np.uint8), origin=(90, 0, 0)), Path("far.nii")))
    assert (
        elsewhere.status_code == 400 and "the file mask.nii" in elsewhere.text.lower() and "tmp" not in elsewhere.text
    )
    assert post("case20", mask=save(np.ones((4, 64, 64), np.uint8), Path("labels.nrrd"))).status_code == 400
    monkeypatch.setattr("rbqe.service.scans.MOST_VOXELS", 1000)
    assert post("case20").status_code == 413
    with pytest.raises(rbqe.RbqeError, match="volumes"):
        rbqe.Monitor.load("bundle", primary=lambda frame: frame)


@pytest.mark.parametrize(("form", "failure", "threshold"), [("dicom", "hd95", 2), ("nrrd", "surface_dice", 0.9)])
def test_a_failure_may_be_a_distance_in_millimetres(rbqe_cli, form, failure, threshold):
    write_cases(Path("data"), Path("mine"), range(9), form)
    Path("data/dataset.json").unlink()
    target = {"failure": failure, "threshold": threshold, "boundary_tolerance": 1, "review_share": 0.34}
    result = rbqe.fit(primary="mine", validation="data", **target, out="bundle")
    assert "fails on 3 of 9 validation volumes in 9 groups" in str(result) and list(result.classes.index) == ["1", "2"]
    assert result.scores["true_hd95"][:3].tolist() == pytest.approx([result.scores["true_hd95:1"][0], 0.6, 0], abs=1e-5)
    assert result.gate.calibrated_on.rates["risk"] == 0 and result.gate.promise.measure == failure
    if threshold < 1:
        edited = result.gate.promise.model_copy(update={"measure": "dice"})
        assert not result.gate.model_copy(update={"promise": edited}).promise
    assert str(result.gate.promise.failure) in rbqe_cli("verify", "bundle/gate.json", "bundle/scores.csv").out


def test_a_referee_is_not_kept_for_other_classes(rbqe_cli):
    write_cases(Path("train"), Path("unused"), range(100, 103))
    write_cases(Path("data"), Path("mine"), range(4))
    rbqe.fit(train="train", out="bundle")
    with pytest.raises(rbqe.RbqeError, match="other classes"):
        rbqe.fit(primary="mine", validation="data", classes="whole=1+2", out="bundle")
    shutil.copytree("bundle/referee", "second")
    outcome = rbqe_cli(
        "run", "data", "--primary", "mine", "--referee", "second", "--classes", "head=1,body=2", "--out", "out"
    )
    assert outcome.code == 1 and "has not learnt the class 'head'" in outcome.err
