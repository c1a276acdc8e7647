"""`rbqe publish`."""

from pathlib import Path
from typing import Annotated

import typer


def publish(
    folder: Annotated[Path, typer.Argument(help="The folder of a sweep or a training run, or a copy of it.")],
) -> None:
    """Upload offline runs to Weights & Biases, and save the sweep's Report there."""
    from rbqe.experiment.tracking.publish import publish_sweep

    link = publish_sweep(folder)
    typer.echo(f"W&B Report: {link}" if link else "All runs are uploaded.")
