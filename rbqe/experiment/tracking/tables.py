"""Tables that lie inside their run's folder."""

from typing import Any

import pandas as pd

TABLE_ROWS = 10_000
"""W&B cuts a table's run file here."""


def run_table(run: Any, key: str, frame: pd.DataFrame) -> Any:
    """Turn a DataFrame into a W&B table that is to be logged under `key`."""
    import wandb

    table = wandb.Table(list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist())
    # Logging an unbound table also makes an artifact. An offline run refers to that by an absolute path outside its
    # folder, so that a copy of the run could not be uploaded.
    table.bind_to_run(run, key, run.step)
    return table
