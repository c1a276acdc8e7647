"""`rbqe select`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.options import Primary, Seed


class LabelFormat(StrEnum):
    COCO = "coco"
    YOLO = "yolo"


def select(
    scores: Annotated[list[Path], typer.Argument(help="One or more scores tables.", metavar="SCORES.csv…")],
    budget: Annotated[int, typer.Option(help="How many frames you can label.", min=1, metavar="N")],
    out: Annotated[Path, typer.Option(help="A new folder for the images and their masks.", metavar="DIR")],
    label_format: Annotated[
        LabelFormat, typer.Option("--format", help="How the masks are written.")
    ] = LabelFormat.COCO,
    images: Annotated[
        Path | None, typer.Option(help="The frames' folder or video, if the table does not know it.", metavar="DIR")
    ] = None,
    primary: Primary = None,
    seed: Seed = None,
) -> None:
    """Choose the frames that are most worth labelling, and write them for CVAT or Label Studio."""
    from rbqe.gate.calibration.selection import read_calibration_table
    from rbqe.workflows.select import select_frames

    tables = [read_calibration_table(path, primary, seed) for path in scores]
    typer.echo("\n".join(select_frames(tables, budget, label_format.value, out, images).summary()))
