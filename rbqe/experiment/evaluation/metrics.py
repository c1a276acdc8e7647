"""A job's metrics, cached by its scores, because their bootstrap is the slowest part of a repeated job."""

from pathlib import Path

import pandas as pd

from rbqe.core.cache import Cache, cache_key
from rbqe.scores.checks import SOURCE
from rbqe.signals.catalog import SIGNALS
from rbqe.study.metrics import metrics_frame, metrics_table


def job_metrics(scores: pd.DataFrame, threshold: float, benchmark: str | None, cache_dir: Path) -> pd.DataFrame:
    directions = {name: signal.higher_is_better for name, signal in SIGNALS.items()}
    inputs = scores.drop(columns=SOURCE).to_dict("list"), directions, threshold, benchmark
    cache = Cache(cache_dir / "metrics")
    name = f"{cache_key(inputs, code=('study', 'stats', 'scores'), libraries=('numpy', 'scipy'))}.rows"
    if (records := cache.get_json(name)) is not None:
        return metrics_frame(records)
    metrics = metrics_table(scores, [threshold], benchmark_referee=benchmark)
    cache.put_json(name, metrics.to_dict("records"))
    return metrics
