"""The title and the caption of each figure, and what it shows under the reader's choices."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rbqe.report.facts import facts
from rbqe.report.figures import metric_plots, score_plots
from rbqe.report.figures.chart import Chart, short
from rbqe.report.figures.gallery import Gallery, Strip
from rbqe.report.tables.sheets import ESTIMATE
from rbqe.signals.catalog import SIGNALS
from rbqe.study.conclusions import StudyConclusions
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
    """The choices, of those in `facts.CHOICES`, that do not apply to it."""
    without_truth: str = ""
    """The caption where there is no truth, if that is another."""


PLOTS = {
    PRIMARIES: Plot(
        "Both models, frame by frame", _DIAGONAL, "primary seed threshold subset signal", f"{ESTIMATE} {_DIAGONAL}"
    ),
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
_CHARTS: dict[str, Callable[[StudyConclusions], Chart]] = {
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
    content: Chart | list[Strip]


def drawing(name: str, conclusions: StudyConclusions, pairs: Sequence[PrimaryPair], gallery: Gallery) -> Drawing:
    """The figure `name`. It raises `LeftOutError` where these scores do not allow it."""
    plot, subsets = PLOTS[name], conclusions.shown_subsets if conclusions.has_truth else []
    content: Chart | list[Strip]
    if name == GALLERY:
        content = gallery.strips(conclusions)
    else:
        content = score_plots.primaries(pairs) if name == PRIMARIES else _CHARTS[name](conclusions)
    if name in ("cost", "scatter", "distribution", GALLERY):
        subsets = subsets[:1]
    side = "right" if SIGNALS[conclusions.signal].higher_is_better else "left"
    caption = (any(pair.referees for pair in pairs) and plot.without_truth) or plot.caption
    said = facts(conclusions, subsets, **dict.fromkeys(plot.ignores.split()))
    return Drawing(conclusions.worded(plot.title), conclusions.worded(caption).format(trusted_side=side), said, content)


def heading(drawn: Drawing, conclusions: StudyConclusions) -> list[str]:
    """What stands over a figure in a file of its own."""
    run = conclusions.run
    synthetic = ["SYNTHETIC DATA"] if conclusions.provenance.synthetic else []
    dice = [f"Primary's mean Dice: {run.true_dice[run.judged].mean():.3f}"] if conclusions.has_truth else []
    partial = [
        f"{short(name)} covers {referee.covers.sum():,} {conclusions.worded('frames')} only"
        for name, referee in run.referees.items()
        if referee.coupled and not referee.covers.all()
    ]
    return [*synthetic, *map(short, drawn.facts), *dice, *partial]
