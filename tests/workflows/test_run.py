import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from rbqe import Gate, Prediction
from rbqe.core.hashing import pixels_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.data.io.images import read_frame
from rbqe.data.io.video import Video
from rbqe.gate.record import DriftLimit, Models
from rbqe.pipeline.sources import loading
from rbqe.pipeline.writers import pictures
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.meta import load_meta
from rbqe.scores.read import read_scores
from rbqe.signals.descriptors import DESCRIPTORS
from rbqe.workflows import run as run_workflow
from tests.faults import disk_full_after, killed_at
from tests.made_up_files import dice, disc, frame_of, read_rows, save, save_video

MODELS = ("--primary", "red.toy", "--referee", "green.toy", "--out", "out")
READY = ("--primary", "reds", "--referee", "greens")
CLIP = "....x.....xxxxxx.x......"


class Toy:
    """Finds what is bright in the channel that its file names, and fails on a white frame."""

    def __init__(self, path, backend, calls):
        self.channel, self.calls = int(path.read_text()), calls
        self.identity = ModelIdentity(origin="toy", weights_sha256=f"w{self.channel}", backend=backend)

    def __call__(self, frame):
        self.calls.append(self.channel)
        if frame.min() == 255:
            raise RuntimeError("dazzled")
        return Prediction.from_probabilities(frame[..., self.channel] / 255)


@pytest.fixture
def calls(monkeypatch):
    calls = []
    monkeypatch.setattr(
        loading, "load_model", lambda path, backend, usual, _: Toy(path, backend or usual or "auto", calls)
    )
    return calls


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, calls):
    monkeypatch.chdir(tmp_path)
    for number in range(8):
        red, green = disc(), disc(60 + 3 * number)
        save(tmp_path / f"frames/a/{number}.png", frame_of(red, green))
        save(tmp_path / f"reds/a/{number}.png", red)
        save(tmp_path / f"greens/a/{number}.png", green)
    Path("red.toy").write_text("0")
    Path("green.toy").write_text("1")
    Gate(cutoff=0.8, referees=["green"]).save(tmp_path / "gate.json")
    return tmp_path


@pytest.fixture
def clip(home):
    return save_video(home / "clip.mp4", [frame_of(disc(), disc(90 if letter == "x" else 60)) for letter in CLIP])


def table(folder="out"):
    return read_rows(Path(folder, "scores.csv"))


def test_a_folder(rbqe_cli, home):
    outcome = rbqe_cli("run", "frames", *MODELS, "--truth", "greens", "--groups", "folder")
    assert outcome.code == 0
    assert "True Dice of green: 1.000 over 8 frames" in outcome.out
    row = table()[3]
    assert (row["image"], row["group"], row["primary"], row["referee"]) == ("a/3", "a", "red", "green")
    assert float(row["agreement_dice"]) == float(row["true_dice"]) == dice(disc(), disc(69))
    assert row["image_sha256"] == pixels_sha256(frame_of(disc(), disc(69)))
    assert float(row["confidence"]) == pytest.approx(220 / 255)
    assert read_frame(home / "out/overlays/a/3.jpg").shape == (96, 128, 3)
    referee = load_meta(home / "out/scores.csv").model("green")
    assert (referee.identity.weights_sha256, referee.identity.backend) == ("w1", "auto")
    assert referee.seconds_per_frame > 0
    sources = FrameLookup(home / "out/scores.csv")
    assert pixels_sha256(sources.frame(row)) == row["image_sha256"]
    assert np.array_equal(sources.prediction("green", row).mask, disc(69))


def test_score_and_ready_masks_give_the_same_signals(rbqe_cli):
    rbqe_cli("run", "frames", *MODELS)
    rbqe_cli("score", "--primary", "out/masks/red", "--referee", "out/masks/green", "--out", "scored/scores.csv")
    assert rbqe_cli("run", "frames", *READY, "--out", "ready", "--no-overlays").code == 0
    columns = ["image", "circularity", *(signal.name for signal in DESCRIPTORS)]
    first, *others = ([[row[name] for name in columns] for row in table(out)] for out in ("out", "scored", "ready"))
    assert others == [first, first]
    assert not Path("ready/overlays").exists()


def test_one_image(rbqe_cli, home):
    assert rbqe_cli("run", "frames/a/2.png", *MODELS, "--dataset", "mine").code == 0
    (row,) = table()
    assert (row["dataset"], row["image"]) == ("mine", "2")
    assert FrameLookup(home / "out/scores.csv").frame(row).shape == (96, 128, 3)


def test_bad_frames_do_not_end_the_run_and_are_tried_again(rbqe_cli, home, calls):
    Path("frames/a/1.png").write_bytes(b"broken")
    save(home / "frames/a/2.png", np.full((96, 128, 3), 255, np.uint8))
    outcome = rbqe_cli("run", "frames", *MODELS, "--gate", "gate.json")
    assert outcome.code == 1
    assert "1.png" in outcome.err
    assert "a/2: The primary failed. RuntimeError: dazzled" in outcome.err
    assert list(read_scores([home / "out/scores.csv"])["reason"][:4]) == ["agree", "error", "error", "disagree"]
    for number in (1, 2):
        save(home / f"frames/a/{number}.png", frame_of(disc(), disc()))
    calls.clear()
    assert rbqe_cli("run", "frames", *MODELS).code == 0
    assert (len(calls), len(table())) == (4, 8)


def test_a_ready_referee_that_lacks_a_frame_costs_only_its_row(rbqe_cli):
    Path("greens/a/1.png").unlink()
    Path("greens/a/2.png").write_bytes(b"")
    for _ in range(2):
        outcome = rbqe_cli("run", "frames", *MODELS, "--referee", "greens")
        assert (outcome.code, len(table())) == (1, 14)
        assert "no mask from greens: a/1" in outcome.err


def test_a_video(rbqe_cli, home, clip):
    outcome = rbqe_cli("run", clip, *MODELS, "--gate", "gate.json")
    assert outcome.code == 0
    rows = table()
    assert "".join("x" if row["verdict"] == "review" else "." for row in rows) == CLIP
    assert [rows[12][name] for name in ("dataset", "group", "image", "time_s")] == [
        "clip",
        "clip",
        "frame_000012",
        "1.2",
    ]
    (event,) = read_rows(home / "out/events.csv")
    assert list(event.values()) == ["1.0", "1.8", "frame_000010", "frame_000017", "8", "7", "disagree"]
    assert "00:01.00 to 00:01.80" in outcome.out
    amber = [frame.pixels[-1, 60, 0] > 200 for frame in Video(home / "out/annotated.mp4").frames()]
    assert np.flatnonzero(amber).tolist() == list(range(12, 20))
    assert pixels_sha256(FrameLookup(home / "out/scores.csv").frame(rows[12])) == rows[12]["image_sha256"]


def test_shards_of_a_video_join_to_the_whole(rbqe_cli, clip):
    rbqe_cli("run", clip, *MODELS)
    for number in (1, 2, 3):
        assert rbqe_cli("run", clip, *MODELS, "--shard", f"{number}/3", "--out", number).code == 0
    assert table("1") + table("2") + table("3") == table()


def test_the_backend_is_the_gates(rbqe_cli, home):
    Gate(cutoff=0.8, referees=["green"], models=Models(primary=ModelIdentity(backend="slow"))).save("gate.json")
    rbqe_cli("run", "frames", *MODELS, "--gate", "gate.json")
    assert [model.identity.backend for model in load_meta(home / "out/scores.csv").models] == ["slow", "auto"]


def test_drift_is_told_and_recorded(rbqe_cli, home, clip):
    Gate(cutoff=0.8, referees=["green"], drift=[DriftLimit(frames=5, usual=0.9, limit=0.5)]).save("gate.json")
    assert "may no longer hold" in rbqe_cli("run", clip, *MODELS, "--gate", "gate.json", "--no-overlays").err
    assert any("drifted" in notice for notice in load_meta(home / "out/scores.csv").notices)


def test_a_second_run_takes_a_new_gate_and_truth_without_the_models(rbqe_cli, calls):
    later = ("--gate", "gate.json", "--truth", "greens")
    rbqe_cli("run", "frames", *MODELS, *later, "--out", "whole")
    rbqe_cli("run", "frames", *MODELS)
    calls.clear()
    assert rbqe_cli("run", "frames", *MODELS, *later).code == 0
    assert calls == []
    assert table() == table("whole")


def test_a_killed_run_resumes_and_loses_no_finished_frame(rbqe_cli, home):
    rbqe_cli("run", "frames", *READY, "--out", "whole")
    killed_at("rbqe.pipeline.writers.masks.write_image", 11, "run", "frames", *READY, "--out", "out")
    assert not Path("out/scores.csv").exists()
    finished = {path: path.stat().st_ino for path in Path("out/masks/greens").rglob("*.png")}
    assert "Resuming: 5 frames" in rbqe_cli("run", "frames", *READY, "--out", "out").err
    assert table() == table("whole")
    assert [path.stat().st_ino for path in finished] == list(finished.values())
    assert not list(Path("out").rglob("*partial*"))


def test_whatever_is_damaged_or_changed_is_done_again(rbqe_cli, home, calls):
    rbqe_cli("run", "frames", *MODELS)
    whole, journal = table(), Path("out/.resume/frames.jsonl")
    lines = journal.read_text().split("\n")
    altered = json.loads(lines[1])
    altered["entry"]["rows"][0]["confidence"] = 0.1
    journal.write_text("\n".join([json.dumps(altered), *lines[2:]])[:-20])
    Path("out/masks/red/a/2.png").write_bytes(b"")
    save(home / "out/masks/green/a/3.png", disc(10))
    save(home / "frames/a/4.png", frame_of(disc(), disc()))
    for expected_calls in (10, 0):
        calls.clear()
        assert rbqe_cli("run", "frames", *MODELS).code == 0
        assert len(calls) == expected_calls
        assert [old == new for old, new in zip(whole, table(), strict=True)] == [True] * 4 + [False] + [True] * 3


@pytest.mark.parametrize("room", [500, 3000, 12000])
def test_a_full_disk_is_named_and_the_next_run_mends_it(rbqe_cli, home, clip, room):
    rbqe_cli("run", clip, *MODELS, "--gate", "gate.json", "--out", "whole")
    with disk_full_after(room):
        outcome = rbqe_cli("run", clip, *MODELS, "--gate", "gate.json")
    assert outcome.code == 1
    assert "Cannot write out" in outcome.err
    assert not Path("out/scores.csv").exists()
    assert rbqe_cli("run", clip, *MODELS, "--gate", "gate.json").code == 0
    assert table() == table("whole")
    assert read_rows(home / "out/events.csv") == read_rows(home / "whole/events.csv")
    assert Video(home / "out/annotated.mp4").survey() == (len(CLIP), None)


def test_a_results_folder_belongs_to_one_run(rbqe_cli):
    rbqe_cli("run", "frames", *MODELS)
    earlier = table()
    assert "another input" in rbqe_cli("run", "frames/a", *MODELS).err
    assert "another shard" in rbqe_cli("run", "frames", *MODELS, "--shard", "1/2").err
    with FileLock("out/.resume/.run.json.lock"):
        assert "Another run is writing" in rbqe_cli("run", "frames", *MODELS).err
    Path("green.toy").write_text("2")
    assert "other models" in rbqe_cli("run", "frames", *MODELS).err
    assert table() == earlier


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("frames", *MODELS, "--referee", "twin=red.toy"), "same weights as the primary"),
        (("frames", *MODELS, "--out", "frames/out"), "mix with the input frames"),
        (("frames", *MODELS, "--out", "gate.json"), "must name a folder"),
        (("frames", *READY, "--out", "out", "--gate", "gate.json"), "not among"),
        (("frames", *MODELS, "--gate", "other.json", "--backend", "torch"), "calibrated on other"),
        (("absent", *MODELS), "There is no absent"),
        (("gate.json", *MODELS), "as a video"),
    ],
)
def test_refusals(rbqe_cli, calls, arguments, message):
    Gate(cutoff=0.8, referees=["green"], models=Models(primary=ModelIdentity(backend="other"))).save("other.json")
    outcome = rbqe_cli("run", *arguments)
    assert (outcome.code, calls) == (1, [])
    assert message in outcome.err


def test_another_input_of_the_same_name_never_overwrites_a_run(rbqe_cli, home, clip):
    (home / "tuesday").mkdir()
    save_video(home / "tuesday/clip.mp4", [frame_of(disc(), disc())] * 5)
    save(home / "tuesday/frames/a/1.png", frame_of(disc(), disc()))
    for name in ("clip.mp4", "frames"):
        rbqe_cli("run", name, *MODELS, "--out", f"out of {name}")
        earlier = table(f"out of {name}")
        assert "another input" in rbqe_cli("run", f"tuesday/{name}", *MODELS, "--out", f"out of {name}").err
        shutil.rmtree(f"out of {name}/.resume")
        assert "another input" in rbqe_cli("run", f"tuesday/{name}", *MODELS, "--out", f"out of {name}").err
        assert table(f"out of {name}") == earlier


def test_a_video_is_known_by_its_content(rbqe_cli, home, clip, calls):
    rbqe_cli("run", clip, *MODELS)
    calls.clear()
    (home / "moved").mkdir()
    assert rbqe_cli("run", shutil.copy(clip, "moved"), *MODELS).code == 0
    assert calls == []
    save_video(clip, [frame_of(disc(), disc())] * 5)
    assert "another input" in rbqe_cli("run", clip, *MODELS).err


@pytest.mark.parametrize(("kept", "count"), [("all", len(CLIP)), ("flagged", CLIP.count("x")), ("none", 0)])
def test_the_masks_that_are_kept(rbqe_cli, clip, calls, kept, count):
    rbqe_cli("run", clip, *MODELS, "--gate", "gate.json", "--out", "whole")
    for _ in range(2):
        calls.clear()
        assert rbqe_cli("run", clip, *MODELS, "--gate", "gate.json", "--masks", kept, "--no-overlays").code == 0
        assert (table(), len(list(Path("out/masks/red").glob("*.png")))) == (table("whole"), count)
    assert calls == []
    assert rbqe_cli("run", clip, *MODELS, "--gate", "gate.json").code == 0
    assert (len(calls), len(list(Path("out/masks/red").glob("*.png")))) == (2 * (len(CLIP) - count), len(CLIP))


def test_a_resumed_video_decodes_and_draws_only_what_is_left(rbqe_cli, home, clip, monkeypatch):
    monkeypatch.setattr(pictures, "SEGMENT_FRAMES", 5)
    command = ("run", clip, *MODELS, "--gate", "gate.json")
    rbqe_cli(*command, "--out", "whole")
    drawn, annotate = [], run_workflow.annotate

    def until_interrupted(found, *rest):
        drawn.append(found.case.position)
        if drawn == list(range(18)):
            raise KeyboardInterrupt
        return annotate(found, *rest)

    monkeypatch.setattr(run_workflow, "annotate", until_interrupted)
    assert rbqe_cli(*command).code != 0
    drawn.clear()
    assert rbqe_cli(*command).code == 0
    assert min(drawn) == 15
    assert table() == table("whole")
    resumed, whole = (list(Video(home / f"{out}/annotated.mp4").frames()) for out in ("out", "whole"))
    assert [frame.time_s for frame in resumed] == [number / 10 for number in range(len(CLIP))]
    assert all(np.array_equal(one.pixels, other.pixels) for one, other in zip(resumed, whole, strict=True))


def test_several_videos_give_one_table_and_name_the_one_that_failed(rbqe_cli, home, clip, calls):
    videos = [f"archive/{name}.mp4" for name in ("ann/first", "ann/second", "bob/first", "bob/broken")]
    for video in videos:
        Path(video).parent.mkdir(parents=True, exist_ok=True)
        Path(video).write_bytes(b"junk" if "broken" in video else clip.read_bytes())
    outcome = rbqe_cli("run", *videos, *MODELS, "--gate", "gate.json", "--no-overlays")
    assert outcome.code == 1
    assert "bob/broken: Cannot read" in outcome.out
    assert [row["group"] for row in table()[:: len(CLIP)]] == ["ann/first", "ann/second", "bob/first"]
    row, lookup = table()[-1], FrameLookup(home / "out/scores.csv")
    assert pixels_sha256(lookup.frame(row)) == row["image_sha256"]
    assert lookup.prediction("red", row).mask.any()
    calls.clear()
    assert rbqe_cli("run", *videos[:3], *MODELS, "--groups", "folder", "--no-overlays").code == 0
    assert ([row["group"] for row in table()[:: len(CLIP)]], calls) == (["ann", "ann", "bob"], [])
    assert "other inputs" in rbqe_cli("run", *videos[:2], *MODELS).err
    assert "another input" in rbqe_cli("run", clip, *MODELS).err
