"""Join the tables of sweeps into one for outputs/reference, without the places of their frames, truths and masks.

python -m benchmarks.keep SWEEP/scores.csv... --out outputs/reference/NAME.csv
"""

import argparse
from pathlib import Path

from rbqe.scores.join import join_tables
from rbqe.scores.meta import ScoresMeta, meta_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    join_tables(options.scores, options.out)
    meta = ScoresMeta.load(meta_path(options.out))
    models = [model.model_copy(update={"masks": {}, "cache": None}) for model in meta.models]
    meta.model_copy(update={"frames": {}, "truths": {}, "models": models}).save(meta_path(options.out))


if __name__ == "__main__":
    main()
