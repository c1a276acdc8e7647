"""A job's metrics, cached by its scores, because their bootstrap is the slowest part of a repeated job."""

import json
from pathlib import Path

import pandas as pd

from rbqe import __version__
from rbqe.core.checked import read_checked, write_checked
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.study.metrics import METRICS_COLUMNS, metrics_frame, metrics_table


def job_metrics(scores: pd.DataFrame, threshold: float, benchmark: str | None, cache: Path) -> pd.DataFrame:
    key = json_sha256(__version__, METRICS_COLUMNS, scores.to_dict("list"), threshold, benchmark)
    path = cache / "metrics" / f"{short_hash(key)}.rows"
    if content := read_checked(path):
        return metrics_frame(json.loads(content))
    metrics = metrics_table(scores, [threshold], benchmark_referee=benchmark)
    write_checked(path, json.dumps(metrics.to_dict("records")).encode())
    return metrics
