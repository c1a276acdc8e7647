"""The queue, its pictures, drawing an audit, and the server."""

import json

import httpx
import numpy as np
import pytest
from scipy.stats import beta

from rbqe import Gate, RbqeError
from rbqe.core.atomic import sole_writer
from rbqe.core.server import Server
from rbqe.review.app import LARGEST_REQUEST
from rbqe.review.cards import Filter
from rbqe.review.pictures import View
from rbqe.review.session import ReviewSession
from rbqe.scores.primary import read_primary_scores
from tests.gate.tables import clinic, frame, write
from tests.review.site import (
    WORST_FIRST,
    colour,
    mark,
    open_session,
    position,
    saved_marks,
    score,
    scored_site,
    sequence_site,
    serving,
    titles,
    video_site,
)


def request(server, path, body=None, **headers):
    """The answer's status. Every answer must forbid caching and foreign content, and a refusal must say why."""
    sent = {"headers": {"Content-Type": "application/json"} | headers, "trust_env": False}
    content = json.dumps(body) if isinstance(body, dict) else body
    answer = httpx.request("POST" if body else "GET", server.url + path, content=content, **sent)
    assert answer.headers["cache-control"] == "no-store" and "'self'" in answer.headers["content-security-policy"]
    assert answer.is_success or answer.json()["detail"].strip()
    return answer.status_code


def test_the_queue_is_worst_first_with_verdicts_without_and_with_a_gate(rbqe_cli, tmp_path):
    assert titles(open_session(scored_site(rbqe_cli, tmp_path))) == WORST_FIRST
    ungated = scored_site(rbqe_cli, tmp_path, gated=False)
    assert titles(open_session(ungated)) == [*WORST_FIRST, "accepted"]
    assert titles(open_session(ungated, Gate(cutoff=0.5, referees=["referee"]))) == WORST_FIRST[:3]


def test_the_page_shows_the_signal_and_referees_that_gave_the_verdicts(rbqe_cli, tmp_path):
    scored_site(rbqe_cli, tmp_path)
    Gate(signal="agreement_iou", cutoff=0.8, referees=["referee"]).save(tmp_path / "iou.json")
    options = ["--referee", f"idle={tmp_path}/frames", "--gate", tmp_path / "iou.json", "--soft"]
    session = open_session(score(rbqe_cli, tmp_path, *options, gated=False))
    assert session.state()["referees"] == ["referee"]
    assert dict(session.show(position(session, "=near"), View())["facts"])["Agreement IoU"] == "0.50"


def test_a_bare_table_is_listed_but_cannot_be_marked(tmp_path):
    rows = [{"image": name, "referee": "r", "centroid_distance": far} for name, far in {"a": 0.1, "b": 0.3}.items()]
    failed = {"image": "c", "referee": "r", "verdict": "review", "reason": "error"}
    session = open_session(write(tmp_path / "s.csv", [*rows, failed]))
    assert titles(session) == ["c", "b", "a"] and session.show(0, View())["picture"] is None
    with pytest.raises(RbqeError, match="--images"):
        mark(session, 0, "right")


def test_filters(rbqe_cli, tmp_path):
    session = open_session(sequence_site(rbqe_cli, tmp_path, {"Ann (2)": "x._", "bo": "mn."}))
    mark(session, position(session, "bo/001"), "wrong")

    def names(**wanted):
        return titles(session, stretches=False, **wanted)

    assert names() == ["bo/000", "Ann (2)/000", "bo/001"]
    assert names(group="bo") == names(video="bo") == ["bo/000", "bo/001"]
    assert names(verdict="accept") == ["Ann (2)/001", "bo/002"]
    assert names(verdict="", search=" ann (2 002") == names(verdict="nothing_found") == ["Ann (2)/002"]
    assert (names(reason="possible_miss"), names(mark="wrong")) == (["bo/000"], ["bo/001"])
    assert names(mark="unmarked", group="bo") == ["bo/000"] and names(search="nobody") == []


def test_a_flagged_stretch_is_one_card_that_opens_at_its_worst_frame(rbqe_cli, tmp_path):
    session = open_session(video_site(rbqe_cli, tmp_path, "..nn.nxn" + "." * 12 + "n"))
    stretch, alone = session.queue_cards(Filter())
    assert (stretch["frames"], stretch["opens_at"], alone["frames"]) == ([2, 3, 5, 6, 7], 3, [20])
    assert (stretch["title"], stretch["note"]) == ("clip · 00:00.1 to 00:00.3", "5 frames · Disagree")
    assert stretch["step_seconds"] == pytest.approx(1 / 25)
    greys = [colour(session.show(at, View(style="plain")), 5)[0] for at in (6, 7, 2)]
    assert greys == pytest.approx([50, 55, 30], abs=2)


def test_stretches_end_with_their_video_and_never_join_unrelated_images(tmp_path):
    def cards(rows):
        return sorted(card["frames"] for card in open_session(write(tmp_path / "s.csv", rows)).queue_cards(Filter()))

    videos = [frame(f"frame_{n}", 0.3, 0.3, dataset="ab"[n // 2], time_s=n / 25) for n in range(4)]
    assert cards(videos) == [[0, 1], [2, 3]]
    assert cards([frame(n, 0.3, 0.3, "ab"[n // 2]) for n in range(4)]) == [[0, 1], [2, 3]]
    assert cards([frame(n, 0.3, 0.3) for n in range(3)]) == [[0], [1], [2]]
    assert [len(card) for card in cards([frame(n, 0.3, 0.3, "a") for n in range(300)])] == [125, 125, 50]


def test_pictures_show_the_masks_with_or_without_the_frame(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    session, bare = open_session(scores), ReviewSession(read_primary_scores(scores))
    far = position(session, "far & é")
    overlay, primary, plain = (session.show(far, View(style=style)) for style in ("overlay", "primary", "plain"))
    assert colour(overlay, 50) == pytest.approx([156, 74, 146], abs=8)
    assert colour(primary, 50) == pytest.approx([90] * 3, abs=3) == colour(plain, 20)
    assert colour(bare.show(far, View()), 20) == pytest.approx([54, 90, 140], abs=8)
    assert overlay["problems"] == [] and "--images" in bare.show(far, View())["refusal"]


def test_marks_survive_a_restart(rbqe_cli, tmp_path):
    session = open_session(scored_site(rbqe_cli, tmp_path))
    missed, unconfirmed, _, near = session.state()["flagged"]
    for at, choice in [
        (missed, "right"),
        (missed, "wrong"),
        (near, "right"),
        (unconfirmed, "wrong"),
        (unconfirmed, None),
    ]:
        mark(session, at, choice)
    assert saved_marks(session) == {"missed": "wrong", "=near": "right"}


def test_an_audit_only_grows(rbqe_cli, tmp_path):
    session = open_session(scored_site(rbqe_cli, tmp_path))
    session.draw_audit(3)
    first = session.marks.audit
    session.draw_audit(999)
    assert session.marks.audit[:3] == first and len(session.marks.audit) == 6
    with pytest.raises(RbqeError, match="not shrink"):
        session.draw_audit(3)


def test_an_audit_is_refused_unless_all_its_pictures_can_be_shown(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    assert "6 of its 6 frames cannot be shown" in rbqe_cli("review", scores, "--audit", 6).err
    (tmp_path / "frames" / "blank.png").write_bytes(b"cut short")
    (tmp_path / "model" / "missed.png").unlink()
    outcome = rbqe_cli("review", scores, "--audit", 6, "--images", tmp_path / "frames")
    assert "2 of its 6 frames cannot be shown" in outcome.err and not scores.with_suffix(".review.json").exists()


@pytest.mark.parametrize("patients", [10, 30])
def test_an_audit_says_what_it_can_certify(rbqe_cli, tmp_path, patients):
    scores = write(
        tmp_path / "s.csv",
        [
            frame(f"{g}-{n}", x, x, f"patient{g}")
            for g in range(patients)
            for n, x in enumerate((0.9, 0.9, 0.9, 0.1, 0.1))
        ],
    )
    plan = " ".join(open_session(scores).plan_audit(999))
    best = int(np.ceil(100 * beta.ppf(0.9, 1, patients)))
    assert f"from {patients} patients" in plan and f"no more than {best}%" in plan
    assert ("cannot reach 10%" in plan) == (patients < 22)
    codes = [
        rbqe_cli("calibrate", scores, "--max-risk", p / 100, "--out", tmp_path / "g.json").code
        for p in (best, best - 1)
    ]
    assert codes == [0, 1]


def test_the_command_draws_an_audit_and_says_what_it_can_certify(rbqe_cli, tmp_path, monkeypatch):
    scores = scored_site(rbqe_cli, tmp_path)
    monkeypatch.setattr(Server, "run", lambda *_: None)
    outcome = rbqe_cli("review", scores, "--audit", 300, "--images", tmp_path / "frames")
    assert "These 6 frames include 3 with a finding" in outcome.out and "#audit" in outcome.out
    assert len(open_session(scores).audit_cards()) == 6


def test_a_second_review_a_busy_port_and_a_damaged_file_are_refused(rbqe_cli, tmp_path):
    scores = write(tmp_path / "s.csv", clinic(1))
    with sole_writer(tmp_path / "s.review.json", ""):
        assert "Another `rbqe review`" in rbqe_cli("review", scores).err
    with serving(open_session(scores)) as server:
        assert "Choose another --port" in rbqe_cli("review", scores, "--port", server.listener.getsockname()[1]).err
    (tmp_path / "s.review.json").write_text("{")
    assert "not valid JSON" in rbqe_cli("review", scores).err


def test_the_server_answers_only_its_own_page(rbqe_cli, tmp_path):
    with serving(session := open_session(scored_site(rbqe_cli, tmp_path))) as server:
        assert server.listener.getsockname()[0] == "127.0.0.1"
        change = {"frame": 0, "mark": "right", "before": None}
        marking = {"edition": session.edition, "blind": False, "changes": [change]}
        hosts = ({"Host": host} for host in ("localhost.example", "{odd}.example"))
        for headers in (*hosts, {"Origin": "http://other.example"}, {"Origin": "null"}):
            assert {request(server, path, **headers) for path in ("/", "/state", "/frames/0")} == {403}
            assert request(server, "/marks", marking, **headers) == 403
        assert request(server, "/marks", marking, **{"Content-Type": "text/plain"}) == 400
        assert request(server, "/marks", marking | {"changes": [change | {"mark": "maybe"}]}) == 400
        padded = json.dumps(marking).encode() + b" " * LARGEST_REQUEST
        assert request(server, "/marks", padded) == request(server, "/marks", iter([padded])) == 400
        assert request(server, "/frames/0?style=other") == request(server, "/audit-plan?size=0") == 400
        for wrong in ({"edition": "older"}, {"blind": True}, {"changes": [change | {"frame": 6}]}):
            assert request(server, "/marks", marking | wrong) == 409
        unknown = ("/scores.csv", "/frames/6", "/frames/-1", "/docs", "/..%2Fapp.py")
        assert {request(server, path) for path in unknown} == {404}
        assert not session.marks.path.exists()
        assert request(server, "/marks", marking, Origin=server.url) == request(server, "/decisions.csv") == 200
        session.state = None
        assert request(server, "/state") == 500
