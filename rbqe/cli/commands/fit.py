"""`rbqe fit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli import options
from rbqe.cli.commands import calibrate as targets


class Effort(StrEnum):
    QUICK = "quick"
    FULL = "full"


@options.reads_masks
def fit(
    out: Annotated[Path, typer.Option(help="The folder to write. A stopped fit resumes there.", metavar="BUNDLE")],
    primary: Annotated[
        str | None, typer.Option(help="Your model, or its masks of the validation.", metavar="[NAME=]MODEL")
    ] = None,
    train: Annotated[
        list[Path] | None,
        typer.Option(help="Labelled frames or volumes for the referee. May be repeated.", metavar="DATA"),
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(help="Frames with nothing to find, for the referee to learn from.", metavar="DIR")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(help="Labelled frames that the primary has not seen, for the gate.", metavar="DATA")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(help="More frames or videos of your site, for the referee to learn from.", metavar="INPUT..."),
    ] = None,
    groups: options.Groups = None,
    effort: Annotated[
        Effort, typer.Option(help="`quick` takes minutes on a CPU. `full` fine-tunes, and wants a GPU.")
    ] = Effort.QUICK,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Make a smaller quick referee, for live video on a CPU.")
    ] = False,
    weights: Annotated[
        str, typer.Option(help="The DINOv2 to start from: a folder, or a name on the Hugging Face hub.", metavar="DIR")
    ] = "facebook/dinov2-small",
    max_risk: targets.MaxRisk = None,
    sensitivity: targets.Sensitivity = None,
    count_misses: targets.CountMisses = False,
    review_share: targets.ReviewShare = None,
    failure: targets.FailureChoice = targets.Measure.DICE,
    threshold: targets.Threshold = None,
    boundary_tolerance: options.BoundaryTolerance = None,
    confidence: targets.Confidence = 0.9,
    bound: targets.BoundChoice = targets.Bound.CERTIFIED,
    independent_frames: targets.IndependentFrames = False,
    *,
    reading: Any,
) -> None:
    """Train a referee for your model, calibrate a gate, and write both as a bundle."""
    given = {name: value for name, value in locals().items() if name != "reading"}
    from rbqe.workflows.fit import api

    try:
        result = api.fit(**given, **reading)
    except api.NoGateError as error:
        typer.echo(error.result)
        raise
    options.finish([str(result)], result.failures)
