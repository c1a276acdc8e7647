"""`rbqe select`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.options import Primary, Seed
from rbqe.core.words import counted


class LabelFormat(StrEnum):
    COCO = "coco"
    YOLO = "yolo"


def select(
    scores: Annotated[list[Path], typer.Argument(help="One or more scores tables.", metavar="SCORES.csv…")],
    budget: Annotated[int, typer.Option(help="How many frames you can label.", min=1, metavar="N")],
    out: Annotated[Path, typer.Option(help="A new folder for the images and their masks.", metavar="DIR")],
    label_format: Annotated[
        LabelFormat | None, typer.Option("--format", help="For frames; by default coco. Volumes are written as NIfTI.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="The frames' folder or video, if the table does not know it.", metavar="DIR")
    ] = None,
    primary: Primary = None,
    seed: Seed = None,
) -> None:
    """Choose the frames that are most worth labelling, and write them for CVAT or Label Studio."""
    from rbqe.scores.primary import read_primary_scores
    from rbqe.workflows.select import LISTING, select_frames

    tables = [read_primary_scores(path, primary, seed) for path in scores]
    selected = select_frames(tables, budget, label_format, out, images)
    rows, layout = selected.rows, selected.layout
    noun = "frame" if layout else "volume"
    groups = len({row["group"] for row in rows} - {""})
    spread = f", from {counted(groups, 'group')}" if groups else ""
    typer.echo(f"Selected {len(rows):,} of {counted(selected.candidates, noun)}{spread}.")
    if wrong := sum(row["mark"] == "wrong" for row in rows):
        typer.echo(f"The reviewer marked {wrong:,} of them wrong.")
    for why, number in selected.passed_over.items():
        if number:
            typer.echo(f"Passed over {counted(number, noun)} {why}.")
    if len(rows) < budget:
        typer.echo(f"No other {noun} is left, so {budget - len(rows):,} of the budget are unspent.")
    if layout is None:
        typer.echo(f"Wrote the first channel of each scan to {out / 'imagesTr'}, and listed them in {out / LISTING}.")
        typer.echo(f"The labels in {out / 'labelsTr'} are the model's own. Correct them, as in 3D Slicer or ITK-SNAP.")
        return
    typer.echo(f"Wrote {out / layout.annotations}, the images, and {out / LISTING}.")
    typer.echo(
        "The masks are the model's own, or the referee's for a possible miss, and need correcting. In CVAT, import the "
        f"folder's contents as a zip file in the format {layout.cvat_name}."
    )
