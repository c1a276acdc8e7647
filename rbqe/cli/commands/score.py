"""`rbqe score`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli import options


def score(
    primary: Annotated[str, typer.Option(help="The masks of the model to check.", metavar="[NAME=]DIR")],
    out: Annotated[Path, typer.Option(help="Where to write the table.", metavar="scores.csv")],
    referee: Annotated[
        list[str] | None, typer.Option(help="Another model's masks. Repeat for more.", metavar="[NAME=]DIR")
    ] = None,
    truth: options.Truth = None,
    groups: options.Groups = None,
    gate: options.GatePath = None,
    dataset: options.Dataset = None,
    shard: options.Shard = None,
    boundary_tolerance: options.BoundaryTolerance = None,
    plugins: options.Plugins = None,
    classes: options.Classes = None,
    ignore: options.Ignore = None,
    soft: options.Soft = False,
    stretch: options.Stretch = False,
    prefer: options.Prefer = None,
    min_score: options.MinScore = 0.25,
    numbered_from_one: options.NumberedFromOne = False,
) -> None:
    """Compare the stored masks of any models, and write a scores table."""
    from rbqe.data.masks.options import mask_options
    from rbqe.pipeline.request import build_request
    from rbqe.workflows.score import score_masks

    request = build_request(
        primary,
        referee or [],
        options=mask_options(
            classes=classes,
            ignore=ignore,
            soft=soft,
            stretch=stretch,
            prefer=prefer,
            min_score=min_score,
            numbered_from_one=numbered_from_one,
        ),
        gate_path=gate,
        shard=shard,
        boundary_tolerance=boundary_tolerance,
        plugins=plugins or [],
        truth=truth,
        groups=groups,
        dataset=dataset,
    )
    writer = score_masks(request, out)
    options.finish(writer.summary(), writer.notices.failures)
