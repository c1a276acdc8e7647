"""How long `rbqe fit --effort quick` takes to make a referee, from an empty cache.

python -m benchmarks.fit.speed --data DIR [--frames 1000] [--keep BUNDLE]
"""

import os
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.fit.commands import rbqe
from benchmarks.timing import copy_sample, options, require_idle_machine, samples_of
from rbqe.core.machine import hardware


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the referee in")
    arguments = parser.parse_args()
    require_idle_machine()
    with tempfile.TemporaryDirectory() as scratch:
        work, samples = Path(scratch), samples_of(arguments.data, "Kvasir-SEG", arguments.frames)
        for sample in samples:
            copy_sample(sample, work / "data")
        os.environ["RBQE_CACHE_DIR"] = str(work / "cache")
        start = perf_counter()
        rbqe("fit", "--train", work / "data", "--out", arguments.keep or work / "bundle")
        seconds, used = perf_counter() - start, os.times()
    cpu = used.children_user + used.children_system
    print(f"{len(samples):,} frames took {seconds:.0f} s, and {cpu:.0f} s of CPU time, on {hardware()}.")


if __name__ == "__main__":
    main()
