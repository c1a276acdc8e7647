"""`rbqe score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rbqe.cli import options


@options.reads_masks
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
    *,
    mask_options: Any,
) -> None:
    """Compare the stored masks of any models, and write a scores table."""
    from rbqe.pipeline.request import build_request
    from rbqe.workflows.score import score_masks

    request = build_request(
        primary,
        referee or [],
        options=mask_options,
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
