"""The bootstrap against a loop over scikit-learn, its coverage, and `rbqe analyze` on a small and a large table."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.timing import milliseconds, options, print_header, print_row
from rbqe.scores.columns import KEYS, measured_columns
from rbqe.scores.read import read_scores
from rbqe.scores.rows import Row
from rbqe.scores.write import write_csv
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.bootstrap import RESAMPLES, Bootstrap
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from tests.stats.clustered import FRAMES, GROUPS, coverage

REFEREES = ("segformer", "unetpp", "yolo")
STUDIES = 1500


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="in the large, synthetic table")
    arguments = parser.parse_args()
    authors = arguments.data / "authors-scores.csv"
    print_header("Measure", "Result", "Goal")
    compare_bootstraps(authors)
    over_images, over_groups = coverage(STUDIES)
    simulated = f"95% intervals that hold the true AUC, in {STUDIES:,} simulations of {GROUPS} groups of {FRAMES}"
    print_row(simulated, f"{over_groups:.1%} over groups, {over_images:.1%} over images", "about 95% over groups")
    with TemporaryDirectory() as name:
        folder = Path(name)
        seconds = median(analyze(authors, folder / "authors")[0] for _ in range(3))
        print_row("`rbqe analyze` on the authors' 1,248 images, with its report", f"{seconds:.1f} s", "under 15 s")
        write_csv(folder / "large.csv", [*KEYS, *measured_columns()], large_table(arguments.images))
        seconds, gigabytes = analyze(folder / "large.csv", folder / "large")
        shape = f"{arguments.images:,} synthetic images, {len(REFEREES)} referees and all {len(SIGNALS)} signals"
        print_row(f"The same on {shape}, once", f"{seconds:.0f} s, {gigabytes:.2f} GB", "under 120 s and 2 GB")


def compare_bootstraps(authors: Path) -> None:
    table = read_scores([authors]).query("referee == 'segformer'")
    failed, risk = (table["true_dice"] < 0.5).to_numpy(), -table["agreement_dice"].to_numpy()

    def loop(_: int) -> object:
        draws = np.random.default_rng(0).integers(len(failed), size=(RESAMPLES, len(failed)))
        return np.quantile([roc_auc_score(failed[drawn], risk[drawn]) for drawn in draws], [0.025, 0.975])

    def ours(_: int) -> object:
        return Bootstrap().interval(Roc(failed, Ranking.of(risk)))

    slow, fast = median(milliseconds(loop, range(3))), median(milliseconds(ours, range(15)))
    result = f"{fast:.0f} ms against {slow:,.0f} ms: {slow / fast:.0f} times as fast"
    print_row(f"{RESAMPLES:,} resamples of {len(failed):,} images, against `roc_auc_score`", result, "20 times")


def analyze(scores: Path, out: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of the whole command, as Linux counts them."""
    start = perf_counter()
    command = [sys.executable, "-m", "rbqe", "analyze", str(scores), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"rbqe analyze failed on {scores}.")
    return perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def large_table(images: int) -> Iterator[Row]:
    """Four data sets and groups of 50. About a fifth of the predictions fail."""
    random = np.random.default_rng(0)

    def signals(dice: float, needs_referee: bool) -> Row:
        values = np.clip(dice + random.normal(0, 0.2, len(SIGNALS)), 0, 1).tolist()
        return {
            name: value if signal.higher_is_better else 1 - value
            for (name, signal), value in zip(SIGNALS.items(), values, strict=True)
            if signal.needs_referee == needs_referee
        }

    for index in range(images):
        empty = random.random() < 0.08
        dice = 0.0 if empty else random.beta(3, 1)
        frame = {"dataset": f"set{index // 50 % 4}", "image": f"frame_{index}", "group": f"video{index // 50}"}
        frame |= {"image_sha256": random.bytes(32).hex(), "primary": "primary", "primary_empty": empty}
        frame |= {f"true_{name}": dice for name in ("dice", "iou", "precision", "recall")} | signals(dice, False)
        frame |= {"truth_empty": False, "truth_area_share": random.beta(1, 10)}
        for referee in REFEREES:
            own = {"referee": referee, "referee_empty": random.random() < 0.05, "referee_dice": random.beta(3, 1)}
            yield frame | own | signals(dice, True)


if __name__ == "__main__":
    main()
