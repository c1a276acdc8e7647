"""`rbqe score` against only decoding the same files, its memory, and the time that the command takes to start."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2
import psutil

from rbqe.data.pairing import index_files

ROUNDS = 3
MODELS = ("isbi2023", "unet")


def link_pairs(data: Path, folder: Path, count: int) -> Path:
    """Two teams' soft maps of CVC-ColonDB, repeated under new names."""
    for model in MODELS:
        (folder / model).mkdir(parents=True)
        files = cycle(index_files(data / "predictions" / model).values())
        for number, file in enumerate(islice(files, count)):
            (folder / model / f"{number}.png").symlink_to(file.resolve())
    return folder


def decode_only(folder: Path) -> float:
    """`cv2.imread` on all cores, in a running process and so with no start-up to pay for."""
    files = [str(file) for model in MODELS for file in (folder / model).iterdir()]
    cores, start = cv2.getNumberOfCPUs(), perf_counter()
    with ThreadPoolExecutor(cores) as threads:
        shares = [files[first::cores] for first in range(cores)]
        sum(threads.map(lambda share: sum(cv2.imread(file, cv2.IMREAD_UNCHANGED).size for file in share), shares))
    return perf_counter() - start


def command(arguments: Sequence[object]) -> tuple[float, float]:
    """Seconds from launch to exit, and the peak megabytes of all its processes together."""
    start, peak = perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", "rbqe", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        with ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(lambda: (process.wait(), perf_counter()))
            while not wait([ended], timeout=0.25).done:
                with suppress(psutil.Error):
                    peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
        code, end = ended.result()
    if code:
        raise SystemExit(f"rbqe {arguments[0]} failed.")
    return end - start, peak / 1e6


def score(folder: Path) -> tuple[float, float]:
    primary, referee = (folder / model for model in MODELS)
    return command(["score", "--primary", primary, "--referee", referee, "--out", folder / "scores.csv"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path, help="unused")
    parser.add_argument("--pairs", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        counts = (1, arguments.pairs // 10, arguments.pairs)
        one, few, many = (link_pairs(arguments.data, Path(scratch, str(i)), count) for i, count in enumerate(counts))
        help_seconds = median(command(["--help"])[0] for _ in range(5))
        one_seconds = median(score(one)[0] for _ in range(5))
        few_memory = score(few)[1]
        rounds = [(decode_only(many), *score(many)) for _ in range(ROUNDS)]
    decoding, scoring, memory = map(median, zip(*rounds, strict=True))
    print("| what | measured | against | ratio |\n|---|---|---|---|")
    print(
        f"| `rbqe score` on {counts[2]:,} pairs | {scoring:.1f} s | {decoding:.1f} s, only `cv2.imread` "
        f"| {scoring / decoding:.2f}× |"
    )
    print(
        f"| its peak memory, all processes | {memory:.0f} MB | {few_memory:.0f} MB on {counts[1]:,} pairs "
        f"| {memory / few_memory:.2f}× |"
    )
    print(f"| `rbqe score` on one pair | {one_seconds:.2f} s | | |")
    print(f"| `rbqe --help` | {help_seconds:.2f} s | | |")


if __name__ == "__main__":
    main()
