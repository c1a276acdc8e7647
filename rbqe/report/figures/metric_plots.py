"""The figures that draw rows of the metrics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbqe.report.figures.canvas import COLOURS, line_style, panels, short
from rbqe.report.tables.cells import too_few
from rbqe.report.text import absent
from rbqe.scores.rows import Row
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.runs import Score
from rbqe.study.tables import selections

MOST_PLOTTED = 6


def plotted(findings: StudyConclusions) -> list[Score]:
    """The scores that get a line or a panel each. Of many referees, only the best do."""
    scores = findings.referee_scores
    if len(scores) > MOST_PLOTTED and findings.run.judged.any():
        rows = findings.of_scores(scores).sort_values("roc_auc", ascending=False, kind="stable")
        scores = list(map(Score, rows["referee"], rows["signal"]))
    return [*scores[:MOST_PLOTTED], *findings.rivals]


def auc(findings: StudyConclusions) -> Figure:
    return _forest(findings, findings.of_scores(findings.contenders, subset=findings.shown_subsets))


def baselines(findings: StudyConclusions) -> Figure:
    return _forest(findings, selections.baselines(findings))


def confusion(findings: StudyConclusions) -> Figure:
    rows = enough(findings.of_scores([findings.lead], subset=findings.shown_subsets))
    figure, axes = panels([f"{row['subset']}, cutoff {row['cutoff']:.3f}" for row in rows], height=2.9)
    for panel, row in zip(axes, rows, strict=True):
        counts = np.array([[row["tp"], row["fn"]], [row["fp"], row["tn"]]])
        shares = counts / counts.sum(axis=1, keepdims=True)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (y, x), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 else "black"
            panel.text(x, y, f"{counts[y, x]:,}\n{share:.0%}", ha="center", va="center", color=colour)
        panel.set_xticks([0, 1], ["Flagged", "Not flagged"])
        panel.set_yticks([0, 1], ["Failure", "Success"])
        panel.set_xlabel(f"By {short(findings.score_label(findings.lead))}")
        panel.grid(False)
    return figure


def thresholds(findings: StudyConclusions) -> Figure:
    rows = enough(selections.thresholds(findings))
    figure, axes = panels(findings.shown_subsets, sharey=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        for index, score in enumerate(plotted(findings)):
            own = {row["threshold"]: row["roc_auc"] for row in rows if _is(row, score, subset)}
            ordered = sorted(findings.thresholds)
            panel.plot(ordered, [own.get(threshold, np.nan) for threshold in ordered], **line_style(index))
        panel.set(xlabel="A failure is a true Dice below", xticks=findings.thresholds)
    axes[0].set_ylabel("AUC")
    _legend_beside(figure, findings, plotted(findings))
    return figure


def cost(findings: StudyConclusions) -> Figure:
    """Of the baselines that cost the same, only the best is drawn."""
    rows = sorted(enough(selections.cost(findings)), key=lambda row: -row["roc_auc"])
    rows = [
        row
        for row in rows
        if not absent(row["extra_passes"])
        and (not row["referee"] or Score(row["referee"], row["signal"]) in plotted(findings))
    ]
    if not rows:
        raise LeftOutError("the cost of this signal is not known")
    best = {row["referee"] or row["extra_passes"]: row for row in reversed(rows)}
    rows = [row for row in rows if row is best[row["referee"] or row["extra_passes"]]]
    scores = [Score(row["referee"], row["signal"]) for row in rows]
    styled = list(dict.fromkeys([*plotted(findings), *scores]))
    measures = {"extra_passes": "Extra forward passes for each frame"}
    if any(row["extra_ms"] > 0 for row in rows):
        measures["extra_ms"] = "Extra time for each frame, as measured (ms)"
    figure, axes = panels([findings.subsets.headline] * len(measures), sharey=True)
    for panel, (measure, words) in zip(axes, measures.items(), strict=True):
        for row, score in zip(rows, scores, strict=True):
            panel.plot(row[measure], row["roc_auc"], **line_style(styled.index(score), linestyle="", markersize=8))
        panel.set_xlabel(findings.worded(words))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    times = [row["extra_ms"] for row in rows if row["extra_ms"] > 0]
    if times and max(times) > 50 * min(times):
        axes[-1].set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(times))))
        axes[-1].xaxis.set_major_formatter("{x:,g}")
    axes[0].set_ylabel("AUC")
    _legend_beside(figure, findings, scores)
    return figure


def _legend_beside(figure: Figure, findings: StudyConclusions, scores: Sequence[Score]) -> None:
    labels = [short(findings.score_label(score)) for score in scores]
    figure.legend(figure.axes[0].lines, labels, loc="outside right center", fontsize=8.5, handlelength=3)


def enough(rows: pd.DataFrame) -> list[Row]:
    kept = [row for row in rows.to_dict("records") if not too_few(row)]
    if not kept:
        raise LeftOutError("there are too few failures or successes")
    return kept


def _is(row: Row, score: Score, subset: str) -> bool:
    return (row["referee"], row["signal"], row["subset"]) == (*score, subset)


def _forest(findings: StudyConclusions, table: pd.DataFrame) -> Figure:
    enough(table)
    table = table.sort_values("roc_auc", ascending=False, kind="stable")
    first = table[table["subset"] == findings.subsets.headline]
    scores = list(
        dict.fromkeys(map(Score, [*first["referee"], *table["referee"]], [*first["signal"], *table["signal"]]))
    )
    figure, axes = panels(findings.shown_subsets, height=1.3 + 0.3 * len(scores), sharey=True, sharex=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        for row in table[table["subset"] == subset].to_dict("records"):
            _forest_line(panel, scores.index(Score(row["referee"], row["signal"])), row)
        panel.set_xlabel("AUC")
    axes[0].set_yticks(range(len(scores)), [short(findings.score_label(score)) for score in scores])
    axes[0].set_ylim(len(scores) - 0.4, -0.6)
    return figure


def _forest_line(panel: Axes, y: int, row: Row) -> None:
    beside = panel.get_yaxis_transform()
    if reason := too_few(row):
        panel.text(0.5, y, reason, transform=beside, ha="center", va="center", style="italic")
        return
    colour, marker = (COLOURS[0], "o") if row["referee"] else (COLOURS[1], "s")
    panel.plot([row["ci_low"], row["ci_high"]], [y, y], color=colour, linewidth=5, alpha=0.45, solid_capstyle="butt")
    if not absent(row["group_ci_low"]):
        panel.plot([row["group_ci_low"], row["group_ci_high"]], [y, y], color=colour, linewidth=1.2, marker="|")
    panel.plot(row["roc_auc"], y, color=colour, marker=marker)
    panel.text(1.02, y, f"{row['roc_auc']:.3f}", transform=beside, va="center")
