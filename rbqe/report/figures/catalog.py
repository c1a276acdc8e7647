"""The title and the caption of each figure, and drawing them all."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from rbqe.report.figures import metric_plots, score_plots
from rbqe.report.figures.canvas import house_style, rendered, short
from rbqe.report.figures.gallery import gallery
from rbqe.study.findings import Findings, LeftOutError

GALLERY = "gallery"
_BARS = "Squares need no referee. The thick bar is the 95% interval over images, and any thin one that over groups."


class Plot(NamedTuple):
    title: str
    caption: str


PLOTS = {
    "auc": Plot("AUC of each referee", _BARS),
    "roc": Plot("ROC curves", "The legend gives each curve's AUC."),
    "risk_coverage": Plot("What review buys", "Further to the left, more frames go to review and the rest are better."),
    "confusion": Plot("Confusion matrix at Youden's cutoff", "Percentages are of each row."),
    "scatter": Plot("Agreement against true Dice", "Crosses are failures. Those to the right would pass unnoticed."),
    "descriptors": Plot("ROC curve of each descriptor", "For the referee with the highest AUC."),
    "baselines": Plot("Referees and baselines", _BARS),
    "cost": Plot("Cost against AUC", "Of the baselines that cost the same, only the best is drawn."),
    "thresholds": Plot("AUC by failure threshold", "A point is left out where there are too few failures."),
    "distribution": Plot("Histograms of the scores", "Frames in which neither model found anything are left out."),
    GALLERY: Plot(
        "Gallery of cases",
        "Chosen by fixed rules. In the overlay, green is both masks, blue the primary's only and magenta the "
        "referee's only.",
    ),
}
_DRAW: dict[str, Callable[[Findings], Figure]] = {
    draw.__name__: draw
    for draw in (
        *(metric_plots.auc, metric_plots.confusion, metric_plots.baselines, metric_plots.cost, metric_plots.thresholds),
        *(score_plots.roc, score_plots.risk_coverage, score_plots.scatter, score_plots.descriptors),
        score_plots.distribution,
    )
}


class Drawings(NamedTuple):
    files: dict[str, dict[str, bytes]]
    """For each figure, its content by suffix."""
    left_out: dict[str, str]


def draw_figures(findings: Findings, images: Path | None, class_name: str | None, with_gallery: bool) -> Drawings:
    drawers, drawings = dict(_DRAW), Drawings({}, {})
    if with_gallery:
        drawers[GALLERY] = partial(gallery, images=images, class_name=class_name)
    else:
        drawings.left_out[GALLERY] = "it was switched off"
    with house_style():
        for name, draw in drawers.items():
            try:
                figure = draw(findings)
            except LeftOutError as reason:
                drawings.left_out[name] = str(reason)
                continue
            figure.suptitle(_heading(findings, class_name), x=0.005, ha="left", fontsize=8.5, color="#555555")
            drawings.files[name] = rendered(figure)
    return drawings


def _heading(findings: Findings, class_name: str | None) -> str:
    """What a figure must say wherever it is pasted."""
    run = findings.run
    facts = ["SYNTHETIC DATA"] * findings.provenance.synthetic
    facts += [f"{name} {short(value)}" for name, value in (("seed", run.seed), ("class", class_name)) if value]
    if run.judged.any():
        facts.append(f"mean Dice {run.true_dice[run.judged].mean():.3f}")
    facts += [
        f"{short(name)} on {referee.covers.sum():,} frames only"
        for name, referee in run.referees.items()
        if referee.coupled and not referee.covers.all()
    ]
    return " · ".join([f"Primary: {short(findings.label())}" if run.primary else "Primary", *facts])
