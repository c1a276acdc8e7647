"""`rbqe publish`."""

from pathlib import Path
from typing import Annotated

import typer


def publish(folder: Annotated[Path, typer.Argument(help="The folder of a sweep that ran offline.")]) -> None:
    """Upload a sweep's runs to Weights & Biases, and save its Report there."""
    from rbqe.experiment.tracking import report as wandb_report

    typer.echo(f"W&B Report: {wandb_report.publish(folder)}")
