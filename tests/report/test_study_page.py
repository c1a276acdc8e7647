"""A whole study whose names would be markup, LaTeX or formulas, were they not kept as text."""

import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from rbqe.report.figures.catalog import GALLERY, PLOTS
from rbqe.report.page import SECTIONS
from rbqe.report.tables.sheets import SHEETS
from rbqe.workflows.analyze import analyze
from tests.review.test_page import QUIET
from tests.study.builders import model, save, synthetic_rows

MARKUP, FORMULA = "<img src=x><b>b</b>", r"=1+$\x{_%#&~^"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = synthetic_rows(referees={MARKUP: 0.1, FORMULA: 0.4})
    rows = [row | {"dataset": "[*" + row["dataset"], "image": MARKUP + row["image"]} for row in rows]
    models = [model(MARKUP, seconds=0.05, stand_in=True, origin=FORMULA, weights_sha256="5eed" * 16)]
    scores = save(folder / "scores.csv", rows, synthetic=True, models=models, versions={"torch": "2.99"})
    return analyze([scores], folder, [0.05, 0.5]).out


@pytest.fixture(scope="module")
def page(out):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, faults, address = browser.new_page(offline=True), [], (out / "report.html").as_uri()
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(address)
        yield page
        assert faults == []


def test_every_table_and_figure_has_a_place_on_the_page():
    parts = [*(f"{name}.csv" for name in SHEETS), *(f"{name}.png" for name in PLOTS)]
    assert sorted(" ".join(SECTIONS.values()).split()) == sorted(parts)


def test_every_figure_is_written_in_both_formats(out):
    for name in PLOTS.keys() - {GALLERY}:
        assert (out / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (out / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_leads_with_the_answer_and_names_stay_text(page):
    assert page.locator(".answer dd").first.inner_text().startswith(f"{MARKUP} (stand-in) has the highest AUC")
    assert "Synthetic data" in page.locator(".banner").inner_text()
    assert "primary_nonempty" in page.locator(".sheet").first.inner_text()
    assert page.locator("b").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * (len(PLOTS) - 1)


def test_the_page_records_what_stands_behind_it(page):
    record = page.locator("#record").inner_text()
    for words in ("5eed5eed", "torch 2.99", "1,000 resamples with seed 0", "scores.csv", "[*A 60", FORMULA):
        assert words in record


def test_a_column_sorts_by_its_numbers_with_blanks_last(page):
    table = page.locator("[data-table=referees]")
    column = table.locator("th").all_inner_texts().index("Failures shared") + 1
    for descending in (False, True):
        table.get_by_role("button", name="Failures shared").click()
        *shares, blank = table.locator(f"td:nth-child({column})").all_inner_texts()
        numbers = [int(share.rstrip("%")) for share in shares]
        assert (numbers, blank) == (sorted(set(numbers), reverse=descending), "-")


@pytest.mark.parametrize("width", [400, 1280])
def test_the_page_never_scrolls_sideways(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_cell_is_a_formula_and_every_table_says_that_it_is_synthetic(out):
    for path in [out / "metrics.csv", out / "comparisons.csv", *out.glob("tables/*.csv")]:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        assert not table.stack().str.match("[=+@]").any()
        assert set(table["synthetic"]) == {"1"}
    assert f"'{FORMULA}" in set(pd.read_csv(out / "metrics.csv")["referee"])


def test_latex_escapes_names(out):
    text = (out / "tables" / "datasets.tex").read_text("utf-8")
    assert r"{[}{*}A & =1+\$\textbackslash{}x\{\_\%\#\&\textasciitilde{}\textasciicircum{} & " in text
    assert "SYNTHETIC DATA" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_every_latex_table_compiles_and_fits_its_page(out):
    inputs = "".join(rf"\input{{tables/{path.name}}}\clearpage" for path in out.glob("tables/*.tex"))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (out / "paper.tex").write_text(start + inputs + r"\end{document}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper.tex"], cwd=out, check=True)
    assert b"Float too large" not in (out / "paper.log").read_bytes()
