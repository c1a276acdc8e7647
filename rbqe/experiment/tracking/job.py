"""What an evaluation job's W&B run holds."""

from typing import Any

import numpy as np
import pandas as pd

from rbqe.experiment.tracking.sharing import anonymous_scores
from rbqe.experiment.tracking.tables import TABLE_ROWS, run_table
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.descriptors import DESCRIPTORS
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.stats.selective import COVERAGES, risk_coverage

CURVE_POINTS = 200
SUMMARY = ("n", "failures", "roc_auc", "ci_low", "ci_high", "group_ci_low", "group_ci_high", "accuracy", "precision",
           "recall", "f1", "spearman", "aurc", "augrc")  # fmt: skip


def log_job(
    run: Any, scores: pd.DataFrame, referee: str, metrics: pd.DataFrame, threshold: float, share_names: bool
) -> None:
    whole = metrics[metrics["stratum"] == "all"]
    judged = scores[~scores["truth_empty"] & (scores["referee"] == referee)]
    numbers = {
        f"{row['subset']}/{row['signal']}/{name}": row[name]
        for row in whole[whole["referee"].isin([referee, ""])].to_dict("records")
        for name in SUMMARY
        if pd.notna(row[name])
    }
    numbers |= {"primary_dice": judged["true_dice"].mean(), "referee_dice": judged["referee_dice"].mean()}
    images = scores.drop(columns=["scores_file", "line"], errors="ignore")
    images = images if share_names else anonymous_scores(images)
    tables = {"metrics": whole}
    for part, start in enumerate(range(0, len(images), TABLE_ROWS), 1):
        tables["images" if part == 1 else f"images_{part}"] = images[start : start + TABLE_ROWS]
    run.log(
        numbers | {key: run_table(run, key, rows) for key, rows in tables.items()} | _charts(run, judged, threshold)
    )


def _charts(run: Any, judged: pd.DataFrame, threshold: float) -> dict[str, Any]:
    import wandb

    roc_points, coverage_points = [], []
    for signal in (*DESCRIPTORS, *(own for own in SIGNALS.values() if not own.built_in and own.name in judged)):
        rows = judged.dropna(subset=[signal.name, "true_dice"])
        if rows.empty:
            continue
        risk, dice = -signal.gate_score(rows[signal.name].to_numpy()), rows["true_dice"].to_numpy()
        found = ~rows["primary_empty"].to_numpy(dtype=bool)
        coverage_points += [[signal.title, *point] for point in zip(COVERAGES, risk_coverage(dice, risk), strict=True)]
        failed = dice[found] < threshold
        if failed.any() and not failed.all():
            curve = np.column_stack(Roc(failed, Ranking.of(risk[found])).curve())
            shown = np.unique(np.linspace(0, len(curve) - 1, CURVE_POINTS).round().astype(int))
            roc_points += [[signal.title, *point] for point in curve[shown].tolist()]
    charts = {
        "roc": (roc_points, "false positive rate", "true positive rate", "ROC, where the primary found something"),
        "risk_coverage": (coverage_points, "coverage", "mean true Dice", "Risk–coverage, all frames"),
    }
    lines = {}
    for name, (points, x, y, title) in charts.items():
        if points:
            table = run_table(run, f"{name}_table", pd.DataFrame(points, columns=["signal", x, y]))
            lines[name] = wandb.plot.line(table, x, y, stroke="signal", title=title)
    return lines
