import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rbqe.report.figures.catalog import PLOTS
from rbqe.signals.catalog import temporary_signals
from tests.study.builders import improved, model, one, save, synthetic_rows

ROWS = synthetic_rows(60)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures take most of the time, and other tests look at them."""
    monkeypatch.setattr("rbqe.report.files.rendered", lambda *_: {"png": b""})


@pytest.fixture
def analyze(rbqe_cli, undrawn):
    with temporary_signals():
        yield lambda *arguments: rbqe_cli("analyze", "--threshold", 0.5, *arguments)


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
        (["--signal", "dice"], "--signal dice:higher or --signal dice:lower"),
        (["--signal", "mine:higher"], "has no column mine"),
        (["--signal", "mine:up"], "`higher` or `lower`"),
        (["--signal", "agreement_dice:lower"], "higher is better"),
        (["--plugin", "absent.py"], "cannot be loaded"),
        (["--subset", "hard"], "no subset 'hard'"),
        (["--dataset", "C"], "no data set 'C'"),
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


def with_column(path, heading, value):
    table = pd.read_csv(save(path, ROWS), dtype={"image": str})
    table.assign(**{heading: value(table)}).to_csv(path, index=False)
    return table


def test_a_column_of_ones_own_gets_every_table_test_and_figure(rbqe_cli, tmp_path):
    table = with_column(tmp_path / "scores.csv", "Hausdorff mm", lambda table: 80 - 70 * table["agreement_dice"])
    with temporary_signals():
        outcome = rbqe_cli(
            "analyze", tmp_path / "scores.csv", "--signal", "Hausdorff mm:lower", "--subset", "all", "--out", tmp_path
        )
    assert "segformer has the highest AUC" in outcome.out
    images, row = table.query("referee == 'yolo'"), one(pd.read_csv(tmp_path / "tables/referees.csv"), referee="yolo")
    assert row["roc_auc"] == pytest.approx(roc_auc_score(images["true_dice"] < 0.5, -images["agreement_dice"]))
    assert row["cutoff"] > 10
    assert set(pd.read_csv(tmp_path / "comparisons.csv")["first_signal"]) == {"hausdorff_mm"}
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == PLOTS.keys() - {"gallery", "primaries"}
    caption = (tmp_path / "figures/scatter.tex").read_text()
    assert "further to the left" in caption and "Signal: Hausdorff mm" in caption


def test_a_column_that_is_the_same_for_every_referee_is_a_baseline(analyze, tmp_path):
    with_column(tmp_path / "scores.csv", "entropy", lambda table: -3 * table["soft_dice_confidence"])
    assert (
        "Entropy has an AUC of" in analyze(tmp_path / "scores.csv", "--signal", "entropy:lower", "--out", tmp_path).out
    )
    tests = pd.read_csv(tmp_path / "tables/tests.csv", keep_default_na=False).query("subset == 'primary_nonempty'")
    assert one(tests, first_signal="entropy", second_signal="soft_dice_confidence")["auc_difference"] == 0
    assert one(tests, first="yolo", second_signal="entropy")["second"] == ""


def test_a_plug_in_says_what_its_column_means(analyze, tmp_path):
    with_column(tmp_path / "scores.csv", "gap", lambda table: 1 - table["agreement_dice"])
    plugin = 'import rbqe\n@rbqe.signal(better="lower", title="The gap")\ndef gap(primary, referee): ...\n'
    (tmp_path / "mine.py").write_text(plugin)
    assert analyze(tmp_path / "scores.csv", "--plugin", tmp_path / "mine.py", "--out", tmp_path).code == 0
    assert (
        one(pd.read_csv(tmp_path / "tables/signal_tests.csv"), subset="benchmark", second_signal="gap")[
            "auc_difference"
        ]
        == 0
    )
    assert "The gap" in (tmp_path / "tables/descriptors.tex").read_text()


def test_two_models_of_one_name_are_told_apart_but_a_copy_is_refused(analyze, tmp_path):
    old = save(tmp_path / "v1/scores.csv", ROWS, models=[model("main", "primary", weights_sha256="a")])
    new = save(
        tmp_path / "v2/scores.csv", improved(ROWS, "main", 0.1), models=[model("main", "primary", weights_sha256="b")]
    )
    outcome = analyze(old, new, "--out", tmp_path)
    assert "main (v2) is better than main (v1)." in outcome.out
    assert (tmp_path / "figures/2-main_v2_/primaries.png").exists()
    assert "repeats" in analyze(old, save(tmp_path / "copy.csv", ROWS), "--out", tmp_path).err
