"""A full disk, too little memory, a kill, and files that are damaged later: one clear error, and no loss."""

from pathlib import Path

import pytest
import torch

from rbqe.core.atomic import atomic_path
from rbqe.core.errors import OutputError
from tests.faults import disk_full_after, killed_at
from tests.made_up_files import SIZE, disc, frame_of, read_rows, save_all, save_video
from tests.made_up_volumes import label_map, save
from tests.toy_models import save_channel_model
from tests.workflows.test_fit import fit, site  # noqa: F401


def test_a_full_disk_while_the_referee_is_saved(fit, monkeypatch):  # noqa: F811
    from rbqe.predictors.architectures.dinov2_quick import QuickDinov2

    def on_a_full_disk(self, folder, save=QuickDinov2.save):
        with disk_full_after(5000):
            save(self, folder)

    monkeypatch.setattr(QuickDinov2, "save", on_a_full_disk)
    outcome = fit("--train", "train")
    assert outcome.code == 1 and "Error: Cannot write" in outcome.err and "free space" in outcome.err


def test_a_full_disk_while_a_checkpoint_is_saved(tmp_path):
    with pytest.raises(OutputError), disk_full_after(5000), atomic_path(tmp_path / "a.ckpt") as draft:
        torch.save(torch.zeros(100_000), draft)


@pytest.mark.parametrize("command", ["score", "run"])
def test_a_volume_that_is_too_large_for_the_memory_fails_alone(rbqe_cli, tmp_path, monkeypatch, command):
    from rbqe.data.volumes import files

    def stacked(slices, shape, usual=files.stacked):
        return usual(slices, (2**60,) if shape[0] == 10 else shape)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "stacked", stacked)
    for folder in ("scans", "mine"):
        save(label_map(0), Path(f"{folder}/small.nii.gz"))
        save(label_map(0, (10, 14, 17)), Path(f"{folder}/large.nii.gz"))
    own = ("--out", "out/scores.csv") if command == "score" else ("scans", "--out", "out")
    outcome = rbqe_cli(command, *own, "--primary", "mine")
    assert outcome.code == 1 and "large: There is not enough memory" in outcome.err
    assert [row["image"] for row in read_rows(Path("out/scores.csv"))] == ["small"]


def test_an_archive_keeps_the_rows_of_a_video_that_has_since_been_damaged(rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = [
        save_video(Path(f"{name}.mp4"), [frame_of(disc(x), disc())] * 3) for name, x in {"a": 40, "b": 50}.items()
    ]
    command = ("run", *videos, "--primary", save_channel_model(Path("m"), 0, SIZE), "--out", "out")
    assert rbqe_cli(*command).code == 0
    before = read_rows(Path("out/scores.csv"))
    videos[0].write_bytes(videos[0].read_bytes()[:200])
    outcome = rbqe_cli(*command)
    assert outcome.code == 1 and "those of the earlier run" in outcome.out
    assert read_rows(Path("out/scores.csv")) == before


def test_a_rerun_removes_what_a_kill_left_half_written(rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_all(Path("mine"), {"a.png": disc()})
    save_all(Path("truth"), {"a.png": disc(), "unpaired.png": disc()})
    command = ("score", "--primary", "mine", "--truth", "truth", "--out", "out/scores.csv")
    killed_at("rbqe.pipeline.writers.scores.write_text", 0, *command)
    assert list(Path("out").glob(".*partial*"))
    assert rbqe_cli(*command).code == 0 and not list(Path("out").glob(".*partial*"))


def test_ray_from_outside_the_cluster_says_how_to_join_it(rbqe_cli, tmp_path, monkeypatch):
    ray = pytest.importorskip("ray", reason="needs Ray")

    def no_raylet_here(*_, **__):
        raise RuntimeError("No node info found matching attributes")

    monkeypatch.setattr(ray, "init", no_raylet_here)
    video, model = (
        save_video(tmp_path / "a.mp4", [frame_of(disc(), disc())]),
        save_channel_model(tmp_path / "m", 0, SIZE),
    )
    outcome = rbqe_cli("run", video, "--primary", model, "--ray", "127.0.0.1:6379", "--out", tmp_path / "out")
    assert outcome.code == 1 and "ray start --address" in outcome.err
