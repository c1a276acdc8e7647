"""How many failures and distinct groups `rbqe select` finds for a budget, against random frames and the worst ones.

The table needs groups and true Dice. The selection is made without the true Dice.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rbqe.review.labelling.choice import DistinctFrames
from rbqe.review.queue import review_frames
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.primary import read_primary_scores
from rbqe.workflows.select import select_frames

THRESHOLD = 0.5
DRAWS = 20
COLUMNS = ("failures", "groups", "groups with a failure", "most from one group", "near-duplicates")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=Path, required=True)
    parser.add_argument("--budget", type=int, default=100)
    options = parser.parse_args()
    table, lookup = read_primary_scores(options.scores), FrameLookup(options.scores)
    frames = review_frames(table, None).set_index(["dataset", "image"], drop=False)
    pixels = {name: lookup.frame(row) for name, row in frames.to_dict("index").items()}

    def describe(chosen: pd.DataFrame) -> list[float]:
        distinct, repeats = DistinctFrames(), 0
        for name, group in chosen["group"].items():
            repeats += distinct.repeats(pixels[name], group)
            distinct.add(pixels[name], group)
        failed = chosen[chosen["true_dice"] < THRESHOLD]
        by_group = chosen["group"].value_counts()
        return [len(failed), len(by_group), failed["group"].nunique(), by_group.max(), repeats]

    with tempfile.TemporaryDirectory() as folder:
        blind = replace(table, rows=table.rows.drop(columns="true_dice"))
        selected = select_frames([blind], options.budget, "coco", Path(folder, "out")).rows
    # Many frames tie for the worst score, so the ties are broken at random.
    shuffled = [frames.sample(frac=1, random_state=seed) for seed in range(DRAWS)]
    by_score = [each[each["flagged"]].sort_values("score", kind="stable") for each in shuffled]
    choices = {
        "`rbqe select`": [frames.loc[[(row["dataset"], row["source_image"]) for row in selected]]],
        f"the lowest scores, mean of {DRAWS}": [each[: options.budget] for each in by_score],
        f"at random, mean of {DRAWS}": [each[: options.budget] for each in shuffled],
    }
    failures = int((frames["true_dice"] < THRESHOLD).sum())
    print(f"{len(frames):,} frames in {frames['group'].nunique()} groups, {failures:,} of them failures.\n")
    print(f"| {options.budget} frames | {' | '.join(COLUMNS)} |")
    print("|---" * 6 + "|")
    for title, draws in choices.items():
        print(f"| {title} | {' | '.join(f'{mean:.3g}' for mean in np.mean([describe(d) for d in draws], axis=0))} |")


if __name__ == "__main__":
    main()
