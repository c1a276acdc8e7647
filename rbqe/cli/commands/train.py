"""`rbqe train`: the same as `python train.py`."""

import typer


def train(context: typer.Context) -> None:
    """Train a model, as in `rbqe train model=unetpp profile=cpu`. Its --help lists the settings."""
    from rbqe.experiment import launch

    launch.train(context.args)
