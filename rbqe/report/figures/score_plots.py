"""The figures that draw the scores of the images themselves."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbqe.report.figures.canvas import COLOURS, legend, line_style, panels, short
from rbqe.report.figures.metric_plots import enough
from rbqe.scores.values import is_share
from rbqe.signals.catalog import SIGNALS
from rbqe.stats import selective
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.study.evidence import too_few_images
from rbqe.study.findings import Findings, LeftOutError
from rbqe.study.runs import Score
from rbqe.study.tallies import images_of, nothing_found

MOST_POINTS = 4000
_SHARES = np.linspace(0.1, 1, 91)


def roc(findings: Findings) -> Figure:
    return _roc_curves(findings, {score: findings.score_label(score) for score in findings.contenders})


def descriptors(findings: Findings) -> Figure:
    findings.require_truth()
    referee = findings.lead.referee
    scores = {score: SIGNALS[score.signal].title for score in findings.run.scores if score.referee == referee}
    if len(scores) < 2:
        raise LeftOutError("the table has only one of the referees' signals")
    figure = _roc_curves(findings, scores)
    for panel in figure.axes:
        panel.set_title(f"{short(findings.label(referee))} on {panel.get_title()}")
    return figure


def scatter(findings: Findings) -> Figure:
    findings.require_truth()
    run, scores = findings.run, findings.referee_scores or [findings.lead]
    figure, axes = _panel_for_each(findings, scores, "True Dice")
    for panel, score in zip(axes, scores, strict=True):
        chosen = np.flatnonzero(run.judged & run.has(score))
        chosen = chosen[:: max(1, -(-len(chosen) // MOST_POINTS))]
        failed = run.true_dice[chosen] < findings.threshold
        for part, colour, marker in ((chosen[~failed], COLOURS[0], "."), (chosen[failed], COLOURS[1], "x")):
            points = run.scores[score][part], run.true_dice[part]
            panel.plot(*points, marker, color=colour, markersize=3.5, alpha=0.5, rasterized=True)
        panel.axhline(findings.threshold, color="black", linewidth=0.8, linestyle="--")
    return figure


def risk_coverage(findings: Findings) -> Figure:
    findings.require_truth()
    run, scores = findings.run, findings.contenders or [findings.lead]
    figure, axes = panels(findings.shown_subsets, sharey=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        for index, score in enumerate(scores):
            chosen = images_of(findings, subset, score)
            means = np.full(len(_SHARES), np.nan)
            if chosen.any():
                means = selective.risk_coverage(run.true_dice[chosen], run.risk(score)[chosen], _SHARES)
            panel.plot(_SHARES, means, markevery=10, **line_style(index))
        panel.set_xlabel("Share of the frames that is kept, most trusted first")
        panel.xaxis.set_major_formatter("{x:.0%}")
    axes[0].set_ylabel("Mean true Dice of the frames kept")
    legend(axes[0], [short(findings.score_label(score)) for score in scores], "lower left")
    return figure


def distribution(findings: Findings) -> Figure:
    run, scores = findings.run, findings.referee_scores or list(findings.run.scores)
    figure, axes = _panel_for_each(findings, scores, "Frames")
    for panel, score in zip(axes, scores, strict=True):
        values = run.scores[score][run.has(score) & ~nothing_found(run, score)]
        counts, edges = np.histogram(values, bins=20, range=(values.min(initial=0), values.max(initial=1)))
        panel.stairs(counts, edges, fill=True, color=COLOURS[0])
    return figure


def _panel_for_each(findings: Findings, scores: list[Score], y_label: str) -> tuple[Figure, list[Axes]]:
    across = 3 if len(scores) in (5, 6) else 4
    figure, axes = panels([findings.score_label(score) for score in scores], height=3.0, across=across, sharey=True)
    for place, (panel, score) in enumerate(zip(axes, scores, strict=True)):
        panel.set(xlabel=SIGNALS[score.signal].title, ylabel="" if place % across else y_label)
        panel.title.set_text(textwrap.fill(panel.get_title(), 24, break_on_hyphens=False))
        if is_share(score.signal):
            panel.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1])
    return figure, axes


def _roc_curves(findings: Findings, scores: Mapping[Score, str]) -> Figure:
    enough(findings.of_scores(list(scores), subset=findings.shown_subsets))
    run = findings.run
    figure, axes = panels(findings.shown_subsets, height=4.4, sharey=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        labels = []
        for index, (score, label) in enumerate(scores.items()):
            chosen = images_of(findings, subset, score)
            curve = Roc(run.true_dice[chosen] < findings.threshold, Ranking.of(run.risk(score)[chosen]))
            reason = too_few_images(curve.failures, curve.successes)
            false_rates, true_rates = np.empty((2, 0)) if reason else curve.curve()
            panel.plot(false_rates, true_rates, **line_style(index, marker=""))
            labels.append(f"{short(label)}: {reason or f'{curve.auc:.3f}'}")
        legend(panel, labels, "lower right")
        panel.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8)
        panel.set_xlabel("Share of successes flagged")
    axes[0].set_ylabel("Share of failures flagged")
    return figure
