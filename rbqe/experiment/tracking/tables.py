"""DataFrames as W&B tables."""

from typing import Any

import pandas as pd

TABLE_ROWS = 10_000
"""W&B cuts a table's run file here."""


def wandb_table(frame: pd.DataFrame) -> Any:
    import wandb

    return wandb.Table(list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist())
