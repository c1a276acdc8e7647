"""The charts of the scores of the images themselves."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rbqe.report.figures.chart import DIAGONAL, Axis, Chart, Panel, Series, short, told_apart
from rbqe.report.figures.metric_plots import enough, plotted
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.ranking import Flags, Floats
from rbqe.study.conclusions import LeftOutError, StudyConclusions
from rbqe.study.evidence import too_few_images
from rbqe.study.runs import Score
from rbqe.study.samples import KEPT_SHARES, Sample
from rbqe.study.tables.primaries import NOTABLE_CHANGE, PrimaryPair

MOST_POINTS = 4000
_CURVE_STEPS = 200
Curve = Callable[[Sample], tuple[Floats, Floats, str]]
"""It returns a line's x and y, and what the legend adds to its name."""


def roc(conclusions: StudyConclusions) -> Chart:
    return _roc_curves(conclusions, plotted(conclusions))


def descriptors(conclusions: StudyConclusions) -> Chart:
    conclusions.require_truth()
    referee = conclusions.lead.referee
    scores = [score for score in conclusions.run.scores if score.referee == referee]
    if len(scores) < 2:
        raise LeftOutError("there is no other signal of this kind")
    names = told_apart([SIGNALS[score.signal].title for score in scores])
    whose = f"{short(conclusions.label(referee))} on " if referee else ""
    return _roc_curves(conclusions, dict(zip(scores, names, strict=True)), whose)


def workload(conclusions: StudyConclusions) -> Chart:
    enough(conclusions.select(conclusions.contenders, conclusions.shown_subsets))

    def caught(sample: Sample) -> tuple[Floats, Floats, str]:
        roc = sample.roc(conclusions.threshold)
        reviewed, found = (np.append(0, np.cumsum(each[::-1])) for each in (roc.risk.totals(), roc.failures_at))
        return *_visible(reviewed / len(sample.dice), found / max(1, roc.failures)), ""

    x = Axis(conclusions.worded("Share of the frames that is reviewed"), percent=True)
    y = Axis("Share of the failures caught", percent=True)
    return Chart(_curves(conclusions, plotted(conclusions), caught, x, y, [DIAGONAL]))


def risk_coverage(conclusions: StudyConclusions) -> Chart:
    conclusions.require_truth()
    x = Axis(conclusions.worded("Share of the frames kept, most trusted first"), percent=True)
    y = Axis(conclusions.worded("Mean true Dice of the frames kept"))
    return Chart(_curves(conclusions, plotted(conclusions), lambda sample: (KEPT_SHARES, sample.kept_dice, ""), x, y))


def scatter(conclusions: StudyConclusions) -> Chart:
    conclusions.require_truth()
    run, threshold = conclusions.run, conclusions.threshold

    def points(score: Score, chosen: Flags) -> list[Series]:
        places = _thinned(np.flatnonzero(chosen))
        x, dice = run.scores[score][places], run.true_dice[places]
        frames = Series("frames", x, dice, crossed=dice < threshold, names=tuple(run.image_names[places]))
        return [frames, Series("guide", (x.min(), x.max()), (threshold, threshold))] if len(x) else []

    return _panel_for_each(conclusions, points, Axis("True Dice"))


def distribution(conclusions: StudyConclusions) -> Chart:
    def histogram(score: Score, chosen: Flags) -> list[Series]:
        values = conclusions.run.scores[score][chosen & ~conclusions.run.nothing_found(score)]
        counts, edges = np.histogram(values, bins=20, range=(0, 1) if SIGNALS[score.signal].bounds == (0, 1) else None)
        return [Series("histogram", edges, np.append(counts, counts[-1]))]

    return _panel_for_each(conclusions, histogram, Axis(conclusions.worded("Frames")))


def primaries(pairs: Sequence[PrimaryPair]) -> Chart:
    panels = []
    for pair in (pair for pair in pairs if len(pair.frames)):
        old, new, names = (_thinned(pair.frames[column].to_numpy()) for column in ("old", "new", "image"))
        points = Series("frames", old, new, crossed=old - new > NOTABLE_CHANGE, names=tuple(names))
        old_name, new_name = told_apart([pair.old, pair.new])
        measure = "Estimate: mean Agreement Dice" if pair.referees else "True Dice"
        panels.append(
            Panel(measure, Axis(f"Old model: {old_name}"), Axis(f"New model: {new_name}"), [points, DIAGONAL])
        )
    if not panels:
        raise LeftOutError("they share no frames" if pairs else "")
    return Chart(panels, height=5.0)


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: max(1, -(-len(values) // MOST_POINTS))]


def _visible(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Of a rising curve in the unit square, the two ends of each short piece. No more could be seen."""
    piece = ((x + y) * _CURVE_STEPS / 2).astype(int)
    ends = np.ones(len(x), dtype=bool)
    ends[1:-1] = piece[:-2] != piece[2:]
    return x[ends], y[ends]


def _curves(
    conclusions: StudyConclusions,
    scores: Mapping[Score, str],
    curve: Curve,
    x: Axis,
    y: Axis,
    guides: Sequence[Series] = (),
) -> list[Panel]:
    """A panel for each subset, with a line for each score that has images in it."""
    panels = []
    for subset in conclusions.shown_subsets:
        lines = []
        for style, (score, name) in enumerate(scores.items()):
            if (sample := conclusions.sample(score, subset)) and len(sample.dice):
                across, up, remark = curve(sample)
                lines.append(Series("line", across, up, style, name + remark))
        panels.append(Panel(subset, x, y, [*lines, *guides]))
    return panels


def _roc_curves(conclusions: StudyConclusions, scores: Mapping[Score, str], whose: str = "") -> Chart:
    enough(conclusions.select(scores, conclusions.shown_subsets))

    def rates(sample: Sample) -> tuple[Floats, Floats, str]:
        roc = sample.roc(conclusions.threshold)
        if reason := too_few_images(roc.failures, roc.successes):
            return np.empty(0), np.empty(0), f": {reason}"
        return *_visible(*roc.curve()), f": {roc.auc:.3f}"

    x, y = Axis("Share of successes flagged"), Axis("Share of failures flagged")
    panels = _curves(conclusions, scores, rates, x, y, [DIAGONAL])
    return Chart([panel._replace(title=whose + panel.title) for panel in panels], height=4.4)


def _panel_for_each(conclusions: StudyConclusions, draw: Callable[[Score, Flags], list[Series]], y: Axis) -> Chart:
    """A panel for each score of the chosen signal, on the headline subset or without truth on every frame."""
    signal = SIGNALS[conclusions.lead.signal]
    x, panels = Axis(signal.title, limits=(-0.04, 1.04) if signal.bounds == (0, 1) else None), []
    for score, name in plotted(conclusions).items():
        sample = conclusions.sample(score) if conclusions.has_truth else None
        if score.signal == signal.name:
            panels.append(Panel(name, x, y, draw(score, sample.chosen if sample else conclusions.run.has(score))))
    return Chart(panels, height=3.0)
