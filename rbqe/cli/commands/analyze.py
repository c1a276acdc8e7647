"""`rbqe analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.options import Plugins

_CHOICES = "What to study (the report offers the same choices)"


def analyze(
    scores: Annotated[
        list[Path],
        typer.Argument(
            help="Scores tables. To compare two models, give the old one's table first.", metavar="SCORES.csv..."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the tables, the figures and report.html.", metavar="DIR")],
    threshold: Annotated[
        list[float] | None,
        typer.Option(
            help="A mask is a failure if its true Dice is below this. Repeat the option for several thresholds.",
            show_default="0.3 to 0.7",
            rich_help_panel=_CHOICES,
        ),
    ] = None,
    subset: Annotated[
        str | None,
        typer.Option(
            help="Which frames count: findings, primary_nonempty, all, benchmark or both_nonempty.",
            metavar="NAME",
            show_default="findings",
            rich_help_panel=_CHOICES,
        ),
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Study only this data set.", metavar="NAME", rich_help_panel=_CHOICES)
    ] = None,
    signal: Annotated[
        list[str] | None,
        typer.Option(
            help="The signal to study. For a column of your own, write COLUMN:higher or COLUMN:lower to say which "
            "values are better. Repeat the option to test several against each other; the first one leads.",
            metavar="NAME",
            show_default="agreement_dice",
            rich_help_panel=_CHOICES,
        ),
    ] = None,
    class_name: Annotated[
        str | None,
        typer.Option(
            "--class",
            help="For label maps, study this class instead of each frame's worst.",
            metavar="NAME",
            rich_help_panel=_CHOICES,
        ),
    ] = None,
    plugins: Plugins = None,
    images: Annotated[
        Path | None, typer.Option(help="The frames for the examples, if they have moved since they were scored.")
    ] = None,
    gallery: Annotated[bool, typer.Option(help="Embed example frames in the report.")] = True,
) -> None:
    """Study how well each referee predicts the primary's failures, or compare two primaries."""
    from rbqe.report.terminal import print_summary
    from rbqe.study.metrics import THRESHOLDS
    from rbqe.workflows import analyze as workflow

    study = workflow.analyze(
        scores,
        out,
        threshold or THRESHOLDS,
        images,
        signal=signal,
        subset=subset,
        dataset=dataset,
        class_name=class_name,
        gallery=gallery,
        plugins=plugins or (),
    )
    print_summary(study)
