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
    reading: Any,
) -> None:
    """Compare the stored masks of any models, and write a scores table."""
    given = {name: value for name, value in locals().items() if name != "reading"}
    from rbqe.workflows.score import write_scores_table

    writer = write_scores_table(referees=given.pop("referee"), plugin=given.pop("plugins"), **given, **reading)
    options.finish(writer.summary(), writer.notices.failures)
