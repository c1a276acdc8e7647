"""One round of the loop on PolypGen-video: 100 frames from `rbqe select` against 100 random ones.

python -m benchmarks.fit.loop --data DIR --work FOLDER

Every second sequence is the validation, and the others are the pool to choose from. The data set's own masks stand for
the labeller's. `FOLDER/bundle` is the bundle before the round, which has seen nothing of the pool.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import rbqe
from benchmarks.fit.commands import rbqe as run
from benchmarks.fit.site import FIRST_TUNING_NEGATIVE
from benchmarks.timing import YOLO, models_folder, options, print_header, print_row, samples_of, truth_file
from rbqe.data.datasets.dataset import Sample
from rbqe.scores.primary import read_primary_scores
from rbqe.workflows.select import select_frames

BUDGET, DRAWS = 100, 2


def halves(data: Path) -> tuple[list[Sample], list[Sample]]:
    """The validation and the pool."""
    samples = samples_of(data, "PolypGen-video")
    first = sorted({sample.group for sample in samples})[::2]
    return [one for one in samples if one.group in first], [one for one in samples if one.group not in first]


def lay_out(samples: Iterable[Sample], folder: Path) -> Path:
    for sample in samples:
        for kind, file in (("images", sample.frame_path), ("masks", truth_file(sample))):
            (target := folder / kind / f"{sample.image}{file.suffix}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    return folder


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    validation, pool = halves(data)
    negatives = [one for one in samples_of(data, "PolypGen-negative") if one.image < FIRST_TUNING_NEGATIVE]
    given = {
        "primary": models_folder(arguments) / YOLO,
        "negatives": lay_out(negatives, work / "negatives"),
        "validation": lay_out(validation, work / "validation"),
        "review_share": 0.4,
    }
    rbqe.fit(**given, train=data / "Kvasir-SEG", out=work / "bundle")
    frames = lay_out(pool, work / "pool") / "images"
    run("run", frames, "--bundle", work / "bundle", "--groups", "folder", "--no-overlays", "--out", work / "run")
    selected = select_frames([read_primary_scores(work / "run/scores.csv")], BUDGET, "coco", work / "to-label").rows
    choices = {"`rbqe select`": [one for one in pool if one.image in {row["source_image"] for row in selected}]}
    for seed in range(DRAWS):
        choices[f"random, draw {seed + 1}"] = [
            pool[at] for at in np.random.default_rng(seed).permutation(len(pool))[:BUDGET]
        ]
    print_header(f"{BUDGET} frames", "AUC before", "after", "95% interval of the gain", "the referee's Dice")
    for number, (title, samples) in enumerate(choices.items()):
        out = shutil.copytree(work / "bundle", work / f"bundle-{number}", dirs_exist_ok=True)
        result = rbqe.fit(**given, train=[data / "Kvasir-SEG", lay_out(samples, work / f"labelled-{number}")], out=out)
        change, scores = result.against_earlier, result.scores
        assert change and scores is not None
        interval = " to ".join(f"{end:+.3f}" for end in change.gain_interval)
        dice = scores["referee_dice"][~scores["truth_empty"]].mean()
        print_row(title, *(f"{auc:.3f}" for auc in change.aucs), interval, f"{dice:.3f}")


if __name__ == "__main__":
    main()
