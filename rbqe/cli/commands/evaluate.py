"""`rbqe evaluate`: the same as `python evaluate.py`."""

import typer


def evaluate(context: typer.Context) -> None:
    """Evaluate referees, as in `rbqe evaluate -m referee=yolo,unetpp`. Its --help lists the settings."""
    from rbqe.experiment import launch

    launch.evaluate(context.args)
