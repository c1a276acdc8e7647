"""Two synthetic 512×512×300 label volumes: the descriptors against MONAI's, and the memory of `rbqe score`.

Times are CPU times on one thread. MONAI runs once for each scene, since it takes seconds.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from benchmarks import timing
from rbqe import agreement
from rbqe.core.geometry import Geometry
from rbqe.data.volumes.files import Volume, write_volume

SPACING = (2.5, 0.8, 0.8)
ORGANS = 13
ROUNDS = 5
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
)
"""A child inherits its parent's peak, so a small process stands between this one and the command."""


def abdomen(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Wavy ellipsoids. Label 1 is as large as a liver. Each seed moves and warps them, as another model would."""
    layout, noise = np.random.default_rng(0), np.random.default_rng(seed + 1)
    labels = np.zeros(shape, dtype=np.uint8)
    for label in range(ORGANS, 0, -1):
        radii = np.multiply(shape, (0.11, 0.18, 0.22) if label == 1 else layout.uniform(0.03, 0.1, 3))
        centre = np.multiply(shape, layout.uniform(0.26, 0.74, 3)) + noise.normal(0, 2, 3) / SPACING
        box = tuple(slice(int(mid - 1.1 * r), int(mid + 1.1 * r) + 1) for mid, r in zip(centre, radii, strict=True))
        axes = [(index - mid) / radius for index, mid, radius in zip(np.ogrid[box], centre, radii, strict=True)]
        labels[box][sum(axis**2 + 0.05 * np.sin(9 * axis + noise.uniform(0, 7)) for axis in axes) < 1] = label
    return labels


def cpu_seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def compare(scene: str, first: np.ndarray, second: np.ndarray) -> None:
    import torch
    from monai.metrics import compute_dice, compute_surface_dice

    torch.set_num_threads(1)
    pair = [torch.from_numpy(mask)[None, None] for mask in (first, second)]
    start = process_time()
    dice, surface = compute_dice(*pair), compute_surface_dice(*pair, [3], include_background=True, spacing=SPACING)
    monai = process_time() - start
    ours = median(cpu_seconds(lambda: agreement(first, second, spacing=SPACING)) for _ in range(ROUNDS))
    found = agreement(first, second, spacing=SPACING)
    values = f"{dice.item():.4f}, {surface.item():.4f}", f"{found.agreement_dice:.4f}, {found.boundary_agreement:.4f}"
    timing.print_row(scene, f"{monai:.2f}", f"{ours:.3f}", f"{monai / ours:.0f}×", *values)


def score(scene: str, volumes: list[np.ndarray], *, probabilities: bool = False) -> None:
    with TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "rbqe", "score", "--out", str(Path(scratch, "scores.csv"))]
        for role, voxels in zip(("primary", "referee", "truth"), volumes, strict=False):
            write_volume(Path(scratch, role, "case.nii.gz"), Volume(voxels, Geometry(SPACING)))
            if probabilities and role != "truth":
                chances = np.stack([voxels == 0, voxels == 1]) * np.float32(0.8) + np.float32(0.1)
                np.savez(Path(scratch, role, "case.npz"), probabilities=chances)
            command += [f"--{role}", str(Path(scratch, role))]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run([sys.executable, "-c", _PEAK, *command], capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SystemExit(done.stderr)
    peak, seconds = map(float, done.stdout.split())
    timing.print_row(scene, f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f}", f"{seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=(300, 512, 512), help="slices, rows and columns")
    parser.add_argument("--only", choices=("speed", "memory"))
    arguments = parser.parse_args()
    volumes = [abdomen(arguments.shape, seed) for seed in range(3)]
    if arguments.only != "memory":
        timing.print_header("mask", "MONAI, s", "rbqe, s", "faster", "MONAI's Dice, surface Dice", "ours, boundary F1")
        compare("one large organ", volumes[0] == 1, volumes[1] == 1)
        compare(f"{ORGANS} organs as one", volumes[0] > 0, volumes[1] > 0)
        print()
    if arguments.only != "speed":
        timing.print_header("rbqe score on", "peak memory, GB", "CPU, s")
        livers = [(labels == 1).astype(np.uint8) for labels in volumes]
        score("a pair with one class", livers[:2])
        score("a pair saved as float64", [liver.astype(np.float64) for liver in livers[:2]])
        score(f"a pair and its truth, with {ORGANS} classes", volumes)
        score("a pair with probabilities, and its truth", livers, probabilities=True)


if __name__ == "__main__":
    main()
