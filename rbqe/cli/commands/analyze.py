"""`rbqe analyze`."""

from pathlib import Path
from typing import Annotated

import typer


def analyze(
    scores: Annotated[list[Path], typer.Argument(help="Scores tables, such as the shards of a run or several seeds.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables, the figures and report.html.")],
    threshold: Annotated[
        list[float] | None,
        typer.Option(help="A failure is a true Dice below this. Repeat it for several.", show_default="0.3 to 0.7"),
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="The frames, for the gallery, if they have moved since they were scored.")
    ] = None,
    signal: Annotated[
        str | None, typer.Option(help="The signal by which referees are ranked.", show_default="agreement_dice")
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", help="Study this class of a label map, and not the worst one.")
    ] = None,
    gallery: Annotated[bool, typer.Option(help="Show example frames in the report.")] = True,
) -> None:
    """Study how well each referee predicts the primary's failures, from the scores alone."""
    from rbqe.report.terminal import print_summary
    from rbqe.study.metrics import THRESHOLDS
    from rbqe.workflows import analyze as workflow

    study = workflow.analyze(
        scores, out, threshold or THRESHOLDS, images, signal=signal, class_name=class_name, gallery=gallery
    )
    print_summary(study)
