"""Under each choice, the page shows what a fresh study with those choices gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

from rbqe.report.answer import answer, primary_verdicts
from rbqe.report.files import write_page
from rbqe.report.latex import latex_table
from rbqe.report.tables.grid import grid
from rbqe.scores.read import read_scores
from rbqe.stats.ranking import Ranking
from rbqe.stats.selective import items_to_review
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from tests.report.conftest import every_view
from tests.study.builders import (
    improved,
    label_map_rows,
    model,
    one,
    provenance_of,
    scores_frame,
    synthetic_rows,
    without,
)

OPENING = 0.3
FIXED_TABLES = ("published", "all_referees", "method_tests")
OF_ALL_PRIMARIES = ("primaries", "primary_groups", "got_worse", "best_referees")
READ_TABLES = """() => Object.fromEntries([...document.querySelectorAll('[data-part$=".csv"]:has(table)')].map(part => {
    const texts = (within, selector) => [...within.querySelectorAll(selector)].map(each => each.textContent);
    const rows = [...part.querySelectorAll("tr")].map(row => texts(row, "th, td"));
    return [part.dataset.part.slice(0, -4), [texts(part, "h3, .caption, .choices li"), ...rows]];
}))"""


class Report:
    """A page that was written at one threshold, and Python's study of the same table under any choices."""

    def __init__(self, reader, folder, table, provenance=None, thresholds=(0.5,)):
        self.reader, self.provenance = reader, provenance or provenance_of()
        self.table = table if isinstance(table, pd.DataFrame) else scores_frame(table)
        with every_view(thresholds):
            write_page(build_study(self.table, self.provenance, [OPENING]), folder / "report.html")
        reader.open(folder / "report.html")

    def study(self):
        """Python's study under the choices that the page shows."""
        shown = self.reader.page.evaluate(
            "Object.fromEntries([...document.querySelectorAll('select')].map(each => [each.id.slice(7), each.value]))"
        )
        shown = {name: None if value == "null" else value for name, value in shown.items()}
        judged = "true_dice" in self.table and shown["dataset"] != "blank"
        options = {"subset": shown["subset"] if judged else None, "dataset": shown["dataset"]}
        study = build_study(self.table, self.provenance, [OPENING], shown["signal"], shown["class"], **options)
        study = study.under(threshold=float(shown["threshold"]))
        key = {name: shown[name] for name in ("primary", "seed")}
        return study, next(each for each in study.conclusions if each.run.key == key)

    def check(self, unlike=(), **choices):
        page = self.reader.choose(**choices)
        study, conclusions = self.study()
        on_page, expected = page.evaluate(READ_TABLES), {}
        for name in study.tables:
            if rows := study.rows(name, **({} if name in OF_ALL_PRIMARIES else conclusions.run.key)):
                own = grid(name, rows, conclusions)
                expected[name] = [[own.title, own.caption, *own.facts], *map(list, (own.headings, *own.rows))]
        names = (on_page.keys() | expected.keys()) - {*FIXED_TABLES, *unlike}
        for name in sorted(names):
            assert on_page.get(name) == expected.get(name), name
        for place, statements in (("#statements", answer(conclusions)), ("#verdicts", primary_verdicts(study))):
            said = [text for statement in statements for text in statement]
            assert page.locator(f"{place} :is(dt, dd)").all_text_contents() == said
        assert page.locator("#notices li").all_text_contents() == study.notices
        return study, conclusions, names


def rich_rows():
    """Ties, duplicates, frames with no group or nothing to find, a coupled referee and one that lacks some frames."""
    rows = synthetic_rows(160, referees={"segformer": 0.1, "yolo": 0.3, "medsam": 0.2}, groups=32)
    for row in rows:
        index = int(row["image"])
        row["agreement_dice"] = round(row["agreement_dice"], 2)
        row |= {"group": ""} if index % 17 == 0 else {}
        row |= {"image_sha256": "0" * 64} if index % 40 == 0 else {}
        row |= (
            {"dataset": "blank", "truth_empty": True, "true_dice": float(row["primary_empty"])} if index > 147 else {}
        )
    return [row for row in rows if row["referee"] != "yolo" or not 10 < int(row["image"]) < 18]


@pytest.fixture(scope="class")
def report(reader, tmp_path_factory):
    models = [model("yolo", seconds=0.02, stand_in=True), model("segformer", seconds=0.05)]
    return Report(reader, tmp_path_factory.mktemp("page"), rich_rows(), provenance_of(models=models), (0.05, 0.5))


class TestEachChoice:
    @pytest.fixture(autouse=True)
    def at_the_opening(self, report):
        if (reset := report.reader.page.locator("#reset")).is_visible():
            reset.click()

    def test_as_it_opens(self, report):
        assert len(report.check()[2]) == 20

    @pytest.mark.parametrize(
        "choices",
        [
            {"threshold": 0.05, "subset": "primary_nonempty"},
            {"subset": "all", "dataset": "B", "threshold": 0.5},
            {"subset": "benchmark", "signal": "centroid_distance", "threshold": 0.5},
            {"subset": "both_nonempty", "threshold": 0.5},
            {"signal": "tta_disagreement", "threshold": 0.5},
            {"dataset": "blank"},
        ],
        ids=str,
    )
    def test_every_table_and_sentence_follows(self, report, choices):
        report.check(**choices)
        assert report.reader.page.locator("#reset").is_visible()

    def test_the_curves_and_the_points_are_those_of_the_chosen_frames(self, report):
        report.reader.choose(threshold=0.5, subset="all", dataset="A", signal="centroid_distance")
        rows = report.table.query("referee == 'segformer' and dataset == 'A' and image not in ('0012', '0014', '0016')")
        failed, distance = rows["true_dice"] < 0.5, rows["centroid_distance"]
        curve, *_ = report.reader.traces("roc")
        false_rates, true_rates, _ = roc_curve(failed, distance, drop_intermediate=False)
        assert np.array([curve["x"], curve["y"]]) == pytest.approx(np.array([false_rates, true_rates]))
        dots, crosses, *_ = report.reader.traces("scatter")
        assert (dots["x"], crosses["x"]) == (pytest.approx(distance[~failed]), pytest.approx(distance[failed]))
        assert crosses["text"] == rows["image"][failed].tolist()
        found = ~(rows["primary_empty"] & rows["referee_empty"])
        assert sum(report.reader.traces("distribution")[0]["y"][:-1]) == found.sum()

    def test_the_figures_of_the_metrics_show_their_rows(self, report):
        report.reader.choose(threshold=0.5)
        study, conclusions = report.study()
        best = study.tables["baselines"].sort_values("roc_auc").iloc[-1]
        ends = [end for trace in report.reader.traces("baselines")[:3] for end in trace["x"]]
        assert ends == pytest.approx(best[["ci_low", "ci_high", "group_ci_low", "group_ci_high", "roc_auc"]].tolist())
        lead = conclusions.ranked[0]
        assert report.reader.traces("confusion")[0]["z"][0][0] == pytest.approx(lead["recall"])
        cost = one(study.tables["cost"], referee="panel")
        *_, point = (trace for trace in report.reader.traces("cost") if trace["name"].startswith("panel"))
        assert [*point["x"], *point["y"]] == pytest.approx([cost["extra_ms"], cost["roc_auc"]])
        needed = one(study.tables["workload"], referee=lead["referee"], catch=0.9)["review_share"]
        cards = [f"{lead['roc_auc']:.3f}", f"{needed:.0%}", str(lead["failures"]), f"{lead['primary_dice']:.3f}"]
        assert report.reader.page.locator("#key-figures strong").all_text_contents() == cards

    def test_the_slider_counts_the_frames_to_review(self, report):
        page = report.reader.choose(threshold=0.5)
        _, conclusions = report.study()
        for percent in (10, 73, 100):
            page.fill("#catch", str(percent))
            names, counts = (
                page.locator(f"#bars li > {side}").all_text_contents() for side in (":first-child", "output")
            )
            bars = dict(zip(names, counts, strict=True))
            for score in conclusions.contenders:
                chosen = conclusions.sample(score).chosen
                failed = conclusions.run.true_dice[chosen] < 0.5
                (reviewed,), _ = items_to_review(failed, Ranking.of(conclusions.run.risk(score)[chosen]), [percent])
                assert bars[conclusions.score_label(score)].startswith(f"{reviewed} of {len(failed)} (")
            orders = np.random.default_rng(0).permuted(np.tile(failed, (3000, 1)), axis=1)
            by_chance = (100 * orders.cumsum(axis=1) < percent * failed.sum()).sum(axis=1).mean() + 1
            assert int(bars["In a random order"].split()[0]) == pytest.approx(by_chance, abs=0.8)

    def test_a_saved_table_has_the_numbers_that_it_shows_and_the_latex_of_the_files(self, report):
        report.reader.choose(threshold=0.5)
        study, conclusions = report.study()
        saved, rows = pd.read_csv(report.reader.save("tests.csv", "CSV").path())[:-1], study.tables["tests"]
        assert saved["Difference"].tolist() == pytest.approx(rows["auc_difference"].tolist(), abs=5e-4)
        for name in ("tests", "risk_coverage", "worst_first"):
            expected = latex_table(grid(name, study.rows(name), conclusions), study.remark)
            assert report.reader.save(f"{name}.csv", "LaTeX").path().read_text("utf-8") == expected

    def test_the_notices_follow_the_data_set(self, report):
        notices = report.reader.page.locator("#notices")
        assert "yolo covers 153 of the 160 frames" in notices.inner_text()
        report.reader.choose(dataset="A")
        assert "yolo covers 71 of the 74 frames" in notices.inner_text() and "false alarm" not in notices.inner_text()


def test_several_primaries_and_seeds(reader, tmp_path):
    old = rich_rows()
    rows = [*old, *synthetic_rows(60, seed=2), *improved(old, "second", 0.1), *improved(old, "third", 0.0)]
    report = Report(reader, tmp_path, without(rows, "centroid_distance", "truth_area_share", "tta_disagreement"))
    assert {*OF_ALL_PRIMARIES, "seeds"} <= report.check(seed=2, threshold=0.5)[2]
    report.check(primary="third", dataset="A")
    assert len(reader.traces("primaries")) == 2 * 3


def test_two_primaries_with_no_truth_and_no_groups(reader, tmp_path):
    old = synthetic_rows(61, groups=0)
    rows = without([*old, *improved(old, "second", 0.02)], "true_dice", "truth_empty")
    assert "got_worse" in Report(reader, tmp_path, rows).check(signal="centroid_distance")[2]
    assert not reader.page.locator("#choose-threshold").is_visible()


def test_baselines_alone(reader, tmp_path):
    rows = [row | {"referee": "", "confidence": row["agreement_dice"]} for row in synthetic_rows(referees={"r": 0.3})]
    rows = without(rows, "agreement_dice", "centroid_distance", "referee_empty", "referee_dice")
    assert {"referees", "tests", "workload"} <= Report(reader, tmp_path, rows).check(threshold=0.5)[2]


def test_classes_of_volumes(reader, tmp_path):
    report = Report(reader, tmp_path, label_map_rows()[0], provenance_of(volumes=True))
    assert "classes" in report.check(threshold=0.5)[2]
    report.check(unlike=["classes"], **{"class": "tumour"})


def test_many_referees(reader, tmp_path):
    rows = synthetic_rows(60, referees={f"r{index}": 0.1 + index / 50 for index in range(21)})
    rows = without(rows, "centroid_distance", "truth_area_share", "dataset", "referee_empty")
    assert "tests" in Report(reader, tmp_path, rows).check()[2]
    assert "does not follow the choices" in reader.part("all_referees.csv").inner_text()


def test_the_authors_scores(reader, tmp_path, shared_data):
    paths = [shared_data / "authors-scores.csv"]
    Report(reader, tmp_path, read_scores(paths), Provenance.of(paths)).check(threshold=0.5)
    bars = reader.page.locator("#bars li").all_text_contents()
    assert [bar.partition(" of 1,046")[0] for bar in bars[:4]] == ["panel279", "unetpp304", "segformer360", "yolo636"]


@pytest.mark.parametrize("true_dice", [(0.9, 0.8, 0.7), (0.1, 0.0, 0.2)], ids=["no failure", "no success"])
def test_the_least_table(reader, tmp_path, true_dice):
    rows = [{"image": str(dice), "referee": "r", "agreement_dice": 0.5, "true_dice": dice} for dice in true_dice]
    assert "referees" in Report(reader, tmp_path, rows).check()[2]
