"""The time of one verdict, of a calibration, and of the review page's requests with 10,000 frames."""

import argparse
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from rbqe import Gate
from rbqe.data.masks.binary import read_mask
from rbqe.gate.calibration.selection import select
from rbqe.gate.decisions import Decision, Reviews, fingerprints, reviews_path
from rbqe.gate.record import Promise
from rbqe.review.session import ReviewSession
from rbqe.scores.write import write_scores
from rbqe.workflows.calibrate import calibrate

FRAMES = 10_000


def timed(title: str, work: Callable[[], object], rounds: int) -> None:
    seconds = []
    for _ in range(rounds):
        start = perf_counter()
        work()
        seconds.append(perf_counter() - start)
    print(f"| {title} | {1000 * median(seconds):.2f} |")


def reviewed_table(path: Path) -> Path:
    """Synthetic scores, every frame of them already marked."""
    shared = {"referee": "r", "primary_empty": False, "referee_empty": False}
    scores = enumerate(np.random.default_rng(0).random(FRAMES))
    write_scores(
        path, [shared | {"image": n, "group": n // 20, "agreement_dice": x, "true_dice": x} for n, x in scores]
    )
    selection, reviews = select(path), Reviews()
    marked = enumerate(fingerprints(selection.rows))
    reviews.of(selection).decisions = [
        Decision(dataset="", image=str(n), mark="right", fingerprint=f) for n, f in marked
    ]
    reviews.save(reviews_path(path))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path)
    predictions = parser.parse_args().data / "predictions"
    primary, referee = (read_mask(predictions / model / "1.png") for model in ("isbi2023", "unet"))
    promise = Promise(kind="max_risk", level=0.1, confidence=0.9, bound="certified")
    print("| step | median ms |", "|---|---|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        scores, out = reviewed_table(Path(folder, "scores.csv")), Path(folder, "gate.json")
        timed(f"calibrate on {FRAMES:,} synthetic rows", lambda: calibrate(select(scores), ["r"], promise, out), 3)
        gate, session, positions = Gate.load(out), ReviewSession(select(scores)), count()
        timed("`Gate.judge`, 574×500", lambda: gate.judge(primary, referee), 200)
        timed(f"review: open {FRAMES:,} marked frames", lambda: ReviewSession(select(scores)).state(), 3)
        timed("review: save one more mark", lambda: session.mark(next(positions), "wrong"), 20)


if __name__ == "__main__":
    main()
