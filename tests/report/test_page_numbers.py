"""Under each choice, the page's script gives the tables, the sentences and the curves that Python gives."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from rbqe.report.answer import answer, primary_verdicts
from rbqe.report.figures import score_plots
from rbqe.report.files import write_page
from rbqe.report.latex import latex_table
from rbqe.report.page.data import FIXED_TABLES
from rbqe.report.tables.grid import grid
from rbqe.scores.read import read_scores, scores_frame
from rbqe.stats import bootstrap
from rbqe.stats.ranking import Ranking
from rbqe.stats.selective import items_to_review
from rbqe.study import metrics
from rbqe.study.notices import weights_notices
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from tests.study.builders import improved, label_map_rows, model, one, provenance_of, synthetic_rows, without

OPENING = 0.3
OF_ALL_PRIMARIES = ("primaries", "primary_groups", "got_worse", "best_referees")
READ_TABLES = """() => Object.fromEntries([...document.querySelectorAll('[data-part$=".csv"]:has(table)')].map(part => {
    const texts = (within, selector) => [...within.querySelectorAll(selector)].map(each => each.textContent);
    const rows = [...part.querySelectorAll("tr")].map(row => texts(row, "th, td"));
    return [part.dataset.part.slice(0, -4), [texts(part, "h3, .caption, .choices li"), ...rows]];
}))"""


class Report:
    """A page that was written at one threshold, and Python's study of the same table under any choices."""

    def __init__(self, reader, folder, table, provenance=None, resamples=100):
        self.reader, self.provenance = reader, provenance or provenance_of()
        self.table = table if isinstance(table, pd.DataFrame) else scores_frame(table)
        self.resamples = resamples
        with self.resampling():
            write_page(build_study(self.table, self.provenance, [OPENING]), folder / "report.html")
        reader.open(folder / "report.html")

    @contextmanager
    def resampling(self):
        """Fewer resamples on both sides show a difference just as well, and sooner."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bootstrap, "RESAMPLES", self.resamples)
            patch.setattr(metrics, "Bootstrap", lambda _: bootstrap.Bootstrap(self.resamples))
            yield

    def study(self):
        """Python's study under the choices that the page shows."""
        shown = self.reader.page.evaluate(
            "Object.fromEntries([...document.querySelectorAll('select')].map(each => [each.id.slice(7), each.value]))"
        )
        shown = {name: None if value == "null" else value for name, value in shown.items()}
        judged = "true_dice" in self.table and shown["dataset"] != "blank"
        options = {"subset": shown["subset"] if judged else None, "dataset": shown["dataset"]}
        thresholds = [float(shown["threshold"]), OPENING]
        with self.resampling():
            study = build_study(self.table, self.provenance, thresholds, shown["signal"], shown["class"], **options)
        key = {name: shown[name] for name in ("primary", "seed")}
        return study, next(each for each in study.findings if each.run.key == key)

    def check(self, unlike=(), **choices):
        page = self.reader.choose(**choices)
        study, findings = self.study()
        on_page, expected = page.evaluate(READ_TABLES), {}
        for name in study.tables:
            if len(rows := study.rows(name, **({} if name in OF_ALL_PRIMARIES else findings.run.key))):
                own = grid(name, rows, findings)
                expected[name] = [[own.title, own.caption, *own.facts], own.headings]
                expected[name] += [[cell.text for cell in row] for row in own.rows]
        names = (on_page.keys() | expected.keys()) - {*FIXED_TABLES, *unlike}
        for name in sorted(names):
            assert on_page.get(name) == expected.get(name), name
        for place, statements in (("#statements", answer(study, findings)), ("#verdicts", primary_verdicts(study))):
            said = [text for statement in statements for text in statement]
            assert page.locator(f"{place} :is(dt, dd)").all_text_contents() == said
        return study, findings, names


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
    return Report(reader, tmp_path_factory.mktemp("page"), rich_rows(), provenance_of(models=models))


class TestEachChoice:
    @pytest.fixture(autouse=True)
    def at_the_opening(self, report):
        if (reset := report.reader.page.locator("#reset")).is_visible():
            reset.click()

    def test_as_it_opens(self, report):
        assert len(report.check()[2]) == 19

    @pytest.mark.parametrize(
        "choices",
        [
            {"threshold": 0.05, "subset": "primary_nonempty"},
            {"subset": "all", "dataset": "B", "threshold": 0.65},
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

    def test_the_curves_and_the_points_are_those_of_the_files(self, report):
        report.reader.choose(threshold=0.6, subset="all", dataset="A", signal="centroid_distance")
        _, findings = report.study()
        for name in ("roc", "workload", "risk_coverage", "descriptors", "scatter"):
            lines = [line for panel in getattr(score_plots, name)(findings).axes for line in panel.lines]
            drawn = [line.get_xydata() for line in lines if len(line.get_xdata()) != 2]
            traces = [np.column_stack([trace["x"], trace["y"]]) for trace in report.reader.traces(name)]
            assert len(traces) == len(drawn) > 1, name
            for trace, line in zip(traces, drawn, strict=True):
                assert trace == pytest.approx(line, abs=1e-12), name
        counts = [panel.patches[0].get_data().values.tolist() for panel in score_plots.distribution(findings).axes]
        assert [trace["y"] for trace in report.reader.traces("distribution")] == counts

    def test_the_figures_of_the_metrics_show_their_rows(self, report):
        report.reader.choose(threshold=0.5)
        study, findings = report.study()
        best = study.tables["baselines"].sort_values("roc_auc").iloc[-1]
        ends = [end for trace in report.reader.traces("baselines")[:3] for end in trace["x"]]
        assert ends == pytest.approx(best[["ci_low", "ci_high", "group_ci_low", "group_ci_high", "roc_auc"]].tolist())
        lead = findings.ranked[0]
        assert report.reader.traces("confusion")[0]["z"][0][0] == pytest.approx(lead["recall"])
        own = study.rows("thresholds", referee="segformer")["roc_auc"].tolist()
        assert report.reader.traces("thresholds")[0]["y"] == pytest.approx(own)
        cost = one(study.tables["cost"], referee="panel")
        *_, point = (trace for trace in report.reader.traces("cost") if trace["name"].startswith("panel"))
        assert [*point["x"], *point["y"]] == pytest.approx([cost["extra_ms"], cost["roc_auc"]])
        needed = one(study.tables["workload"], referee=lead["referee"], catch=0.9)["review_share"]
        cards = [f"{lead['roc_auc']:.3f}", f"{needed:.0%}", str(lead["failures"]), f"{lead['primary_dice']:.3f}"]
        assert report.reader.page.locator("#key-figures strong").all_text_contents() == cards

    def test_the_slider_counts_the_frames_to_review(self, report):
        page = report.reader.choose(threshold=0.5)
        _, findings = report.study()
        for percent in (10, 73, 100):
            page.fill("#catch", str(percent))
            names, counts = (
                page.locator(f"#bars li > {side}").all_text_contents() for side in (":first-child", "output")
            )
            bars = dict(zip(names, counts, strict=True))
            for score in findings.contenders:
                chosen = findings.images(score)
                failed = findings.run.true_dice[chosen] < 0.5
                (reviewed,), _ = items_to_review(failed, Ranking.of(findings.run.risk(score)[chosen]), [percent])
                assert bars[findings.score_label(score)].startswith(f"{reviewed} of {len(failed)} (")
            orders = np.random.default_rng(0).permuted(np.tile(failed, (3000, 1)), axis=1)
            by_chance = (100 * orders.cumsum(axis=1) < percent * failed.sum()).sum(axis=1).mean() + 1
            assert int(bars["In a random order"].split()[0]) == pytest.approx(by_chance, abs=0.8)

    def test_a_saved_table_has_every_digit_and_the_same_latex(self, report):
        report.reader.choose(threshold=0.5)
        study, findings = report.study()
        for name in ("descriptors", "tests"):
            saved, rows = pd.read_csv(report.reader.save(f"{name}.csv", "CSV").path()), study.tables[name]
            for column in rows.select_dtypes(float):
                assert saved[column].tolist() == pytest.approx(rows[column].tolist(), rel=1e-9, nan_ok=True), column
        for name in ("tests", "risk_coverage", "worst_first"):
            expected = latex_table(
                grid(name, study.tables[name], findings), " ".join(weights_notices(study.provenance))
            )
            assert report.reader.save(f"{name}.csv", "LaTeX").path().read_text("utf-8") == expected


def test_several_primaries_and_seeds(reader, tmp_path):
    old = rich_rows()
    rows = [*old, *synthetic_rows(60, seed=2), *improved(old, "second", 0.1), *improved(old, "third", 0.0)]
    report = Report(reader, tmp_path, without(rows, "centroid_distance", "truth_area_share", "tta_disagreement"))
    assert {*OF_ALL_PRIMARIES, "seeds"} <= report.check(seed=2, threshold=0.6)[2]
    study, *_ = report.check(primary="third", dataset="A")
    saved = pd.read_csv(reader.save("primaries.csv", "CSV").path())
    for column in ("ci_low", "ci_high", "p_value"):
        assert saved[column].tolist() == pytest.approx(study.tables["primaries"][column].tolist(), rel=1e-8, abs=1e-300)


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


def test_on_a_large_sample_the_intervals_are_those_of_the_files(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "BOOTSTRAP_LIMIT", 50)
    Report(reader, tmp_path, synthetic_rows(), resamples=1000).check()


def test_the_authors_scores(reader, tmp_path, shared_data):
    paths = [shared_data / "authors-scores.csv"]
    Report(reader, tmp_path, read_scores(paths), Provenance.of(paths), 1000).check(threshold=0.5)
    bars = reader.page.locator("#bars li").all_text_contents()
    assert [bar.partition(" of 1,046")[0] for bar in bars[:4]] == ["panel279", "unetpp304", "segformer360", "yolo636"]


@pytest.mark.parametrize("true_dice", [(0.9, 0.8, 0.7), (0.1, 0.0, 0.2)], ids=["no failure", "no success"])
def test_the_least_table(reader, tmp_path, true_dice):
    rows = [{"image": str(dice), "referee": "r", "agreement_dice": 0.5, "true_dice": dice} for dice in true_dice]
    assert "referees" in Report(reader, tmp_path, rows).check()[2]
