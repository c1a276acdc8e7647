"""What an evaluation job's W&B run holds."""

from typing import Any

import numpy as np
import pandas as pd
import wandb

from rbqe.experiment.tracking.runs import is_public_dataset
from rbqe.experiment.tracking.tables import TABLE_ROWS, wandb_table
from rbqe.signals.descriptors import DESCRIPTORS
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.stats.selective import COVERAGES, risk_coverage

CURVE_POINTS = 200
SUMMARY = ("n", "failures", "roc_auc", "ci_low", "ci_high", "group_ci_low", "group_ci_high", "accuracy", "precision",
           "recall", "f1", "spearman", "aurc", "augrc")  # fmt: skip


def log_job(run: Any, scores: pd.DataFrame, metrics: pd.DataFrame, threshold: float, share_names: bool) -> None:
    whole = metrics[metrics["stratum"] == "all"]
    judged = scores[~scores["truth_empty"]]
    numbers = {
        f"{row['subset']}/{row['signal']}/{name}": row[name]
        for row in whole.to_dict("records")
        for name in SUMMARY
        if pd.notna(row[name])
    }
    numbers |= {"primary_dice": judged["true_dice"].mean(), "referee_dice": judged["referee_dice"].mean()}
    images = scores.drop(columns=["scores_file", "line"], errors="ignore")
    images = images if share_names else _nameless(images)
    tables = {"metrics": wandb_table(whole)}
    for part, start in enumerate(range(0, len(images), TABLE_ROWS), 1):
        tables["images" if part == 1 else f"images_{part}"] = wandb_table(images[start : start + TABLE_ROWS])
    run.log(numbers | tables | _charts(judged, threshold))


def _charts(judged: pd.DataFrame, threshold: float) -> dict[str, Any]:
    roc_points, coverage_points = [], []
    found = ~judged["primary_empty"].to_numpy()
    for signal in DESCRIPTORS if len(judged) else ():
        risk, dice = -signal.quality(judged[signal.name].to_numpy()), judged["true_dice"].to_numpy()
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
    return {
        name: wandb.plot.line(wandb.Table(["signal", x, y], points), x, y, stroke="signal", title=title)
        for name, (points, x, y, title) in charts.items()
        if points
    }


def _nameless(images: pd.DataFrame) -> pd.DataFrame:
    """Numbers stand for the names, in the order of the job's `scores.csv`."""

    def numbered(column: str) -> pd.Series:
        return pd.Series(pd.factorize(images[column])[0] + 1, images.index).map(f"{column} {{}}".format)

    return images.drop(columns="image_sha256").assign(
        image=np.arange(1, len(images) + 1),
        group=numbered("group").where(images["group"] != "", ""),
        dataset=images["dataset"].where(images["dataset"].map(is_public_dataset), numbered("dataset")),
    )
