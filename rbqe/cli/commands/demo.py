"""`rbqe demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for its data, models and results.")] = Path("outputs"),
) -> None:
    """Train tiny models on synthetic frames, and evaluate four referees. It downloads nothing."""
    from rbqe.experiment.demo import run_demo

    run_demo(out)
