import subprocess
import sys

import pandas as pd
import pytest

from rbqe.report.figures import catalog as figures
from rbqe.report.figures.catalog import PLOTS
from tests.study.builders import model, save, synthetic_rows

ROWS = synthetic_rows(60)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures take most of the time, and other tests look at them."""
    monkeypatch.setattr(figures, "_DRAW", {})


@pytest.fixture
def analyze(rbqe_cli, undrawn):
    return lambda *arguments: rbqe_cli("analyze", "--threshold", 0.5, *arguments)


def test_shards_join_into_the_study_of_the_whole_and_a_missing_one_is_named(analyze, tmp_path):
    parts = [
        save(tmp_path / f"{i}.csv", ROWS[60 * i - 60 : 60 * i], shard=(i, 2), notices=["Partial."]) for i in (1, 2)
    ]
    joined = analyze(*reversed(parts), "--out", tmp_path / "joined")
    analyze(save(tmp_path / "scores.csv", ROWS), "--out", tmp_path)
    for name in ("metrics.csv", "comparisons.csv"):
        assert (tmp_path / "joined" / name).read_bytes() == (tmp_path / name).read_bytes()
    assert joined.out.count("Partial.") == 1
    assert "part of a run" not in joined.out
    assert "these shards too: 2/2." in analyze(parts[0], "--out", tmp_path / "half").out


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"models": [model("yolo", weights_sha256="b")]}, "weights or settings of 'yolo'"),
        ({"boundary_tolerance": 9}, "tol"),
    ],
)
def test_parts_that_were_measured_differently_are_not_pooled(analyze, tmp_path, other, cause):
    first = save(tmp_path / "1.csv", ROWS[:60], models=[model("yolo", weights_sha256="a")])
    outcome = analyze(first, save(tmp_path / "2.csv", ROWS[60:], **other), "--out", tmp_path / "out")
    assert (outcome.code, cause in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--threshold", "50"], "between 0 and 1"),
        (["--images", "nowhere"], "There is no nowhere"),
        (["--class", "liver"], "no class 'liver'"),
        (["--signal", "dice"], "no signal 'dice'"),
        (["--out", "scores.csv"], "is a file"),
        (["absent.csv"], "Cannot read absent.csv"),
        (["./scores.csv"], "given twice"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(analyze, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    outcome = analyze(save(tmp_path / "scores.csv", ROWS), "--out", "out", *arguments)
    assert (outcome.code, cause in outcome.err) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["scores.csv"]


def test_an_input_is_never_overwritten(analyze, tmp_path):
    before = save(tmp_path / "metrics.csv", ROWS).read_bytes()
    assert "would overwrite its input" in analyze(tmp_path / "metrics.csv", "--out", tmp_path).err
    assert (tmp_path / "metrics.csv").read_bytes() == before


def test_a_new_study_removes_only_what_an_earlier_one_left(analyze, tmp_path):
    left = ["tables/seeds.csv", "tables/seeds.tex", "figures/gallery.png", "figures/2-unet/gallery.pdf"]
    for name in [*left, "figures/mine.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    analyze(save(tmp_path / "scores.csv", ROWS), "--out", tmp_path)
    assert not any((tmp_path / name).exists() for name in left)
    assert (tmp_path / "figures/mine.png").exists()


@pytest.mark.parametrize(
    "columns",
    [("confidence", "true_dice"), ("agreement_dice", "true_dice"), ("agreement_dice", "primary_empty", "truth_empty")],
)
def test_any_few_columns_give_a_report_that_says_what_is_left_out(analyze, tmp_path, columns):
    rows = [{name: (row | {"confidence": 0.5})[name] for name in ("image", "referee", *columns)} for row in ROWS]
    assert analyze(save(tmp_path / "scores.csv", rows), "--out", tmp_path).code == 0
    assert "<h2>Left out</h2>" in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "metrics.csv").empty == ("true_dice" not in columns)


def test_the_least_table_is_analysed_without_torch(tmp_path):
    (tmp_path / "scores.csv").write_text("image,referee,agreement_dice\na,r,0.9\nb,r,0.1\n")
    script = "from rbqe.workflows.analyze import *; import sys; analyze([Path('scores.csv')], Path()); "
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "tables" / "worst_first.csv")["image"].tolist() == ["b", "a"]
    assert [name for name in PLOTS if (tmp_path / "figures" / f"{name}.pdf").exists()] == ["distribution"]
