"""Each kind of scores table can be reviewed."""

import gzip
import json

import numpy as np
import pytest

from rbqe import Gate
from rbqe.review.cards import Filter
from rbqe.review.export import decisions_csv
from rbqe.review.pictures import View
from rbqe.signals.catalog import temporary_signals
from tests.made_up_files import save, save_video
from tests.made_up_volumes import SECRETS
from tests.review.site import (
    CASES,
    SIZE,
    band,
    colour,
    mark,
    open_session,
    position,
    save_masks,
    saved_marks,
    score,
    scored_site,
    titles,
    volume_site,
)

PLUGIN = """
import rbqe

@rbqe.signal(better="lower", title="Stray pixels")
def stray(primary, referee):
    return int((primary.mask ^ referee.mask).sum())
"""


def test_a_gate_with_no_referee(rbqe_cli, tmp_path):
    for name, belief in {"sure": 0.95, "shaky": 0.6, "nothing": 0.1}.items():
        save(tmp_path / "frames" / f"{name}.png", np.full((*SIZE, 3), 90, dtype=np.uint8))
        save(tmp_path / "model" / f"{name}.npy", (band(10, 40) * belief).astype(np.float32))
    gate = Gate(signal="soft_dice_confidence", cutoff=0.9, referees=[])
    gate.save(tmp_path / "gate.json")
    options = ["--primary", tmp_path / "model", "--gate", tmp_path / "gate.json", "--out", tmp_path / "scores.csv"]
    assert rbqe_cli("score", *options).code == 0
    session = open_session(tmp_path / "scores.csv")
    assert titles(session) == titles(open_session(tmp_path / "scores.csv", gate)) == ["shaky"]
    assert titles(session, verdict="") == ["shaky", "sure", "nothing"]
    shown = session.show(position(session, "shaky"), View())
    assert (shown["reason"], shown["problems"], shown["regions"]) == ("unsure", [], [])
    assert [meaning for _, meaning in shown["legend"]] == ["The model's mask"]
    assert "Referee" not in session.state()["glossary"]["Terms"]
    assert "include 2 with a finding" in session.plan_audit(3)[0]


@pytest.mark.parametrize("command", ["score", "run"])
def test_several_classes_open_at_the_worst_and_are_told_apart_in_the_audit(rbqe_cli, tmp_path, command):
    maps = {
        "a": (band(5, 20) + 2 * band(30, 45), band(5, 20) + 2 * band(40, 55)),
        "b": (1 * band(5, 20), 1 * band(15, 30)),
    }
    for name, (model, referee) in maps.items():
        save(tmp_path / "frames" / f"{name}.png", np.full((*SIZE, 3), 90 + len(model[model > 0]) % 3, dtype=np.uint8))
        save(tmp_path / "model" / f"{name}.png", model.astype(np.uint8))
        save(tmp_path / "referee" / f"{name}.png", referee.astype(np.uint8))
    words = ("run", tmp_path / "frames") if command == "run" else ("score",)
    session = open_session(score(rbqe_cli, tmp_path, "--classes", "liver=1,tumour=2", command=words))
    assert [session.show(at, View())["class_name"] for at in (0, 1)] == ["tumour", "liver"]
    assert colour(session.show(0, View()), 12) == pytest.approx([90] * 3, abs=4)
    assert [region["status"] for region in session.show(0, View(class_name="liver"))["regions"]] == ["confirmed"]
    blind = session.show(0, View(blind=True))
    assert [meaning for _, meaning in blind["legend"]] == ["The model's liver", "The model's tumour"]
    for (tint, _), x in zip(blind["legend"], (12, 37), strict=True):
        assert colour(blind, x) == pytest.approx(0.6 * 90 + 0.4 * np.array(tint), abs=6)

    mark(session, 0, "right")
    assert saved_marks(session) == {"a": "right"}
    save(tmp_path / "model" / "a.png", (2 * band(5, 20) + band(30, 45)).astype(np.uint8))
    score(rbqe_cli, tmp_path, "--classes", "liver=1,tumour=2", command=words)
    assert saved_marks(session) == {}


def test_a_signal_of_a_plug_in_needs_no_plug_in_to_be_reviewed(rbqe_cli, tmp_path):
    scored_site(rbqe_cli, tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    with temporary_signals():
        scores = score(rbqe_cli, tmp_path, "--plugin", tmp_path / "mine.py")
        Gate(signal="stray", cutoff=100, referees=["referee"]).save(tmp_path / "own.json")
        score(rbqe_cli, tmp_path, "--plugin", tmp_path / "mine.py", "--gate", tmp_path / "own.json", gated=False)
    with temporary_signals():
        session = open_session(scores)
    assert titles(session) == ["missed", "unconfirmed", "far & é", "=near"]
    assert dict(session.show(position(session, "=near"), View())["facts"])["Stray pixels"] == "560.00"
    assert "Lower is better" in session.state()["glossary"]["Terms"]["Stray pixels"]["meaning"]


@pytest.mark.parametrize("command", ["score", "run"])
def test_masks_of_another_size_than_their_frames_can_be_marked(rbqe_cli, tmp_path, command):
    scored_site(rbqe_cli, tmp_path)
    for path in (tmp_path / "frames").iterdir():
        save(path, np.full((72, 96, 3), 90, dtype=np.uint8))
    session = open_session(
        score(rbqe_cli, tmp_path, command=("run", tmp_path / "frames") if command == "run" else ("score",))
    )
    mark(session, position(session, "=near"), "wrong")
    assert saved_marks(session) == {"=near": "wrong"}


def test_a_run_that_kept_only_the_flagged_masks_can_be_reviewed_but_not_audited(rbqe_cli, tmp_path):
    scored_site(rbqe_cli, tmp_path)
    scores = score(rbqe_cli, tmp_path, "--masks", "flagged", command=("run", tmp_path / "frames"))
    session = open_session(scores)
    mark(session, position(session, "missed"), "wrong")
    refusal = rbqe_cli("review", scores, "--audit", 6).err
    assert "2 of its 6 frames cannot be shown" in refusal and "--masks all" in refusal


def test_several_videos_in_one_table(rbqe_cli, tmp_path):
    videos = {"monday": 40, "tuesday": 140}
    for name, grey in videos.items():
        save_video(tmp_path / f"{name}.mp4", [np.full((*SIZE, 3), grey + 10 * n, dtype=np.uint8) for n in range(3)], 25)
        save_masks(tmp_path, {f"{name}/frame_{n:06d}": CASES["=near"] for n in range(3)})
    session = open_session(score(rbqe_cli, tmp_path, command=("run", *(tmp_path / f"{name}.mp4" for name in videos))))
    assert session.state()["choices"]["video"] == list(videos)
    assert titles(session) == [f"{name} · 00:00.0 to 00:00.1" for name in videos]
    assert titles(session, video="tuesday", stretches=False)[1] == "tuesday / frame_000001"
    assert [colour(session.show(at, View()), 5)[0] for at in (1, 4, 2)] == pytest.approx([50, 150, 60], abs=3)
    mark(session, 4, "wrong")
    assert [(row["dataset"], row["image"]) for row in session.decisions()] == [("tuesday", "frame_000001")]


def test_a_volume_is_audited_at_its_largest_slice_and_no_dicom_tag_reaches_the_page(rbqe_cli, tmp_path):
    scores = volume_site(rbqe_cli, tmp_path)
    session = open_session(scores)
    informed, blind = session.show(0, View()), session.show(0, View(blind=True))
    assert (informed["volume"]["slice"], informed["volume"]["disagreement"]) == (6, [0] * 6 + [36, 0, 0])
    assert (blind["volume"]["slice"], blind["volume"]["disagreement"]) == (2, [])
    assert colour(blind, 5) < colour(informed, 5) and informed["problems"] == []
    assert (
        rbqe_cli("select", scores, "--budget", 1, "--images", tmp_path / "frames", "--out", tmp_path / "out").code == 0
    )
    (scan,) = (tmp_path / "out/imagesTr").iterdir()
    assert not any(secret.encode() in gzip.decompress(scan.read_bytes()) for secret in SECRETS)
    session.draw_audit(2)
    mark(session, 0, "right", blind=True)
    (tmp_path / "frames/scan2" / f"{SECRETS[3]}.4").write_bytes(b"cut short")
    damaged = open_session(scores).show(1, View(blind=True))
    assert damaged["refusal"]
    sent = [informed, blind, damaged, session.state(), session.queue_cards(Filter()), session.audit_cards()]
    text = json.dumps(sent) + decisions_csv(session.decisions()).decode() + session.marks.path.read_text()
    assert not any(secret in text for secret in SECRETS)
