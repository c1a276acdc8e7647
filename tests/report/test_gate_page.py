"""A bundle's report against its gate.json, on SYNTHETIC tables."""

import html
import json
import re

import pytest

import rbqe
from rbqe.report.gate_page import gate_page
from tests.gate.tables import clinic, frame, write
from tests.review.test_page import browser  # noqa: F401

TARGETS = {
    "certified": ({"max_risk": 0.1}, "Certified with 90% confidence: at most 10% of accepted frames are failures"),
    "no referee": ({"max_risk": 0.2, "referee": "none", "signal": "confidence"}, "There is no referee."),
    "no promise": ({"review_share": 0.1}, "The review budget is 10% of the frames. No risk is promised."),
}


@pytest.fixture
def calibrated(tmp_path):
    missed = [frame(f"miss{n}", 0, 0, f"patient{n}", primary_empty=True, referee_empty=n > 0) for n in range(4)]
    rows = [row | {"confidence": row["agreement_dice"], "truth_empty": False} for row in clinic() + missed]
    (tmp_path / "bundle.json").touch()
    return lambda **target: (
        rows,
        rbqe.calibrate(write(tmp_path / "s.csv", rows), **target, out=tmp_path / "gate.json"),
    )


@pytest.mark.parametrize("kind", TARGETS)
def test_the_page_holds_this_gates_own_figures(calibrated, tmp_path, kind):
    target, words = TARGETS[kind]
    rows, _ = calibrated(**target)
    stored, page = (
        json.loads((tmp_path / "gate.json").read_text()),
        html.unescape((tmp_path / "report.html").read_text()),
    )
    assert words in page and re.search(rf"{stored['signal']} is [a-z ]+ {stored['cutoff']:.5g},", page)
    assert "304 frames in 60 groups" in page and stored["seal"][:12] in page and "must not be used for" in page
    shown = dict(re.findall(r'<tr id="(\w+)">.*?>(\d+ of \d+)</td>', page))
    assert shown == {
        key: "{happened} of {frames}".format(**own) for key, own in stored["calibrated_on"]["counts"].items()
    }
    accepted = [row for row in rows if not row["primary_empty"] and row["agreement_dice"] > stored["cutoff"]]
    assert shown["risk"] == f"{sum(row['true_dice'] < 0.5 for row in accepted)} of {len(accepted)}"
    assert shown["misses_reviewed"] == f"{int(kind != 'no referee')} of 4"


def test_it_prints_on_one_page(calibrated, browser):  # noqa: F811
    page = browser.new_page()
    page.set_content(gate_page(calibrated(max_risk=0.1)[1], "study.html"))
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


def test_a_gate_made_by_hand_promises_nothing():
    assert "This gate promises nothing." in gate_page(rbqe.Gate(cutoff=0.5, referees=["r"]))


def test_a_new_gate_renews_the_page_and_keeps_an_earlier_study(calibrated, tmp_path):
    (tmp_path / "report.html").write_text("the study")
    for share in (0.1, 0.2):
        calibrated(review_share=share)
    assert (tmp_path / "study.html").read_text() == "the study" and "is 20%" in (tmp_path / "report.html").read_text()
