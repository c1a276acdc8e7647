"""The bootstrap against a loop over scikit-learn, the intervals' coverage, comparing primaries, and `rbqe analyze`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.timing import milliseconds, options, print_header, print_row
from rbqe.scores.read import read_scores
from rbqe.scores.rows import Row
from rbqe.scores.write import write_scores
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.stats.bootstrap import RESAMPLES, Bootstrap
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc
from rbqe.study.runs import runs_of
from rbqe.study.tables.primaries import PrimaryPair, primaries
from tests.stats.clustered import FRAMES, GROUPS, coverage

STRONG_PRIMARIES = Path(__file__).parents[1] / "outputs" / "reference" / "strong-primaries.csv"
REFEREES = 3
IMAGES_OF_MANY_REFEREES = 1000


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="in the long synthetic table")
    parser.add_argument("--referees", type=int, default=500, help="in the wide synthetic table")
    parser.add_argument("--studies", type=int, default=1500, help="simulations of the intervals' coverage")
    arguments = parser.parse_args()
    authors = arguments.data / "authors-scores.csv"
    print_header("Measure", "Result")
    compare_bootstraps(authors)
    over_images, over_groups = coverage(arguments.studies)
    simulated = f"in {arguments.studies:,} simulations of {GROUPS} groups of {FRAMES}"
    held = f"{over_groups:.1%} over groups, {over_images:.1%} over images"
    print_row(f"95% intervals that hold the true AUC, {simulated}", held)
    compare_estimates(STRONG_PRIMARIES)
    with TemporaryDirectory() as name:
        folder = Path(name)
        seconds = median(analyze(authors, folder / "authors")[0] for _ in range(3))
        print_row("`rbqe analyze` on the authors' 1,248 images, with its report", f"{seconds:.1f} s")
        shapes = (
            (arguments.images, REFEREES, list(SIGNALS)),
            (IMAGES_OF_MANY_REFEREES, arguments.referees, [DEFAULT_SIGNAL]),
        )
        for images, referees, signals in shapes:
            write_scores(folder / "scores.csv", synthetic_table(images, referees, signals))
            seconds, gigabytes = analyze(folder / "scores.csv", folder / "study")
            shape = f"{images:,} synthetic images, {referees} referees and {len(signals)} of the signals"
            print_row(f"The same on {shape}, once", f"{seconds:.0f} s, {gigabytes:.2f} GB")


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
    print_row(f"{RESAMPLES:,} resamples of {len(failed):,} images, against `roc_auc_score`", result)


def compare_estimates(scores: Path) -> None:
    """For each pair of primaries, the true difference in mean Dice and its estimate from agreement alone."""
    table = read_scores([scores])
    known, hidden = (combinations(runs_of(own), 2) for own in (table, table.drop(columns=["true_dice", "truth_empty"])))
    for runs in zip(known, hidden, strict=True):
        true, estimate = (primaries([PrimaryPair.of(*pair)], 0.5)[0] for pair in runs)
        results = (f"{row['difference']:+.3f} (p = {row['p_value']:.3f})" for row in (true, estimate))
        print_row(f"{true['primary']} minus {true['against']}: mean Dice, and its estimate", " and ".join(results))


def analyze(scores: Path, out: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of the whole command, as Linux counts them."""
    start = perf_counter()
    command = [sys.executable, "-m", "rbqe", "analyze", str(scores), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"rbqe analyze failed on {scores}.")
    return perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def synthetic_table(images: int, referees: int, names: list[str]) -> Iterator[Row]:
    """Four data sets and groups of 50. About a fifth of the predictions fail."""
    random = np.random.default_rng(0)

    def signals(dice: float, needs_referee: bool) -> Row:
        values = np.clip(dice + random.normal(0, 0.2, len(names)), 0, 1).tolist()
        return {
            name: value if SIGNALS[name].higher_is_better else 1 - value
            for name, value in zip(names, values, strict=True)
            if SIGNALS[name].needs_referee == needs_referee
        }

    for index in range(images):
        empty = random.random() < 0.08
        dice = 0.0 if empty else random.beta(3, 1)
        frame = {"dataset": f"set{index // 50 % 4}", "image": f"frame_{index}", "group": f"video{index // 50}"}
        frame |= {"image_sha256": random.bytes(32).hex(), "primary": "primary", "primary_empty": empty}
        frame |= {f"true_{name}": dice for name in ("dice", "iou", "precision", "recall")} | signals(dice, False)
        frame |= {"truth_empty": False, "truth_area_share": random.beta(1, 10)}
        for referee in (f"referee_{number}" for number in range(referees)):
            own = {"referee": referee, "referee_empty": random.random() < 0.05, "referee_dice": random.beta(3, 1)}
            yield frame | own | signals(dice, True)


if __name__ == "__main__":
    main()
