"""The manual's links lead somewhere, and its table of methods is what the kept scores give."""

import re
from pathlib import Path

import pandas as pd
import pytest

from rbqe.report.tables.grid import grid
from rbqe.study.inputs import read_inputs
from rbqe.study.study import build_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_results_hold_the_table_of_methods_that_the_kept_scores_give():
    table, provenance, _ = read_inputs([ROOT / "outputs/reference/baselines.csv"], [])
    study = build_study(table, provenance, thresholds=[0.5])
    shown = grid("methods", study.rows("methods"), study.conclusions[0])
    made = pd.DataFrame(shown.rows, columns=[heading.lower() for heading in shown.headings]).replace("-", "")

    section = prose(ROOT / "docs/results.md").partition("## The field's baselines")[2].partition("\n## ")[0]
    written = re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)
    for measure, text in zip(("AUC", "AURC"), written, strict=True):
        headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
        assert rows == made[made.measure == measure][[heading.lower() for heading in headings]].to_numpy().tolist()
