import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from rbqe.report.page import choices

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SMALL = {"width": 1000, "height": 300}
"""A figure is drawn only near the screen, so a small one keeps the tests quick."""


@contextmanager
def every_view(thresholds):
    """A page holds every combination of choices, with these thresholds beside the command's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choices, "MOST_VIEWS", 10_000)
        patch.setattr(choices, "THRESHOLDS", thresholds)
        yield


class Reader:
    """One offline tab. It fails the test on any request, console message or script error."""

    def __init__(self, browser):
        self.page, self.faults = browser.new_page(offline=True, viewport=SMALL), []
        self.page.set_default_timeout(120_000)
        self.page.on("request", self._note_request)
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))

    def _note_request(self, request):
        if not (request.is_navigation_request() or request.url.startswith(("blob:", "data:"))):
            self.faults.append(request.url)

    def open(self, path):
        self.page.goto(path.as_uri())
        return self.settled()

    def settled(self):
        assert self.faults == []
        self.page.locator("main:not([aria-busy=true])").wait_for()
        assert self.faults == []
        return self.page

    def choose(self, **choices):
        for name, value in choices.items():
            self.page.select_option(f"#choose-{name}", "null" if value is None else str(value))
        return self.settled()

    def part(self, name):
        return self.page.locator(f'[data-part="{name}"]')

    def traces(self, figure):
        """Scroll to a figure, and return what Plotly drew."""
        plot = self.part(f"{figure}.png").locator(".plot")
        plot.scroll_into_view_if_needed()
        plot.locator("svg").first.wait_for()
        return plot.evaluate("plot => plot.data")

    def save(self, part, button):
        with self.page.expect_download() as download:
            self.part(part).get_by_role("button", name=button, exact=True).click()
        return download.value


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-gpu"])


@pytest.fixture(scope="module")
def reader(browser):
    reader = Reader(browser)
    yield reader
    assert reader.faults == []
