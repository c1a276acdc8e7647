"""What the benchmarks of the models share: their options, their frames, and medians taken side by side."""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import psutil

from rbqe.core.prediction import Frame, Mask
from rbqe.data.datasets import dataset
from rbqe.data.datasets.layouts import Sample, find_dataset
from rbqe.signals.overlap import overlap

YOLO, SEGFORMER = "yolov8n-seg-kvasir.pt", "segformer-b0-kvasir"
BUSY_PERCENT = 25
EXTERNAL = ("CVC-ClinicDB", "CVC-ColonDB", "CVC-300", "ETIS-LaribPolypDB")


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--models", type=Path, help=f"holds {YOLO} and {SEGFORMER}; default: models, beside --data")
    return parser


def models_folder(arguments: argparse.Namespace) -> Path:
    return arguments.models or arguments.data.resolve().parent / "models"


def samples_of(data: Path, name: str, count: int | None = None) -> list[Sample]:
    """Spread evenly over the data set."""
    found = find_dataset(data, name)
    if found is None:
        raise SystemExit(f"{data} lacks {name}.")
    return spread(found.samples, count)


def truth_file(sample: Sample) -> Path:
    assert sample.masks and sample.entry
    return sample.masks.location(sample.entry)


def copy_sample(sample: Sample, dataset: Path) -> None:
    for folder, file in (("images", sample.frame_path), ("masks", truth_file(sample))):
        (dataset / folder).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, dataset / folder / file.name)


def spread(items: Sequence[Any], count: int | None) -> list[Any]:
    return dataset.spread(items, count or len(items))


def frames_of(data: Path, name: str, count: int) -> list[Frame]:
    return [sample.read()[0].copy() for sample in samples_of(data, name, count)]


def at_size(model: Path, size: int | None, folder: Path) -> Path:
    """A YAML that runs a model at another size than its own."""
    if size is None:
        return model
    path = folder / f"{model.stem}-{size}.yaml"
    path.write_text(json.dumps({"model": str(model.resolve()), "size": size}), encoding="utf-8")
    return path


def milliseconds(work: Callable[[Any], object], items: Iterable[Any]) -> list[float]:
    taken = []
    for item in items:
        start = perf_counter()
        work(item)
        taken.append(1000 * (perf_counter() - start))
    return taken


def side_by_side(works: Mapping[str, Callable[[Any], object]], items: Sequence[Any], rounds: int) -> dict[str, float]:
    """Median milliseconds an item. The works take turns, so that a change in the machine's load meets them all."""
    taken: dict[str, list[float]] = {name: [] for name in works}
    for work in works.values():
        milliseconds(work, items[:2])
    for _ in range(rounds):
        for name, work in works.items():
            taken[name] += milliseconds(work, items)
    return {name: median(times) for name, times in taken.items()}


def require_idle_machine() -> None:
    """PyTorch's threads wait for each other by spinning: beside other work it is many times slower, and flatters us."""
    if (busy := psutil.cpu_percent(interval=1)) > BUSY_PERCENT and not os.environ.get("OMP_NUM_THREADS"):
        raise SystemExit(f"The CPU is {busy:.0f}% busy. Wait until it is idle, or compare with OMP_NUM_THREADS=1.")


def mean_dice(first: Iterable[Mask], second: Iterable[Mask]) -> float:
    return float(np.mean([overlap(one, other).dice for one, other in zip(first, second, strict=True)]))


def print_header(*columns: str) -> None:
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
