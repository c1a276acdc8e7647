"""Join the tables of sweeps into one for outputs/reference, without the places of their frames, truths and masks.

python -m benchmarks.keep SWEEP/scores.csv... --out outputs/reference/NAME.csv
"""

import argparse
from pathlib import Path

import pandas as pd

from rbqe.scores.join import join_tables
from rbqe.scores.meta import ScoresMeta, meta_path
from rbqe.signals.catalog import SIGNALS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", type=Path, help="Keep only the signals of this methods.csv, and eight digits.")
    options = parser.parse_args()
    join_tables(options.scores, options.out)
    if options.methods:
        _shrink(options.out, set(pd.read_csv(options.methods)["signal"]))
    meta = ScoresMeta.load(meta_path(options.out))
    models = [model.model_copy(update={"masks": {}, "cache": None}) for model in meta.models]
    meta.model_copy(update={"frames": {}, "truths": {}, "models": models}).save(meta_path(options.out))


def _shrink(path: Path, signals: set[str]) -> None:
    table = pd.read_csv(path, dtype={"image": str, "mask_sha256": str})
    unused = {*SIGNALS, "true_iou", "true_precision", "true_recall"} - signals
    table.drop(columns=list(unused), errors="ignore").to_csv(path, index=False, float_format="%.8g")


if __name__ == "__main__":
    main()
