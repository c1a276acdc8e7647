"""A whole study whose names would be markup, LaTeX or formulas, were they not kept as text."""

import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from rbqe.report.figures.catalog import GALLERY, PLOTS, PRIMARIES, drawing
from rbqe.report.figures.gallery import Gallery
from rbqe.report.files import write_page
from rbqe.report.page import choices, html
from rbqe.report.page.views import SECTIONS
from rbqe.report.tables.sheets import SHEETS
from rbqe.scores.read import read_scores
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from rbqe.workflows.analyze import analyze
from tests.report.conftest import every_view
from tests.study.builders import model, save, study_of, synthetic_rows, without

MARKUP, FORMULA, PRIMARY = "<b>b</b></script>", r"=1+$\x{_%#&~^", "Netz α Müller 肝"
DRAWN = sorted(PLOTS.keys() - {GALLERY, PRIMARIES})


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)} on the PATH")


def pdf_text(path):
    return subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, check=True).stdout.decode()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = synthetic_rows(referees={MARKUP: 0.1, FORMULA: 0.4}, primary=PRIMARY)
    rows = [row | {"dataset": "[* " + row["dataset"], "image": "<img src=x>" + row["image"]} for row in rows]
    models = [model(MARKUP, seconds=0.05, stand_in=True, origin=FORMULA, weights_sha256="5eed" * 16)]
    scores = save(folder / "scores.csv", rows, synthetic=True, models=models, versions={"torch": "2.99"})
    with every_view(thresholds=[0.6]):
        return analyze([scores], folder, [0.05, 0.5]).out


@pytest.fixture(scope="module")
def opened(reader, out):
    return reader.open(out / "report.html")


@pytest.fixture
def page(reader, opened):
    if opened.locator("#reset").is_visible():
        opened.click("#reset")
    return reader.settled()


def test_every_table_and_figure_has_a_place_on_the_page():
    parts = [*(f"{name}.csv" for name in SHEETS), *(f"{name}.png" for name in PLOTS)]
    assert sorted(" ".join(SECTIONS.values()).split()) == sorted(parts)


def test_the_page_leads_with_the_answer_and_names_stay_text(reader, page):
    assert page.locator("#statements dd").first.inner_text().startswith(f"{MARKUP} (stand-in) has the highest AUC")
    assert "Synthetic data" in page.locator(".banner:visible").inner_text()
    reader.traces("roc")
    assert reader.part("roc.png").locator(".legendtext").first.text_content().startswith(MARKUP)
    assert page.locator("b, img").count() == 0


def test_the_page_records_what_stands_behind_it(page):
    record = page.locator("#record").inner_text()
    for words in ("5eed5eed", "torch 2.99", "1,000 resamples with seed 0", "scores.csv", "[* A 60", FORMULA):
        assert words in record


def test_each_figure_links_to_its_files_until_a_choice_changes(reader, page, out):
    for name in DRAWN:
        links = reader.part(f"{name}.png").locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        assert links == [f"figures/{name}.pdf", f"figures/{name}.tex"]
        assert (out / links[0]).read_bytes().startswith(b"%PDF")
        assert links[0] in (out / links[1]).read_text("utf-8")
        assert (out / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert reader.choose(threshold=0.6).locator(".part a").count() == 0


def test_a_figure_names_its_choices_on_the_page_and_in_the_files_that_it_saves(reader, page):
    reader.choose(threshold=0.6, subset="all", signal="centroid_distance")
    facts = ["Failure: true Dice below 0.6", "Subset: all", "Signal: Centroid distance"]
    assert reader.part("scatter.png").locator(".choices li").all_inner_texts()[-3:] == facts
    svg, latex, png = (reader.save("scatter.png", kind) for kind in ("SVG", "LaTeX", "PNG"))
    for saved in (svg, latex):
        assert all(fact in saved.path().read_text("utf-8") for fact in [*facts, "SYNTHETIC DATA"])
    assert f"{{{png.suggested_filename}}}" in latex.path().read_text("utf-8")
    assert Image.open(png.path()).width > 2000


@pytest.mark.parametrize(("signal", "side"), [("agreement_dice", "right"), ("centroid_distance", "left")])
def test_the_scatters_caption_follows_the_signals_direction(reader, page, signal, side):
    reader.choose(signal=signal)
    assert f"further to the {side}" in reader.part("scatter.png").locator(".caption").inner_text()


def test_the_choices_survive_a_reload_and_the_page_prints_their_command(reader, page):
    reader.choose(threshold=0.6, dataset="[* B", subset="both_nonempty")
    page.reload()
    words = shlex.split(reader.settled().inner_text("#command"))
    assert words[2:] == [
        *("scores.csv", "--no-gallery", "--threshold", "0.6", "--signal", "agreement_dice"),
        *("--subset", "both_nonempty", "--dataset", "[* B", "--out"),
        "study-Netz_M_ller_-1-0_6-agreement_dice-both_nonempty-_B",
    ]
    # A baseline has no such subset.
    assert reader.choose(signal="soft_dice_confidence").input_value("#choose-subset") == "primary_nonempty"


def test_back_and_forward_step_through_the_choices(reader, page):
    first = page.inner_text("#statements")
    second = reader.choose(threshold=0.6).inner_text("#statements")
    reader.choose(subset="all")
    for step, subset, text in (("go_back", "primary_nonempty", second), ("go_back", "primary_nonempty", first)):
        getattr(page, step)()
        expect(page.locator("#statements")).to_have_text(text, use_inner_text=True)
        assert page.input_value("#choose-subset") == subset
    page.go_forward()
    expect(page.locator("#choose-threshold")).to_have_value("0.6")


def test_a_column_sorts_by_its_numbers_with_blanks_last(reader, page):
    table = reader.part("referees.csv")
    column = table.locator("th").all_inner_texts().index("Failures shared") + 1
    for descending in (False, True):
        table.get_by_role("button", name="Failures shared").click()
        *shares, blank = table.locator(f"td:nth-child({column})").all_inner_texts()
        numbers = [int(share.rstrip("%")) for share in shares]
        assert (numbers, blank) == (sorted(set(numbers), reverse=descending), "-")


def test_a_long_table_unfolds(reader, page):
    rows = reader.part("worst_first.csv").locator("tbody tr")
    assert rows.locator("visible=true").count() == 12
    reader.part("worst_first.csv").get_by_role("button", name="Show all").click()
    assert rows.locator("visible=true").count() == rows.count() > 12


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_never_scrolls_sideways(reader, page, width):
    page.set_viewport_size({"width": width, "height": 300})
    reader.traces("scatter")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@needs("pdftotext", "pdftoppm")
def test_a_print_has_every_figure_and_the_headings_of_a_table_on_each_of_its_pages(page, tmp_path):
    page.pdf(path=(pdf := tmp_path / "print.pdf"), width="210mm", height="150mm")
    text = pdf_text(pdf)
    for words in ("Share of successes flagged", "Share of the failures caught", "A failure is a true Dice below"):
        assert words in text
    # A heading can be in the text and yet be painted over, so look for its ink.
    boxes = subprocess.run(["pdftotext", "-tsv", pdf, "-"], capture_output=True, check=True).stdout.decode()
    words = [line.split("\t") for line in boxes.splitlines()]
    headings = [word for word in words if word[-1] in ("Category", "TP", "Missed")]
    assert {word[-1] for word in headings} == {"Category", "TP", "Missed"}
    listing = {word[1] for word in words if word[-1].startswith("src=x>")}
    assert len(listing) > 1 and listing == {word[1] for word in headings if word[-1] == "Missed"}
    for _, sheet, *_, left, top, width, height, _, _ in headings:
        box = [f"{round(2 * float(value))}" for value in (left, top, width, height)]
        crop = [part for pair in zip(("-x", "-y", "-W", "-H"), box, strict=True) for part in pair]
        command = ["pdftoppm", "-gray", "-r", "144", "-f", sheet, "-l", sheet, *crop, "-singlefile", pdf, pdf]
        subprocess.run(command, check=True)
        assert (np.asarray(Image.open(f"{pdf}.pgm")) < 128).mean() > 0.1


def test_no_cell_is_a_formula_and_every_table_says_that_it_is_synthetic(reader, page, out):
    saved = reader.save("referees.csv", "CSV").path()
    for path in [out / "metrics.csv", out / "comparisons.csv", *out.glob("tables/*.csv")]:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        assert not table.stack().str.match("[=+@]").any()
        assert set(table["synthetic"]) == {"1"}
    *names, remark = pd.read_csv(saved)["Referee or baseline"]
    assert f"'{FORMULA}" in set(names) & set(pd.read_csv(out / "metrics.csv")["referee"])
    assert remark.startswith("SYNTHETIC DATA")


def test_latex_escapes_names(out):
    text = (out / "tables" / "datasets.tex").read_text("utf-8")
    assert r"{[}{*} A & =1+\$\textbackslash{}x\{\_\%\#\&\textasciitilde{}\textasciicircum{} & " in text
    assert "SYNTHETIC DATA" in text


@needs("pdflatex", "pdftotext")
def test_all_latex_compiles_fits_its_page_and_names_the_primary(out):
    files = sorted(path.relative_to(out).as_posix() for path in out.glob("*/*.tex"))
    inputs = "".join(rf"\input{{{file}}}\clearpage" for file in files)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (out / "paper.tex").write_text(start + inputs + r"\end{document}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper.tex"], cwd=out, check=True)
    log = (out / "paper.log").read_text("latin-1")
    assert "Float too large" not in log and "Overfull \\vbox" not in log
    assert all(float(line.split("(")[1].partition("pt")[0]) < 30 for line in log.splitlines() if "Overfull" in line)
    sheets = pdf_text(out / "paper.pdf").split("\f")[:-1]
    assert len(sheets) > len(files) > 25
    assert all("α" in sheet and "U+809D" in sheet for sheet in sheets)


def test_without_a_script_the_page_still_has_its_answer_and_tables(browser):
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.set_content(html.report_page(study_of(synthetic_rows(60)), Gallery(), None))
    shown = page.inner_text("main")
    assert "segformer has the highest AUC" in shown and "95% CI, groups" in shown


@pytest.mark.parametrize("limit", [{"MOST_VIEWS": 24}, {"MOST_VIEWS": 500, "MOST_ROWS": 24 * 60 * 3}], ids=str)
def test_past_its_size_a_page_holds_the_nearest_choices_and_prints_the_command_for_the_rest(
    reader, rbqe_cli, tmp_path, monkeypatch, limit
):
    rows = without(synthetic_rows(60), "centroid_distance", "tta_disagreement", "soft_dice_confidence")
    paths = [save(tmp_path / "scores.csv", rows)]
    for name, value in limit.items():
        monkeypatch.setattr(choices, name, value)
    write_page(build_study(read_scores(paths), Provenance.of(paths), [0.5]), tmp_path / "report.html")
    reader.open(tmp_path / "report.html")
    assert reader.choose(threshold=0.35).locator("#statements").is_visible()
    assert reader.page.locator("#choose-dataset option").all_inner_texts()[1] == "A (by command)"
    page = reader.choose(dataset="A")
    assert page.locator("#not-held").is_visible() and not page.locator("#statements, .part table").first.is_visible()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rbqe.report.files.rendered", lambda *_: {})
    _, *arguments = shlex.split(page.inner_text("#command"))
    assert rbqe_cli(*arguments).code == 0
    page = reader.open(tmp_path / arguments[-1] / "report.html")
    assert (page.input_value("#choose-threshold"), page.input_value("#choose-dataset")) == ("0.35", "A")


def test_long_names_that_differ_only_in_the_middle_stay_distinct():
    names = [f"segformer_b0_finetuned_on_{site}_with_augmentations_for_100_epochs" for site in ("oslo", "lyon")]
    (conclusions,) = study_of(synthetic_rows(referees=dict.fromkeys(names, 0.1))).conclusions
    for name in ("roc", "workload", "cost"):
        labels = [series.label for series in drawing(name, conclusions, [], Gallery()).content.panels[0].series]
        assert [sum(site in label for label in labels) for site in ("oslo", "lyon")] == [1, 1]
