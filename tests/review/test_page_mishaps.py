"""The review page under a reviewer's second thoughts, slow pictures and wrong files, in a real browser."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from rbqe.core.errors import InputError
from rbqe.gate.decisions.labels import audit_labels
from rbqe.review.pictures import View
from rbqe.review.session import ReviewSession
from rbqe.scores.primary import read_primary_scores
from tests import made_up_volumes
from tests.made_up_files import save
from tests.review.site import CASES, SIZE, mark, open_session, position, sequence_site, titles, video_site, volume_site
from tests.review.test_page import PICTURES, browser, listed, marks_after, session, shows, visit  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def video(rbqe_cli, tmp_path):
    return open_session(video_site(rbqe_cli, tmp_path, ".nxn" + "." * 12 + "n"))


def press(page, *steps):
    for key, then in steps:
        page.keyboard.press(key)
        shows(page, then)


def test_a_stretch_is_done_only_when_each_of_its_frames_is(visit, video):
    page = visit(video)
    shows(page, "frame_000002")
    press(page, ("w", "frame_000003"), ("ArrowDown", "frame_000016"), ("r", "frame_000003"))
    expect(page.locator("#progress")).to_have_text("2 of 4 frames marked")
    press(page, ("r", "frame_000001"))
    page.keyboard.press("r")
    expect(page.locator("#progress")).to_have_text("4 of 4 frames marked · complete")


def test_an_audit_mark_does_not_finish_a_stretch(visit, video):
    video.draw_audit(len(video.frames))
    for at in range(len(video.frames)):
        mark(video, at, "right", blind=True)
    for image in ("frame_000001", "frame_000003"):
        mark(video, position(video, image), None, blind=True)
    video.marks.audit = [at for at in video.marks.audit if at in video.marks.blind]
    page = visit(video)
    shows(page, "frame_000003")
    expect(page.locator("#progress")).to_have_text("2 of 4 frames marked")


def test_an_audit_mark_that_is_changed_after_the_verdict_was_seen_is_not_blind(visit, session, tmp_path):
    session.draw_audit(6)
    for at in range(6):
        mark(session, at, "right", blind=True)
    page, missed = visit(session), position(session, "missed")
    shows(page, "missed")
    page.click("#audit-tab")
    page.click(f"#cards button[title='{(title := f'Frame {session.marks.audit.index(missed) + 1}')}']")
    shows(page, title)
    page.keyboard.press("w")
    expect(page.locator("#failure")).to_contain_text("the audit keeps its first mark")
    assert marks_after(page, session) == {"missed": "wrong"}
    assert not any(audit_labels([read_primary_scores(tmp_path / "scores.csv")])[0].values())
    with pytest.raises(InputError, match="keeps its first mark"):
        mark(open_session(tmp_path / "scores.csv"), missed, None, blind=True)


@pytest.mark.parametrize("size", [SIZE, (64, 64)])
def test_other_pictures_of_the_same_names_are_refused(visit, session, tmp_path, size):
    if size == SIZE:
        mark(session, position(session, "missed"), "wrong")
    for name in CASES:
        save(tmp_path / "others" / f"{name}.png", np.full((*size, 3), 200, dtype=np.uint8))
    with pytest.raises(InputError, match="other pictures of the same names"):
        ReviewSession(read_primary_scores(tmp_path / "scores.csv"), tmp_path / "others")


def test_one_picture_that_is_not_the_scored_one_shows_no_mask_and_takes_no_mark(visit, rbqe_cli, tmp_path):
    scores = sequence_site(rbqe_cli, tmp_path, {"ann": "m..."})
    save(tmp_path / "frames/ann/000.png", np.zeros((*SIZE, 3), dtype=np.uint8))
    page = visit(ReviewSession(read_primary_scores(scores), tmp_path / "frames"))
    expect(page.locator("#problems")).to_contain_text("not the picture that was scored")
    expect(page.locator("#legend")).to_be_empty()
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_contain_text("Not marked")


def test_cancelling_while_an_audit_is_enlarged_changes_nothing(visit, session):
    session.draw_audit(2)
    page, held = visit(session), []
    page.route(re.compile("audit-pictures"), lambda route: held.append(route))
    page.click("#audit-tab")
    page.click("#plan")
    with page.expect_request(re.compile("audit-pictures")):
        page.click("#confirm:has-text('Draw 4 frames')")
    page.click("#cancel")
    with page.expect_response(re.compile("audit-pictures")):
        held[0].continue_()
    page.click("#queue-tab")
    expect(page.locator("#held-back")).to_contain_text("2 frames")
    assert session.marks.audit_size == 2


def test_a_search_finds_that_patient_and_escape_ends_it(visit, rbqe_cli, tmp_path):
    sequences = {"Patient 1": "x", "Patient 11": "." * 12 + "x", "Patient 12": "x"}
    page = visit(own := open_session(sequence_site(rbqe_cli, tmp_path, sequences)))
    assert titles(own, search="patient 1") == ["Patient 1/000"] and titles(own, search="patient 0") == []
    page.fill("[name=search]", "Patient 12")
    listed(page).to_have_text(["Patient 12/000"])
    page.keyboard.press("Escape")
    listed(page).to_have_count(3)
    expect(page.locator("[name=search]")).to_have_value("")


def test_after_an_undo_in_a_stretch_the_frame_in_view_is_marked_and_a_failed_undo_is_retried(visit, video):
    page = visit(video)
    shows(page, "frame_000002")
    press(page, ("w", "frame_000003"), ("u", "frame_000002"), ("r", "frame_000003"), ("w", "frame_000001"))
    assert marks_after(page, video) == {"frame_000002": "right", "frame_000003": "wrong"}
    page.route("**/marks", lambda route: route.abort())
    page.keyboard.press("u")
    expect(page.locator("#failure")).to_contain_text("Not saved")
    page.unroute("**/marks")
    press(page, ("u", "frame_000003"))
    assert marks_after(page, video) == {"frame_000002": "right"}


def test_an_arrow_while_a_volume_loads_opens_no_other_patient(visit, rbqe_cli, tmp_path):
    held = []
    page = visit(open_session(volume_site(rbqe_cli, tmp_path)), held)
    expect(page.locator("body.loading")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#cards [aria-current=true] .title")).to_have_text("scan1")
    page.unroute(PICTURES)
    page.reload()
    expect(page.locator("#sides span")).to_have_text(["front", "left", "back", "right"])


def test_a_slow_click_on_a_card_while_another_plays_opens_it(visit, rbqe_cli, tmp_path):
    page = visit(open_session(video_site(rbqe_cli, tmp_path, "x" * 30 + "." * 12 + "n")))
    expect(page.locator("body.ready")).to_be_visible()
    page.hover("#cards button:last-child .title")
    page.keyboard.press("p")
    page.mouse.down()
    expect(page.locator("#step-label")).to_have_text(re.compile("^([3-9]|1[0-4]|2.|30) of"))
    page.mouse.up()
    shows(page, "frame_000042")


def test_a_volume_shows_the_chosen_class_and_counts_every_referee(visit, rbqe_cli, tmp_path):
    model = np.zeros((8, 12, 12), dtype=np.uint8)
    model[:, :4], model[:, 8:] = 1, 2
    second = model * ~((np.arange(8) == 5)[:, None, None] & (model == 2))
    for folder, voxels in {"frames": model, "model": model, "first": model, "second": second}.items():
        made_up_volumes.save(voxels, tmp_path / folder / "a.nii.gz")
    models = ("--primary", tmp_path / "model", "--referee", tmp_path / "first", "--referee", tmp_path / "second")
    assert rbqe_cli("score", *models, "--classes", "liver=1,spleen=2", "--out", tmp_path / "scores.csv").code == 0
    page = visit(own := open_session(tmp_path / "scores.csv"))
    assert own.show(0, View())["volume"]["disagreement"] == [0, 0, 0, 0, 0, 48, 0, 0]
    expect(page.locator("#facts")).to_contain_text(f"Agreement Dice (spleen){(1 + 14 / 15) / 2:.2f}")
    page.select_option("#class", "liver")
    expect(page.locator("#facts")).to_contain_text("Agreement Dice (liver)1.00")


def test_a_frame_whose_mask_is_unreadable_can_be_set_aside(visit, session, tmp_path):
    (tmp_path / "model/missed.png").write_bytes(b"damaged")
    page = visit(own := open_session(tmp_path / "scores.csv"))
    page.click("#aside")
    shows(page, "unconfirmed")
    expect(page.locator("#aside")).to_be_hidden()
    press(page, ("r", "far & é"), ("r", "=near"))
    page.keyboard.press("r")
    expect(page.locator("#progress")).to_have_text("3 of 4 marked · 1 set aside · complete")
    assert open_session(tmp_path / "scores.csv").state()["set_aside"] == [position(own, "missed")]
    with pytest.raises(InputError, match="needs a mark"):
        own.put_aside(position(own, "=near"), True)


def test_a_reload_keeps_the_filters_the_place_and_the_reviewer_whose_marks_carry_a_cause(visit, session):
    page = visit(session)
    page.fill("#reviewer", "=Ward 3")
    page.select_option("[name=reason]", "disagree")
    shows(page, "far & é")
    page.click("#next")
    shows(page, "=near")
    page.reload()
    shows(page, "=near")
    listed(page).to_have_text(["far & é", "=near"])
    press(page, ("2", "far & é"), ("ArrowDown", "=near"))
    expect(page.locator("#note")).to_have_text("False alarm · Marked by =Ward 3")
    press(page, ("r", "far & é"), ("u", "=near"))
    assert marks_after(page, session) == {"=near": "wrong"}
    assert ",'=Ward 3,False alarm" in page.request.get(page.url.partition("#")[0] + "decisions.csv").text()


def test_notices_for_engineers_stay_off_the_page(session, tmp_path):
    meta = json.loads((path := tmp_path / "scores.meta.json").read_text())
    path.write_text(json.dumps(meta | {"notices": ["The backend differs."]}))
    own = open_session(tmp_path / "scores.csv")
    assert own.technical_notices == ["The backend differs."] and own.state()["notices"] == []
