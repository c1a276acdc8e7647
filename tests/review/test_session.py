import csv
import http.client
import json
from collections import Counter

import cv2
import numpy as np
import pandas as pd
import pytest

from rbqe import Gate, RbqeError
from rbqe.gate.calibration.selection import select
from rbqe.gate.decisions import Review, Reviews
from rbqe.review.session import ReviewSession, sole_reviewer
from tests.gate.tables import clinic, write
from tests.review.site import scored_site, serving

WORST_FIRST = ["missed", "unconfirmed", "far & é", "=near"]


def queue(session, name="flagged"):
    state = session.state()
    return [state["frames"][position][0] for position in state[name]]


def request(server, path, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    sent = {"Content-Type": "application/json"} | headers
    connection.request("POST" if body else "GET", path, body and json.dumps(body), sent)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_the_queue_is_worst_first_with_verdicts_without_and_with_a_gate(rbqe_cli, tmp_path):
    assert queue(ReviewSession(select(scored_site(rbqe_cli, tmp_path)))) == WORST_FIRST
    ungated = select(scored_site(rbqe_cli, tmp_path, gated=False))
    assert queue(ReviewSession(ungated)) == [*WORST_FIRST, "accepted"]
    assert queue(ReviewSession(ungated, gate=Gate(cutoff=0.5, referees=["referee"]))) == WORST_FIRST[:3]


def test_the_page_shows_the_signal_and_referees_that_gave_the_verdicts(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    Gate(signal="agreement_iou", cutoff=0.8, referees=["referee"]).save(tmp_path / "gate.json")
    models = ["--primary", tmp_path / "model", "--referee", tmp_path / "referee", "--referee", f"idle={tmp_path}/model"]
    assert rbqe_cli("score", *models, "--gate", tmp_path / "gate.json", "--out", scores).code == 0
    state = ReviewSession(select(scores)).state()
    assert (state["signal"], state["referees"]) == ("Agreement IoU", ["referee"])
    assert {name: score for name, _, _, score, *_ in state["frames"]}["=near"] == 20 / 40


def test_a_bare_table_and_a_failed_frame_can_be_reviewed(tmp_path):
    rows = [{"image": name, "referee": "r", "centroid_distance": far} for name, far in {"a": 0.1, "b": 0.3}.items()]
    session = ReviewSession(
        select(
            write(tmp_path / "s.csv", [*rows, {"image": "c", "referee": "r", "verdict": "review", "reason": "error"}])
        )
    )
    assert queue(session) == ["c", "b", "a"]
    assert session.pictures.details(0)["size"] is None and session.pictures.jpeg(0, "overlay") is None


def test_decisions_survive_a_restart_and_export(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    session = ReviewSession(select(scores))
    missed, unconfirmed, _, near = session.state()["flagged"]
    for position, mark in [(missed, "right"), (missed, "wrong"), (near, "right"), (unconfirmed, "wrong")]:
        session.mark(position, mark)
    session.mark(unconfirmed, None)
    assert ReviewSession(select(scores)).state()["marks"] == {missed: "wrong", near: "right"}
    for _ in range(2):
        assert rbqe_cli("review", scores, "--export", tmp_path / "out.csv").code == 0
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert {(r["image"], r["reason"], r["decision"]) for r in rows} == {
        ("missed", "possible_miss", "wrong"),
        ("'=near", "disagree", "right"),
    }
    assert "not an earlier export" in rbqe_cli("review", scores, "--export", scores).err


def test_a_decision_does_not_pass_to_another_mask_or_primary(tmp_path):
    def marks(rows, primary="p"):
        return ReviewSession(select(write(tmp_path / "s.csv", rows), primary)).state()["marks"]

    rows = clinic(1, circularity=0.8) + clinic(1, circularity=0.8, primary="q")
    ReviewSession(select(write(tmp_path / "s.csv", rows), "p")).mark(0, "right")
    ReviewSession(select(tmp_path / "s.csv", "q")).mark(1, "wrong")
    assert marks(clinic(1, circularity=0.7)) == {}
    assert (marks(rows[::-1]), marks(rows, "q")) == ({4: "right"}, {1: "wrong"})


def test_format_1_keeps_working(tmp_path):
    decision = {
        "dataset": "",
        "image": "patient0-2",
        "mark": "wrong",
        "fingerprint": "3a70302e571ef190",
        "time": "2026",
    }
    review = {"primary": "p", "seed": "", "audit_size": 2, "audit_salt": "0123", "decisions": [decision]}
    (tmp_path / "s.review.json").write_text(json.dumps({"format_version": 1, "reviews": [review]}))
    state = ReviewSession(select(write(tmp_path / "s.csv", clinic(1, circularity=0.8)))).state()
    assert (state["marks"], state["audit"]) == ({2: "wrong"}, [1, 0])


def test_an_audit_is_uniform_and_only_grows(tmp_path):
    frames = pd.DataFrame({"dataset": "", "image": list("abcdefghij")})
    draws = Counter(
        n for salt in range(500) for n in Review(primary="", seed="", audit_size=2, audit_salt=str(salt)).audit(frames)
    )
    assert len(draws) == 10 and all(70 < count < 130 for count in draws.values())
    session = ReviewSession(select(write(tmp_path / "s.csv", clinic(10))))
    session.draw_audit(10)
    first = queue(session, "audit")
    session.draw_audit(999)
    assert queue(session, "audit")[:10] == first and len(queue(session, "audit")) == 50
    with pytest.raises(RbqeError, match="not shrink"):
        session.draw_audit(10)


def test_calibrate_takes_labels_only_from_a_completed_audit(rbqe_cli, tmp_path):
    rows = clinic(40)
    scores = write(tmp_path / "s.csv", rows, without=["true_dice"])
    command = ["calibrate", scores, "--max-risk", 0.3, "--out", tmp_path / "gate.json"]
    session = ReviewSession(select(scores))
    session.mark(0, "wrong")
    assert "no audit" in rbqe_cli(*command).err
    session.draw_audit(100)
    *audit, last = session.state()["audit"]
    session.mark(next(position for position in range(200) if position not in [*audit, last]), "wrong")
    for position in audit:
        session.mark(position, "wrong" if rows[position]["true_dice"] < 0.5 else "right")
    session.mark(last, None)
    assert "1 of its 100 frames have no mark" in rbqe_cli(*command).err
    session.mark(last, "right")
    outcome = rbqe_cli(*command)
    wrong = sum(rows[position]["true_dice"] < 0.5 for position in audit)
    assert f"with no gate {wrong}.0% {wrong} of 100" in " ".join(outcome.out.split())
    assert Gate.load(tmp_path / "gate.json").calibrated_on.labels == "audit"


def test_a_mark_that_cannot_be_saved_is_not_kept(tmp_path):
    session = ReviewSession(select(write(tmp_path / "s.csv", clinic(1))))
    session.path.mkdir()
    with pytest.raises(RbqeError, match="Cannot write"):
        session.mark(0, "right")
    session.path.rmdir()
    session.mark(1, "wrong")
    assert [decision.mark for decision in Reviews.load(session.path).reviews[0].decisions] == ["wrong"]


def test_a_second_review_a_busy_port_and_a_damaged_file_are_refused(rbqe_cli, tmp_path):
    scores = write(tmp_path / "s.csv", clinic(1))
    with sole_reviewer(scores):
        assert "Another `rbqe review`" in rbqe_cli("review", scores).err
    with serving(scores) as server:
        assert "Choose another --port" in rbqe_cli("review", scores, "--port", server.server_address[1]).err
    (tmp_path / "s.review.json").write_text("{")
    assert "not valid JSON" in rbqe_cli("review", scores).err


def test_the_server_answers_only_its_own_page(tmp_path):
    with serving(write(tmp_path / "s.csv", clinic(1))) as server:
        assert server.server_address[0] == "127.0.0.1"
        marking = {"edition": server.session.edition, "frame": 0, "mark": "right"}
        for headers in ({"Host": "localhost.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}):
            assert request(server, "/state", **headers)[0] == request(server, "/mark", marking, **headers)[0] == 403
        assert request(server, "/mark", marking, **{"Content-Type": "text/plain"})[0] == 400
        assert request(server, "/mark", marking | {"mark": "maybe"})[0] == 400
        assert request(server, "/mark", marking | {"edition": "older"})[0] == 409
        assert request(server, "/mark", marking | {"frame": 5})[0] == 409
        assert {request(server, path)[0] for path in ("/s.csv", "/frames/5", "/frames/0/overlay.jpg")} == {404}
        assert not server.session.path.exists()
        assert request(server, "/mark", marking, Origin=server.url.rstrip("/"))[0] == 200


def test_pictures_show_the_masks_with_or_without_the_frame(rbqe_cli, tmp_path):
    def colour(session, view, x):
        jpeg = session.pictures.jpeg(session.state()["flagged"][2], view)
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[24, x, ::-1].tolist()

    selection = select(scored_site(rbqe_cli, tmp_path))
    session, bare = ReviewSession(selection, tmp_path / "frames"), ReviewSession(selection)
    assert colour(session, "overlay", 50) == pytest.approx([156, 74, 146], abs=8)
    assert colour(session, "primary", 50) == pytest.approx([90] * 3, abs=3) == colour(session, "plain", 20)
    assert colour(bare, "overlay", 20) == pytest.approx([54, 90, 140], abs=8)
    assert session.pictures.details(0)["problems"] == [] and "--images" in bare.pictures.details(0)["problems"][0]
