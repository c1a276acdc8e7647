"""The title and the caption of each figure, and drawing them all."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from rbqe.report.facts import facts
from rbqe.report.figures import metric_plots, score_plots
from rbqe.report.figures.canvas import house_style, rendered, short
from rbqe.report.figures.gallery import Example, Gallery
from rbqe.report.tables.sheets import ESTIMATE
from rbqe.signals.catalog import SIGNALS
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.tables.primaries import NOTABLE_CHANGE, PrimaryPair

GALLERY, PRIMARIES = "gallery", "primaries"
_BARS = (
    "The thick bar is the 95% interval over frames. The thin one is the interval over groups, where there are enough "
    "of them. Squares need no referee."
)
_DIAGONAL = f"Each point is a frame. Those below the diagonal got worse, and the crosses by over {NOTABLE_CHANGE}."


class Plot(NamedTuple):
    title: str
    caption: str
    """`{trusted_side}` is filled in with `right` or, for a distance, `left`."""
    ignores: str = ""
    """The choices, of those in `facts.FACTS`, that do not apply to it."""
    without_truth: str = ""
    """The caption where there is no truth, if that is another."""


PLOTS = {
    PRIMARIES: Plot("Both models, frame by frame", _DIAGONAL, "threshold subset signal", f"{ESTIMATE} {_DIAGONAL}"),
    "workload": Plot(
        "Failures caught by review", "Frames are reviewed worst score first. The diagonal is review in a random order."
    ),
    "risk_coverage": Plot(
        "Quality after review", "Further to the left, more frames go to review and the rest are better.", "threshold"
    ),
    "auc": Plot("AUC of each score", _BARS),
    "roc": Plot("ROC curves", "The legend gives each curve's AUC."),
    "scatter": Plot(
        "The signal against the true Dice",
        "Crosses are failures. The further to the {trusted_side} one lies, the more likely it is to pass unnoticed.",
    ),
    "confusion": Plot("Confusion matrix at Youden's cutoff", "The percentages are of each row."),
    "baselines": Plot("AUC of referees and baselines", _BARS),
    "cost": Plot("What each AUC costs", "Of the baselines that cost the same, only the best is shown."),
    "descriptors": Plot("ROC curve of each signal", "These are the signals of the best referee.", "signal"),
    "thresholds": Plot(
        "AUC by failure threshold", "A point is left out where there are too few failures.", "threshold"
    ),
    "distribution": Plot(
        "Histograms of the signal", "Frames in which no model found anything are left out.", "threshold"
    ),
    GALLERY: Plot(
        "Examples",
        "They are chosen by fixed rules, and a failure is missed if Youden's cutoff lets it pass. In the overlay, "
        "green is where both masks agree, blue is the primary's mask alone, and magenta is the referee's alone.",
    ),
}
_DRAW: dict[str, Callable[[StudyConclusions], Figure]] = {
    draw.__name__: draw
    for draw in (
        *(metric_plots.auc, metric_plots.confusion, metric_plots.baselines, metric_plots.cost, metric_plots.thresholds),
        *(score_plots.roc, score_plots.workload, score_plots.risk_coverage, score_plots.scatter),
        *(score_plots.descriptors, score_plots.distribution),
    )
}


class Drawing(NamedTuple):
    title: str
    caption: str
    facts: list[str]
    files: dict[str, bytes]
    """Its content for each suffix."""


@dataclass
class Drawings:
    """The figures of one primary."""

    figures: dict[str, Drawing] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    examples: dict[int, Example] = field(default_factory=dict)
    """The pictures that the page may show, by their place in the run."""
    examples_referee: str = ""


def draw_figures(
    findings: StudyConclusions, pair: PrimaryPair | None, images: Path | None, with_gallery: bool
) -> Drawings:
    """`pair` sets this primary against the first, where it is a later one."""
    drawings = Drawings()

    def gallery(findings: StudyConclusions) -> Figure:
        if not with_gallery:
            raise LeftOutError("it was switched off")
        found = Gallery(findings, images)
        figure = found.figure()
        drawings.examples, drawings.examples_referee = found.pool(), found.score.referee
        return figure

    drawers = _DRAW | {GALLERY: gallery}
    if pair:
        drawers[PRIMARIES] = lambda findings: score_plots.primaries(pair.within(findings.dataset))
    with house_style():
        for name, draw in drawers.items():
            try:
                estimate = bool(pair.referees) if pair else False
                drawings.figures[name] = _finished(name, draw(findings), findings, estimate)
            except LeftOutError as reason:
                drawings.left_out[name] = findings.worded(str(reason))
    return drawings


def _finished(name: str, figure: Figure, findings: StudyConclusions, estimate: bool) -> Drawing:
    plot = PLOTS[name]
    subsets = findings.shown_subsets if findings.run.judged.any() else []
    if name in ("cost", "scatter", "distribution"):
        subsets = subsets[:1]
    elif name == GALLERY and not findings.subset:
        subsets = ["all"][: len(subsets)]
    said = facts(findings, subsets, **dict.fromkeys(plot.ignores.split()))
    parts = [*(["SYNTHETIC DATA"] * findings.provenance.synthetic), *map(short, said), *_caveats(findings)]
    heading = " · ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)
    characters = int(15 * figure.get_figwidth())
    figure.suptitle(textwrap.fill(heading, characters), x=0.005, ha="left", fontsize=8.5, color="#555555")
    side = "right" if SIGNALS[findings.signal].higher_is_better else "left"
    caption = findings.worded((estimate and plot.without_truth) or plot.caption).format(trusted_side=side)
    return Drawing(findings.worded(plot.title), caption, said, rendered(figure))


def _caveats(findings: StudyConclusions) -> list[str]:
    run = findings.run
    dice = [f"Primary's mean Dice: {run.true_dice[run.judged].mean():.3f}"] if run.judged.any() else []
    return dice + [
        f"{short(name)} covers {referee.covers.sum():,} {findings.worded('frames')} only"
        for name, referee in run.referees.items()
        if referee.coupled and not referee.covers.all()
    ]
