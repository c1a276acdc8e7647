"""`rbqe run` takes labelled data for its frames."""

from pathlib import Path

import pytest

from rbqe.scores.lookup import FrameLookup
from tests.made_up_files import SIZE, disc, frame_of, read_rows, save
from tests.toy_models import save_channel_model


@pytest.mark.parametrize("source", ["plain", "splits", "yolo/data.yaml"])
def test_the_frames_of_labelled_data_are_run_and_found_again(rbqe_cli, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    for name, split in (("a", "train"), ("b", "val")):
        for home in ("plain", f"splits/{split}", f"yolo/{split}"):
            save(Path(f"{home}/images/{name}.png"), frame_of(disc(), disc()))
        for home in ("plain", f"splits/{split}"):
            save(Path(f"{home}/masks/{name}.png"), disc())
        Path(f"yolo/{split}/labels").mkdir()
        Path(f"yolo/{split}/labels/{name}.txt").write_text("0 0.2 0.2 0.8 0.2 0.8 0.8 0.2 0.8\n")
    Path("yolo/data.yaml").write_text("train: train/images\nval: val/images\nnames: [disc]\n")
    model = save_channel_model(Path("red"), 0, SIZE)
    outcome = rbqe_cli("run", source, "--primary", model, "--truth", source, "--backend", "onnxruntime", "--out", "out")
    rows = read_rows(Path("out/scores.csv"))
    assert outcome.code == 0 and [row["image"][-1] for row in rows] == ["a", "b"]
    lookup = FrameLookup(Path("out/scores.csv"))
    assert all(float(row["true_dice"]) > 0.3 and lookup.frame(row) is not None and lookup.truth(row) for row in rows)
