import re

import pytest

from rbqe.report.terminal import print_summary
from tests.study.builders import model, one, study_of, synthetic_rows


@pytest.fixture(scope="module")
def study():
    rows = synthetic_rows(referees={"segformer": 0.1, "[red]\x1b[2Ja": 0.3, "medsam": 0.3})
    return study_of(rows, (0.05, 0.5), synthetic=True, models=[model("medsam", stand_in=True, origin="a tiny SAM")])


@pytest.mark.parametrize("width", [80, 120])
def test_the_summary_fits_and_has_the_primarys_dice_beside_each_auc(study, capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    print_summary(study)
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= width
    assert "…" not in out
    for referee in ("segformer", "medsam", "panel"):
        row = one(study.tables["referees"], referee=referee)
        assert re.search(rf"0\.5 +{row['failures']}/108 +{row['primary_dice']:.3f} +\S+ +{row['roc_auc']:.3f}", out)
    for words in ("SYNTHETIC DATA", "medsam (coupled, stand-in): coupled; a tiny SAM", "too few", "Paired DeLong"):
        assert words in out


def test_several_seeds_end_with_their_mean(capsys):
    print_summary(study := study_of([*synthetic_rows(40, seed=1), *synthetic_rows(40, seed=2)]))
    row = one(study.tables["seeds"], referee="yolo", subset="primary_nonempty")
    assert f"{row['roc_auc_mean']:.3f} ± {row['roc_auc_sd']:.3f}" in capsys.readouterr().out


def test_names_are_neither_markup_nor_control_codes(study, capsys):
    print_summary(study)
    out = capsys.readouterr().out
    assert r"[red]\x1b[2Ja" in out
    assert "\x1b" not in out
