"""The review page in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.gate.tables import frame, write
from tests.review.site import scored_site, serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def test_a_reviewer_works_through_the_queue_and_an_audit(rbqe_cli, tmp_path, page):
    scores = scored_site(rbqe_cli, tmp_path)
    with serving(scores, tmp_path / "frames") as server:
        page.goto(server.url)
        expect(page.locator("#reason")).to_contain_text("may have missed a lesion")
        expect(page.locator("#boxes")).to_have_text("1 Possibly missed")
        page.keyboard.press("w")
        expect(page.locator("#lesions")).to_contain_text("Unconfirmed")
        for key, view in [("o", "plain"), ("d", "doubt"), ("d", "overlay")]:
            page.keyboard.press(key)
            expect(page.locator(f"#picture[src$='{view}.jpg']")).to_be_visible()
        page.click("#right")
        expect(page.locator("#name")).to_have_text("far & é")
    page.keyboard.press("r")
    expect(page.locator("#failure")).to_contain_text("Not saved")

    with serving(scores, tmp_path / "frames") as server:
        page.goto(server.url)
        expect(page.locator("#progress")).to_have_text("2 of 4 marked")
        expect(page.locator("#name")).to_have_text("far & é")
        with page.expect_download() as download:
            page.click("#export")
        assert ",missed,,model,,review,possible_miss,wrong,0," in Path(download.value.path()).read_text("utf-8")

        page.click("#audit-tab")
        page.click("#draw-button")
        expect(page.locator("#picture[src$='primary.jpg']")).to_be_visible()
        assert "Agreement" not in page.inner_text("main") and "Disagree" not in page.inner_text("main")
        state = server.session.state()
        for name in [state["frames"][position][0] for position in state["audit"] if position not in state["marks"]]:
            expect(page.locator("#name")).to_have_text(name)
            page.keyboard.press("r")
        expect(page.locator("#progress")).to_have_text("6 of 6 marked · complete")


def test_ten_thousand_frames_make_a_small_page_and_names_stay_text(tmp_path, page):
    rows = [frame(f"<b>{n}</b>", n / 10_000, 0.5) for n in range(10_000)]
    with serving(write(tmp_path / "s.csv", rows)) as server:
        page.goto(server.url)
        expect(page.locator("#name")).to_have_text("<b>0</b>")
        page.locator("#scroller").evaluate("list => list.scrollTop = list.scrollHeight")
        page.click("#rows >> text=<b>9999</b>")
        expect(page.locator("#name")).to_have_text("<b>9999</b>")
        assert page.locator("*").count() < 300 and page.locator("b").count() == 0
