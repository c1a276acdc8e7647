"""The authors' per-image scores give the figures that independent code, R's pROC among it, gives for them."""

import pandas as pd
import pytest

from rbqe.workflows.analyze import analyze
from tests.study.builders import one

COLUMNS = ("benchmark", "primary_nonempty", "both_nonempty", "n", "confusion", "spearman", "aurc", "augrc")
RIGHT = {
    "segformer": (0.959862, 0.874401, 0.884617, 1031, (212, 68, 24, 919), 0.7378, 0.099675, 0.064754),
    "unetpp": (0.938115, 0.852764, 0.877190, 999, (221, 152, 15, 835), 0.6656, 0.106145, 0.068809),
    "yolo": (0.925611, 0.796670, 0.795901, 975, (208, 85, 28, 902), 0.7477, 0.104504, 0.068070),
}


@pytest.fixture(scope="module")
def out(shared_data, tmp_path_factory):
    return analyze([shared_data / "authors-scores.csv"], tmp_path_factory.mktemp("authors")).out


def metric(out, referee, subset):
    return one(pd.read_csv(out / "metrics.csv"), referee=referee, subset=subset, stratum="all", threshold=0.5)


@pytest.mark.parametrize("referee", RIGHT)
def test_each_referees_figures(out, referee):
    right, row = dict(zip(COLUMNS, RIGHT[referee], strict=True)), metric(out, referee, "benchmark")
    for subset in COLUMNS[:3]:
        assert round(metric(out, referee, subset)["roc_auc"], 6) == right[subset]
    assert metric(out, referee, "both_nonempty")["n"] == right["n"]
    assert (row["n"], row["failures"], row["groups"]) == (1223, 236, 78)
    assert (row["tp"], row["fp"], row["fn"], row["tn"]) == right["confusion"]
    assert round(row["spearman"], 4) == right["spearman"]
    assert (round(row["aurc"], 6), round(row["augrc"], 6)) == (right["aurc"], right["augrc"])


def test_the_panel(out):
    aucs = [round(metric(out, "panel", subset)["roc_auc"], 6) for subset in ("benchmark", "primary_nonempty")]
    assert aucs == [0.974061, 0.903843]


@pytest.mark.parametrize(("second", "p_values"), [("unetpp", (4.424e-3, 6.664e-2)), ("yolo", (6.622e-5, 2.299e-3))])
def test_the_paired_tests(out, second, p_values):
    tests = pd.read_csv(out / "comparisons.csv")
    row = one(tests, first="segformer", second=second, subset="benchmark", threshold=0.5)
    assert (row["p_delong"], row["p_clustered"]) == pytest.approx(p_values, rel=3e-4)


def test_our_figures_stand_close_beside_the_papers(out):
    published = pd.read_csv(out / "tables" / "published.csv")
    assert len(published) == 26
    assert published["difference"].abs().max() < 0.015
    assert round(one(published, figure="Failure rate, neither empty")["ours"], 4) == 0.0482
    assert "segformer has the highest AUC, 0.874, on the 1,046 frames" in (out / "report.html").read_text("utf-8")


def test_the_frames_to_review_to_catch_nine_tenths_of_the_failures(out):
    rows = pd.read_csv(out / "tables" / "workload.csv").query("catch == 0.9 and subset == 'primary_nonempty'")
    assert dict(rows[["referee", "reviewed"]].to_numpy()) == {
        "segformer": 360,
        "unetpp": 304,
        "yolo": 636,
        "panel": 279,
    }
