"""The review page in a real browser."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from rbqe.review.session import ReviewSession
from rbqe.scores.primary import read_primary_scores
from tests.gate.tables import frame, write
from tests.review.site import open_session, saved_marks, scored_site, sequence_site, serving, video_site, volume_site

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PICTURES = re.compile(r"/frames/")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a session's page in a new tab. The page must load nothing from elsewhere, and its script must not fail."""
    context, faults, servers = browser.new_context(), [], {}
    context.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
    context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    context.on("weberror", lambda fault: faults.append(fault.error))

    def open_page(session, held=None):
        if session not in servers:
            servers[session] = stack.enter_context(serving(session))
        page = context.new_page()
        if held is not None:
            page.route(PICTURES, lambda route: held.append(route))
        page.goto(servers[session].url)
        return page

    with ExitStack() as stack:
        yield open_page
        context.close()
    assert faults == []


@pytest.fixture
def session(rbqe_cli, tmp_path):
    return open_session(scored_site(rbqe_cli, tmp_path))


def shows(page, name):
    """Wait until a frame is on screen and can be marked."""
    expect(page.locator("body.ready #name")).to_have_text(name)


def marks_after(page, session, where="queue"):
    expect(page.locator("#latest.saving")).to_have_count(0)
    return saved_marks(session, where)


def listed(page):
    return expect(page.locator("#cards .title"))


def test_a_reviewer_works_through_the_queue(visit, session):
    page = visit(session)
    shows(page, "missed")
    expect(page.locator("#reason")).to_contain_text("may have missed")
    expect(page.locator("#boxes")).to_have_text("1 Possibly missed")
    page.keyboard.press("w")
    shows(page, "unconfirmed")
    expect(page.locator("#reason")).to_contain_text("false alarm")
    for key, legend in [("d", "referee thinks"), ("m", "The model's mask"), ("m", "Referee only")]:
        page.keyboard.press(key)
        expect(page.locator("#legend")).to_contain_text(legend)
    page.keyboard.press("o")
    expect(page.locator("#legend")).to_be_empty()
    page.click("#right")
    shows(page, "far & é")
    expect(page.locator("#legend")).to_contain_text("Model only")
    assert marks_after(page, session) == {"missed": "wrong", "unconfirmed": "right"}
    with page.expect_download() as download:
        page.click("#export")
    assert ",missed,,model,,review,possible_miss,wrong,0," in Path(download.value.path()).read_text("utf-8")


def test_a_double_click_a_held_key_and_a_second_press_mark_one_frame(visit, session):
    page = visit(session)
    shows(page, "missed")
    page.dblclick("#wrong")
    expect(page.locator("#toast")).to_contain_text("second click of a double click")
    shows(page, "unconfirmed")
    page.focus("#right")
    page.keyboard.down("Enter")
    shows(page, "far & é")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.evaluate("""new MutationObserver((_, observer) => {
        observer.disconnect();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "r", bubbles: true}));
    }).observe(document.getElementById("name"), {childList: true})""")
    page.keyboard.down("w")
    expect(page.locator("#toast")).to_have_text("Not marked. This picture had only just appeared.")
    shows(page, "=near")
    page.keyboard.down("w")
    assert marks_after(page, session) == {"missed": "wrong", "unconfirmed": "right", "far & é": "wrong"}


def test_a_key_is_refused_aloud_while_a_picture_loads_and_the_next_are_preloaded(visit, session):
    held = []
    page = visit(session, held)
    expect(page.locator("body.loading")).to_be_visible()
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_have_text("Not marked. The picture was still loading.")
    page.unroute(PICTURES)
    page.reload()
    shows(page, "missed")
    expect(page.locator("body.preloading")).to_have_count(0)
    page.route(PICTURES, lambda route: held.append(route))
    for name in ("unconfirmed", "far & é", "=near"):
        page.keyboard.press("w")
        shows(page, name)
    assert list(marks_after(page, session).values()) == ["wrong"] * 3


def test_undo_takes_back_the_last_mark_and_shows_its_frame(visit, session):
    page = visit(session)
    shows(page, "missed")
    for key, then in [("w", "unconfirmed"), ("ArrowUp", "missed"), ("r", "unconfirmed"), ("r", "far & é")]:
        page.keyboard.press(key)
        shows(page, then)
    page.fill("[name=search]", "near")
    page.keyboard.press("Enter")
    shows(page, "=near")
    page.keyboard.press("u")
    shows(page, "unconfirmed")
    assert marks_after(page, session) == {"missed": "right"}
    page.reload()
    shows(page, "unconfirmed")
    page.keyboard.press("u")
    shows(page, "missed")
    assert marks_after(page, session) == {"missed": "wrong"}
    page.keyboard.press("c")
    expect(page.locator("#progress")).to_have_text("0 of 4 marked")
    assert marks_after(page, session) == {}


def test_a_mark_from_another_tab_is_not_overwritten_unseen(visit, session):
    first, second = visit(session), visit(session)
    for page in (first, second):
        shows(page, "missed")
    second.evaluate("window.onfocus = null")
    first.keyboard.press("w")
    shows(first, "unconfirmed")
    assert marks_after(first, session) == {"missed": "wrong"}
    second.keyboard.press("r")
    expect(second.locator("#failure")).to_contain_text("Not saved. This frame was marked wrong in another window")
    expect(second.locator("#marked")).to_have_text("✕ Marked wrong")
    shows(second, "missed")
    assert saved_marks(session) == {"missed": "wrong"}
    second.keyboard.press("r")
    shows(second, "unconfirmed")
    assert marks_after(second, session) == {"missed": "right"}


def test_a_mark_that_was_not_saved_is_taken_back_on_the_page(visit, session):
    page = visit(session)
    shows(page, "missed")
    page.route("**/marks", lambda route: route.abort())
    page.keyboard.press("w")
    expect(page.locator("#failure")).to_contain_text("Not saved. rbqe review has stopped")
    shows(page, "missed")
    expect(page.locator("#progress")).to_have_text("0 of 4 marked")


def test_an_audit_is_confirmed_and_then_marked_blind(visit, session):
    page = visit(session)
    shows(page, "missed")
    page.keyboard.press("w")
    page.click("#audit-tab")
    page.click("#plan")
    expect(page.locator("#certifies")).to_contain_text("no more than 54% of accepted frames are wrong")
    page.click("#cancel")
    assert session.marks.audit == []
    page.click("#plan")
    page.click("#confirm:has-text('Draw 6 frames')")
    shows(page, "Frame 1")
    page.click("#queue-tab")
    listed(page).to_have_text(["missed"])
    expect(page.locator("#held-back")).to_contain_text("5 frames")
    page.click("#audit-tab")
    expect(page.locator("#progress")).to_have_text("0 of 6 marked")
    for number in range(1, 7):
        shows(page, f"Frame {number}")
        assert not re.search("Agree|Disagree|[Mm]iss|nconfirmed|Referee only|Marked wrong", page.inner_text("main"))
        page.keyboard.press("r")
    expect(page.locator("#progress")).to_have_text("6 of 6 marked · complete")
    assert list(marks_after(page, session, "audit").values()) == ["right"] * 6


def test_without_pictures_nothing_can_be_marked_or_audited(visit, session, tmp_path):
    page = visit(ReviewSession(read_primary_scores(tmp_path / "scores.csv")))
    expect(page.locator("#problems")).to_contain_text("--images")
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_contain_text("Not marked. The frame was not found")
    page.click("#audit-tab")
    page.click("#plan")
    page.click("#confirm")
    expect(page.locator("#audit-failure")).to_contain_text("6 of its 6 frames cannot be shown")
    assert not session.marks.path.exists()


def test_each_filter_narrows_the_list(visit, rbqe_cli, tmp_path):
    page = visit(open_session(sequence_site(rbqe_cli, tmp_path, {"ann": "x._", "bo": "mn."})))
    listed(page).to_have_text(["bo · 0 to 1", "ann/000"])
    page.uncheck("[name=stretches]")
    listed(page).to_have_text(["bo/000", "ann/000", "bo/001"])
    for name, value, names in [
        ("group", "bo", ["bo/000", "bo/001"]),
        ("reason", "disagree", ["bo/001"]),
        ("group", "", ["ann/000", "bo/001"]),
        ("video", "ann", ["ann/000"]),
        ("verdict", "accept", []),
        ("reason", "", ["ann/001"]),
        ("verdict", "", ["ann/000", "ann/001", "ann/002"]),
    ]:
        page.select_option(f"[name={name}]", value)
        listed(page).to_have_text(names)
    shows(page, "ann/000")
    page.keyboard.press("w")
    page.select_option("[name=mark]", "unmarked")
    listed(page).to_have_text(["ann/001", "ann/002"])
    page.keyboard.type("/002 wr")
    expect(page.locator("#blank")).to_have_text("No frame matches these filters.")
    page.fill("[name=search]", "002")
    listed(page).to_have_text(["ann/002"])


def test_a_stretch_is_stepped_through_played_and_only_then_marked_whole(visit, rbqe_cli, tmp_path):
    session = open_session(video_site(rbqe_cli, tmp_path, ".nnxnn" + "." * 12 + "n"))
    page = visit(session)
    shows(page, "frame_000003")
    page.keyboard.press("Shift+W")
    expect(page.locator("#toast")).to_contain_text("Not marked. Play the stretch first")
    page.keyboard.press("ArrowLeft")
    shows(page, "frame_000002")
    page.keyboard.press("r")
    shows(page, "frame_000003")
    page.fill("#step", "0")
    page.click("#play")
    shows(page, "frame_000005")
    expect(page.locator("#play")).to_contain_text("Play")
    page.click("#all-wrong")
    shows(page, "frame_000018")
    assert "".join(mark[0] for _, mark in sorted(marks_after(page, session).items())) == "wrwww"
    page.keyboard.press("u")
    shows(page, "frame_000005")
    assert marks_after(page, session) == {"frame_000002": "right"}


def test_a_volume_opens_at_its_worst_slice_and_scrolls(visit, rbqe_cli, tmp_path):
    session = open_session(volume_site(rbqe_cli, tmp_path))
    page = visit(session)
    shows(page, "scan1")
    listed(page).to_have_text(["scan1", "scan2"])
    expect(page.locator("#slice-label")).to_have_text("Slice 7 of 9")
    expect(page.locator("#boxes")).to_have_text("1 Unconfirmed")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#boxes")).to_have_text("1 Confirmed")
    page.hover("#picture")
    page.mouse.wheel(0, -100)
    expect(page.locator("#slice-label")).to_have_text("Slice 5 of 9")
    page.fill("#slice", "0")
    expect(page.locator("#boxes")).to_be_empty()
    page.keyboard.press("w")
    shows(page, "scan2")
    expect(page.locator("#slice-label")).to_have_text("Slice 7 of 9")
    assert marks_after(page, session) == {"scan1": "wrong"}


def test_the_page_explains_its_words_fits_a_phone_and_prints(visit, session):
    page = visit(session)
    shows(page, "missed")
    page.keyboard.press("?")
    explained = set(page.locator("#glossary dt").all_inner_texts())
    assert {"Green", "Blue", "Magenta", "Yellow", "Referee", "Agreement Dice", "Flagged", "Audit"} <= explained
    assert set(page.locator("[name=reason] option").all_inner_texts()[1:]) <= explained
    page.keyboard.press("w")
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for part in ("#picture", "#right", "#wrong", "#undo"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#printed tbody tr")).to_contain_text(["missed", "unconfirmed", "far & é", "=near"])
    expect(page.locator("#picture")).to_be_visible()
    expect(page.locator("#right")).to_be_hidden()
    assert marks_after(page, session) == {}


def test_ten_thousand_frames_make_a_small_page_and_names_stay_text(visit, tmp_path):
    rows = [frame(f"<b>{n}</b>", n / 10_000, 0.5) for n in range(10_000)]
    page = visit(open_session(write(tmp_path / "s.csv", rows)))
    expect(page.locator("#name")).to_have_text("<b>0</b>")
    page.locator("#scroller").evaluate("list => list.scrollTop = list.scrollHeight")
    page.click("#cards >> text=<b>9999</b>")
    expect(page.locator("#name")).to_have_text("<b>9999</b>")
    assert page.locator("*").count() < 400 and page.locator("b").count() == 0
