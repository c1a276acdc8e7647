"""The figures that draw the scores of the images themselves."""

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbqe.report.figures.canvas import COLOURS, legend, line_style, panels, short
from rbqe.report.figures.metric_plots import enough, plotted
from rbqe.signals.catalog import SIGNALS
from rbqe.stats import selective
from rbqe.stats.ranking import Flags, Floats, Ranking
from rbqe.stats.roc import Roc
from rbqe.study.evidence import too_few_images
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.runs import Score
from rbqe.study.tables.primaries import NOTABLE_CHANGE, PrimaryPair

MOST_POINTS = 4000
_SHARES = np.linspace(0.1, 1, 91)
_NONE = np.empty(0)
_GUIDE: dict[str, Any] = {"color": "#bbbbbb", "linewidth": 0.8}


def roc(findings: StudyConclusions) -> Figure:
    return _roc_curves(findings, {score: findings.score_label(score) for score in plotted(findings)})


def descriptors(findings: StudyConclusions) -> Figure:
    findings.require_truth()
    referee = findings.lead.referee
    scores = {score: SIGNALS[score.signal].title for score in findings.run.scores if score.referee == referee}
    if len(scores) < 2:
        raise LeftOutError("there is no other signal of this kind")
    figure = _roc_curves(findings, scores)
    for panel in figure.axes if referee else ():
        panel.set_title(f"{short(findings.label(referee))} on {panel.get_title()}")
    return figure


def workload(findings: StudyConclusions) -> Figure:
    enough(findings.of_scores(findings.contenders, subset=findings.shown_subsets))

    def caught(dice: Floats, risk: Floats) -> tuple[Floats, Floats]:
        curve = Roc(dice < findings.threshold, Ranking.of(risk))
        reviewed = np.cumsum(curve.risk.totals()[::-1]) / len(dice)
        return np.append(0, reviewed), np.append(0, np.cumsum(curve.failures_at[::-1]) / max(1, curve.failures))

    figure = _curves(
        findings, caught, "Share of the frames that is reviewed", "Share of the failures caught", marker=""
    )
    for panel in figure.axes:
        panel.plot([0, 1], [0, 1], **_GUIDE)
        panel.yaxis.set_major_formatter("{x:.0%}")
    return figure


def risk_coverage(findings: StudyConclusions) -> Figure:
    findings.require_truth()

    def means(dice: Floats, risk: Floats) -> tuple[Floats, Floats]:
        return _SHARES, selective.risk_coverage(dice, risk, _SHARES)

    x_label, y_label = "Share of the frames that is kept, most trusted first", "Mean true Dice of the frames kept"
    return _curves(findings, means, x_label, y_label, markevery=10)


def scatter(findings: StudyConclusions) -> Figure:
    findings.require_truth()
    run = findings.run
    figure, axes = _panel_for_each(findings, "True Dice")
    for score, panel in axes.items():
        chosen = _thinned(_images(findings, score))
        failed = run.true_dice[chosen] < findings.threshold
        for part, colour, marker in ((chosen[~failed], COLOURS[0], "."), (chosen[failed], COLOURS[1], "x")):
            points = run.scores[score][part], run.true_dice[part]
            panel.plot(*points, marker, color=colour, markersize=3.5, alpha=0.5, rasterized=True)
        panel.axhline(findings.threshold, color="black", linewidth=0.8, linestyle="--")
    return figure


def distribution(findings: StudyConclusions) -> Figure:
    run = findings.run
    figure, axes = _panel_for_each(findings, findings.worded("Frames"))
    for score, panel in axes.items():
        chosen = _images(findings, score) if run.judged.any() else run.has(score)
        bounds = (0, 1) if SIGNALS[score.signal].bounds == (0, 1) else None
        counts, edges = np.histogram(run.scores[score][chosen & ~run.nothing_found(score)], bins=20, range=bounds)
        panel.stairs(counts, edges, fill=True, color=COLOURS[0])
    return figure


def primaries(pair: PrimaryPair) -> Figure:
    if pair.frames.empty:
        raise LeftOutError("they share no frames")
    frames = pair.frames.iloc[_thinned(np.ones(len(pair.frames), dtype=bool))]
    measure = "Estimate: mean Agreement Dice" if pair.referees else "True Dice"
    figure, (panel,) = panels([measure], height=5.0)
    worse = frames["old"] - frames["new"] > NOTABLE_CHANGE
    for part, colour, marker in ((frames[~worse], COLOURS[0], "."), (frames[worse], COLOURS[1], "x")):
        panel.plot(part["old"], part["new"], marker, color=colour, markersize=4, alpha=0.6, rasterized=True)
    panel.plot([0, 1], [0, 1], **_GUIDE)
    panel.set(xlabel=f"Old model: {short(pair.old)}", ylabel=f"New model: {short(pair.new)}")
    return figure


def _images(findings: StudyConclusions, score: Score, subset: str | None = None) -> Flags:
    chosen = findings.images(score, subset)
    return np.zeros(len(findings.run.cases), dtype=bool) if chosen is None else chosen


def _thinned(chosen: Flags) -> np.ndarray:
    places = np.flatnonzero(chosen)
    return places[:: max(1, -(-len(places) // MOST_POINTS))]


def _curves(
    findings: StudyConclusions,
    curve: Callable[[Floats, Floats], tuple[Floats, Floats]],
    x_label: str,
    y_label: str,
    **style: object,
) -> Figure:
    """A line for each score, from the true Dice and the risk of its images."""
    run, scores = findings.run, plotted(findings)
    figure, axes = panels(findings.shown_subsets, sharey=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        for index, score in enumerate(scores):
            chosen = _images(findings, score, subset)
            points = curve(run.true_dice[chosen], run.risk(score)[chosen]) if chosen.any() else (_NONE, _NONE)
            panel.plot(*points, **line_style(index, **style))
        panel.set_xlabel(findings.worded(x_label))
        panel.xaxis.set_major_formatter("{x:.0%}")
    axes[0].set_ylabel(findings.worded(y_label))
    legend(axes[0], [short(findings.score_label(score)) for score in scores])
    return figure


def _panel_for_each(findings: StudyConclusions, y_label: str) -> tuple[Figure, dict[Score, Axes]]:
    scores = [score for score in plotted(findings) if score.signal == findings.signal] or [findings.lead]
    across = 3 if len(scores) in (5, 6) else 4
    figure, axes = panels([findings.score_label(score) for score in scores], height=3.0, across=across, sharey=True)
    for place, (panel, score) in enumerate(zip(axes, scores, strict=True)):
        panel.set(xlabel=SIGNALS[score.signal].title, ylabel="" if place % across else y_label)
        panel.title.set_text(textwrap.fill(panel.get_title(), 24, break_on_hyphens=False))
        if SIGNALS[score.signal].bounds == (0, 1):
            panel.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1])
    return figure, dict(zip(scores, axes, strict=True))


def _roc_curves(findings: StudyConclusions, scores: Mapping[Score, str]) -> Figure:
    enough(findings.of_scores(list(scores), subset=findings.shown_subsets))
    run = findings.run
    figure, axes = panels(findings.shown_subsets, height=4.4, sharey=True)
    for panel, subset in zip(axes, findings.shown_subsets, strict=True):
        labels = []
        for index, (score, label) in enumerate(scores.items()):
            chosen = _images(findings, score, subset)
            curve = Roc(run.true_dice[chosen] < findings.threshold, Ranking.of(run.risk(score)[chosen]))
            reason = too_few_images(curve.failures, curve.successes)
            false_rates, true_rates = np.empty((2, 0)) if reason else curve.curve()
            panel.plot(false_rates, true_rates, **line_style(index, marker=""))
            labels.append(f"{short(label)}: {reason or f'{curve.auc:.3f}'}")
        legend(panel, labels, "lower right")
        panel.plot([0, 1], [0, 1], **_GUIDE)
        panel.set_xlabel("Share of successes flagged")
    axes[0].set_ylabel("Share of failures flagged")
    return figure
