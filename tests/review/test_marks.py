"""A mark is evidence: which marks hold, and which become a gate's labels."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from rbqe import Gate, RbqeError
from rbqe.gate.decisions.labels import AuditConflictError, audit_labels
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.decisions.migration import made_in_audit_order
from rbqe.gate.decisions.record import Review, Reviews, fingerprints
from rbqe.review.pictures import View
from rbqe.scores.primary import read_primary_scores
from tests.gate.tables import clinic, write
from tests.made_up_files import save
from tests.review.audits import audit
from tests.review.site import band, mark, open_session, position, saved_marks, score, scored_site, sequence_site, titles


def audit_failures(scores):
    return audit_labels([read_primary_scores(scores)])[0]


def as_released(scores):
    """Release 1 wrote no hash of the mask."""
    table = pd.read_csv(scores, dtype=str, keep_default_na=False)
    table.drop(columns="mask_sha256").to_csv(scores, index=False)
    return scores


def save_version_1(scores, marks, audit_size=0):
    """`marks` are by position, in the order in which they were made."""
    frames = Marks(read_primary_scores(scores)).frames
    shapes = fingerprints(frames)
    decisions = [
        {"dataset": frames.at[at, "dataset"], "image": frames.at[at, "image"], "mark": mark}
        | {"fingerprint": shapes[at], "time": "2026-01-01T00:00:00+00:00"}
        for at, mark in marks.items()
    ]
    review = {"primary": frames.at[0, "primary"], "seed": "", "audit_size": audit_size, "audit_salt": "0123"}
    stored = {"format_version": 1, "reviews": [review | {"decisions": decisions}]}
    scores.with_suffix(".review.json").write_text(json.dumps(stored))


def audit_order(scores, size):
    return Review(primary="", seed="", audit_salt="0123").audit(Marks(read_primary_scores(scores)).names, size)


def test_only_blind_marks_are_audit_labels(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    session = open_session(scores)
    for at in session.state()["flagged"]:
        mark(session, at, "wrong")
    session.draw_audit(6)
    with pytest.raises(RbqeError, match=r"(?s)6 of its 6 frames have no mark.*4 frames marked only in the queue"):
        audit_failures(scores)
    for at in range(6):
        mark(session, at, "right", blind=True)
    mark(session, position(session, "accepted"), "wrong")
    assert list(audit_failures(scores).values()) == [False] * 6
    assert list(saved_marks(session).values()) == ["wrong"] * 5


def test_a_frame_that_waits_in_the_audit_does_not_show_its_verdict(rbqe_cli, tmp_path):
    session = open_session(scored_site(rbqe_cli, tmp_path))
    session.draw_audit(6)
    missed = position(session, "missed")
    assert titles(session, verdict="") == session.state()["flagged"] == []
    for peek in (lambda: session.show(missed, View()), lambda: mark(session, missed, "wrong")):
        with pytest.raises(RbqeError, match="waiting in the audit"):
            peek()
    blind = [session.show(position(session, name), View(blind=True, style="doubt")) for name in ("missed", "blank")]
    assert blind[0] == blind[1]
    mark(session, missed, "wrong", blind=True)
    assert titles(session) == ["missed"]


@pytest.mark.parametrize("table", [as_released, lambda scores: scores], ids=["released", "current"])
def test_a_mark_belongs_to_the_mask_that_was_seen(rbqe_cli, tmp_path, table):
    scores = table(scored_site(rbqe_cli, tmp_path))
    session = open_session(scores)
    session.draw_audit(6)
    for at in range(6):
        mark(session, at, "right", blind=True)
    # The same shape in another place.
    for name in ("accepted", "=near"):
        save(tmp_path / "model" / f"{name}.png", band(30, 60))
    table(score(rbqe_cli, tmp_path))
    with pytest.raises(RbqeError, match=r"(?s)2 of its 6 frames have no mark.*changed for 2 marked frames"):
        audit_failures(scores)
    assert set(saved_marks(session, "audit")) == {"blank", "far & é", "missed", "unconfirmed"}
    scored_site(rbqe_cli, tmp_path)
    assert len(audit_failures(scores)) == 6


def test_a_mask_that_changed_after_it_was_scored_cannot_be_marked(rbqe_cli, tmp_path):
    session = open_session(scored_site(rbqe_cli, tmp_path))
    save(tmp_path / "model" / "accepted.png", band(30, 60))
    assert "changed on disk" in session.show(position(session, "accepted"), View())["refusal"]
    with pytest.raises(RbqeError, match="changed on disk"):
        mark(session, position(session, "accepted"), "right")


def test_a_mark_does_not_pass_to_another_frame_or_primary(tmp_path):
    def marks(rows, primary="p"):
        return Marks(read_primary_scores(write(tmp_path / "s.csv", rows), primary))

    rows = clinic(1, image_sha256="a", mask_sha256="m") + clinic(1, mask_sha256="m", primary="q")
    marks(rows).record({0: "right"}, {0: "m"}, blind=False)
    marks(rows, "q").record({1: "wrong"}, {1: "m"}, blind=False)
    assert marks(clinic(1, image_sha256="b", mask_sha256="m")).current() == {}
    assert (marks(rows[::-1]).current(), marks(rows, "q").current()) == ({4: "right"}, {1: "wrong"})


def test_a_file_of_version_1_opens_whole(tmp_path):
    decision = {
        "dataset": "",
        "image": "patient0-2",
        "mark": "wrong",
        "fingerprint": "3a70302e571ef190",
        "time": "2026",
    }
    review = {"primary": "p", "seed": "", "audit_size": 2, "audit_salt": "0123", "decisions": [decision]}
    (tmp_path / "s.review.json").write_text(json.dumps({"format_version": 1, "reviews": [review]}))
    marks = Marks(read_primary_scores(write(tmp_path / "s.csv", clinic(1, circularity=0.8))))
    assert (marks.current(), marks.audit) == ({2: "wrong"}, [1, 0])
    marks.save_migration()
    stored = json.loads(marks.path.read_text())
    migrated = decision | {"blind": False, "image_sha256": "", "mask_sha256": ""}
    migrated |= {"verdict_seen": False, "reviewer": "", "cause": ""}
    assert stored == {"format_version": 3, "reviews": [review | {"decisions": [migrated], "set_aside": []}]}


def test_marks_of_version_1_are_blind_only_where_they_follow_the_audit(tmp_path):
    scores = write(tmp_path / "s.csv", clinic(20, circularity=0.8))
    drawn = audit_order(scores, 40)
    save_version_1(scores, dict.fromkeys(drawn, "wrong"), 40)
    assert list(audit_failures(scores).values()) == [True] * 40

    in_queue = [*sorted(drawn[5:35:3]), *sorted(set(range(100)) - set(drawn))[:5]]
    save_version_1(scores, dict.fromkeys(in_queue, "wrong") | {at: "right" for at in drawn if at not in in_queue}, 40)
    marks = Marks(read_primary_scores(scores))
    assert (set(marks.informed), set(marks.blind)) == (set(in_queue), set(drawn) - set(in_queue))
    with pytest.raises(RbqeError, match=r"(?s)10 of its 40 frames have no mark.*45 marks.*30 of them were blind"):
        audit_failures(scores)


def test_an_order_that_knows_nothing_of_the_audit_is_not_taken_for_it():
    names, random = [("", str(n)) for n in range(30)], np.random.default_rng(0)
    assert sum(bool(made_in_audit_order([names[n] for n in random.permutation(30)], names)) for _ in range(2000)) <= 2


@pytest.mark.parametrize("opened", [True, False])
def test_an_audit_of_version_1_outlives_a_new_scoring_only_if_its_masks_were_hashed_first(rbqe_cli, tmp_path, opened):
    scores = as_released(sequence_site(rbqe_cli, tmp_path, {"a": "......._m"}))
    save_version_1(scores, dict.fromkeys(audit_order(scores, 9), "right"), 9)
    if opened:
        open_session(scores).marks.save_migration()
    save(tmp_path / "model/a/000.png", band(30, 60))
    marks = Marks(
        read_primary_scores(score(rbqe_cli, tmp_path, "--groups", "folder", command=("run", tmp_path / "frames")))
    )
    if opened:
        assert set(marks.audit_marks()) == set(marks.current()) == set(range(1, 9))
    else:
        assert (set(marks.audit_marks()), set(marks.current())) == ({7, 8}, set(range(9)))
        assert "7 of the blind marks may be about other masks" in marks.notices()[1]


def test_an_audit_is_uniform():
    frames = [("", image) for image in "abcdefghij"]
    reviews = (Review(primary="", seed="", audit_salt=str(salt)) for salt in range(500))
    draws = Counter(at for review in reviews for at in review.audit(frames, 2))
    assert len(draws) == 10 and all(70 < count < 130 for count in draws.values())


def test_an_audit_does_not_wait_for_a_frame_that_could_not_be_scored(tmp_path):
    failed = {"image": "broken", "primary": "p", "referee": "r", "verdict": "review", "reason": "error"}
    scores = write(tmp_path / "s.csv", [*clinic(1), failed])
    audit(scores, 6, lambda row: False)
    assert len(audit_failures(scores)) == 5


def test_calibrate_takes_labels_only_from_a_completed_audit(rbqe_cli, tmp_path):
    scores = write(tmp_path / "s.csv", clinic(40), without=["true_dice"])
    command = ["calibrate", scores, "--max-risk", 0.15, "--out", tmp_path / "gate.json"]
    assert "no audit" in rbqe_cli(*command).err
    marks = audit(scores, 100, lambda row: row["agreement_dice"] < 0.4)
    outside = min(set(range(200)) - set(marks.audit))
    marks.record({outside: "wrong"}, {outside: ""}, blind=False)
    outcome = rbqe_cli(*command)
    assert f"{Counter(marks.audit_marks().values())['wrong']} of 100" in outcome.out
    assert Gate.load(tmp_path / "gate.json").calibrated_on.labels == "audit"
    marks.record({marks.audit[0]: None}, {}, blind=True)
    assert "1 of its 100 frames have no mark" in rbqe_cli(*command).err


def test_calibrate_says_which_frames_it_merged(rbqe_cli, tmp_path):
    rows = [row | {"image_sha256": f"{n:x}", "mask_sha256": "m"} for n, row in enumerate(clinic(40))]
    worst_first = sorted(rows, key=lambda row: row["agreement_dice"])
    wrong = {row["image"] for row in worst_first[:50]}
    for original in (0, 100, 110, 120, 130, 140, 150):
        worst_first[original + 1]["image_sha256"] = worst_first[original]["image_sha256"]
    scores = write(tmp_path / "s.csv", rows, without=["true_dice"])
    audit(scores, 200, lambda row: row["image"] in wrong)
    outcome = rbqe_cli("calibrate", scores, "--max-risk", 0.15, "--out", tmp_path / "gate.json")
    assert "200 audited frames hold 193 distinct pictures" in outcome.err
    assert "49 of 193 are failures, where 50 of 200 were marked wrong" in outcome.err and "49 of 193" in outcome.out


def test_conflicting_copies_are_asked_about_and_one_mark_settles_them(rbqe_cli, tmp_path):
    scores = as_released(sequence_site(rbqe_cli, tmp_path, {"a": "." * 6, "b": "." * 6}, ["a/000", "b/003"]))
    save_version_1(scores, {at: "wrong" if at == 0 else "right" for at in audit_order(scores, 12)}, 12)
    refusal = rbqe_cli("calibrate", scores, "--max-risk", 0.8, "--out", tmp_path / "new.json")
    assert refusal.code == 1 and "right: 'b/003'" in refusal.err and "wrong: 'a/000'" in refusal.err
    session = open_session(scores)
    assert sorted(card["frames"][0] for card in session.audit_cards() if card["conflict"]) == [0, 9]
    assert len(session.state()["marks"]["audit"]) == 10
    mark(session, 9, "wrong", blind=True)
    assert {image for (_, image), wrong in audit_failures(scores).items() if wrong} == {
        "a/000",
        "b/003",
    }


def test_copies_in_two_tables_conflict_only_if_their_masks_are_the_same(tmp_path):
    def audited(name, mask, wrong):
        rows = clinic(1, name)
        rows[0] |= {"image_sha256": "shared", "mask_sha256": mask}
        audit(write(tmp_path / f"{name}.csv", rows), 5, lambda row: wrong)
        return read_primary_scores(tmp_path / f"{name}.csv")

    first = audited("a", "m", False)
    with pytest.raises(AuditConflictError, match=r"right: 'a0-0'.*a\.csv; wrong: 'b0-0'.*b\.csv"):
        audit_labels([first, audited("b", "m", True)])
    labels, _ = audit_labels([first, audited("c", "other", True)])
    assert [image for (_, image), wrong in labels.items() if wrong] == ["a0-0"]


def test_a_mark_that_cannot_be_saved_is_not_kept(rbqe_cli, tmp_path):
    session = open_session(scored_site(rbqe_cli, tmp_path))
    session.marks.path.mkdir()
    with pytest.raises(RbqeError, match="Cannot write"):
        mark(session, 0, "right")
    session.marks.path.rmdir()
    mark(session, 1, "wrong")
    assert [decision.mark for decision in Reviews.load(session.marks.path).reviews[0].decisions] == ["wrong"]
