"""`rbqe score`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli import options


def score(
    primary: Annotated[str, typer.Option(help="The masks of the model to check.", metavar="[NAME=]DIR")],
    referee: Annotated[list[str], typer.Option(help="Another model's masks. Repeat for more.", metavar="[NAME=]DIR")],
    out: Annotated[Path, typer.Option(help="Where to write the table.", metavar="scores.csv")],
    truth: options.Truth = None,
    groups: options.Groups = None,
    gate: options.GatePath = None,
    dataset: options.Dataset = None,
    shard: options.Shard = None,
    boundary_tolerance: options.BoundaryTolerance = None,
    classes: options.Classes = None,
    soft: options.Soft = False,
    stretch: options.Stretch = False,
    prefer: options.Prefer = None,
) -> None:
    """Compare folders of masks from any models, and write a scores table."""
    from rbqe.data.masks.folder import MaskOptions
    from rbqe.data.masks.label_maps import parse_classes
    from rbqe.pipeline.request import plan_job
    from rbqe.workflows.score import score_folders

    reading = MaskOptions(classes=parse_classes(classes or []), soft=soft, stretch=stretch, prefer=prefer)
    job = plan_job(primary, referee, truth, groups, gate, dataset, shard, boundary_tolerance, reading)
    ledger = score_folders(job, out)
    options.finish(ledger.summary(), ledger.failures)
