"""Splitting a data set into training, validation and held-out frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import pixels_sha256
from rbqe.data.datasets.layouts import Sample

SHARES = (0.7, 0.2, 0.1)


@dataclass(frozen=True)
class Split:
    train: list[Sample]
    validation: list[Sample]
    held_out: list[Sample]


@dataclass(frozen=True)
class Digest:
    frame: str
    truth: str


def read_digests(samples: Sequence[Sample]) -> dict[Sample, Digest]:
    """Reads every file, so that a corrupt one stops a run at its start."""
    return {
        sample: Digest(*(pixels_sha256(pixels) for pixels in sample.read()))
        for sample in progress(samples, "Reading frames", len(samples))
    }


def split_samples(digests: Mapping[Sample, Digest], seed: int) -> Split:
    """70 / 20 / 10 at random. A group stays in one part, and so do copies of a frame."""
    units = _units(digests)
    if len(units) < len(SHARES):
        raise InputError(
            f"Training needs at least {len(SHARES)} groups or distinct frames, to validate on other ones than it "
            f"learns from, but the data has {len(units)}."
        )
    # RandomState's stream is frozen, so a seed gives the same split under every NumPy.
    shuffled = [units[index] for index in np.random.RandomState(seed).permutation(len(units))]
    parts: list[list[Sample]] = [[] for _ in SHARES]
    for placed, unit in enumerate(shuffled):
        empty = [index for index, part in enumerate(parts) if not part]
        open_parts = empty if len(empty) == len(shuffled) - placed else range(len(SHARES))
        parts[min(open_parts, key=lambda index: len(parts[index]) - round(SHARES[index] * len(digests)))] += unit
    return Split(*parts)


def _units(digests: Mapping[Sample, Digest]) -> list[list[Sample]]:
    linked = DisjointSet()
    for sample, digest in digests.items():
        linked.add(digest.frame)
        if sample.group:
            linked.add(("group", sample.group))
            linked.merge(digest.frame, ("group", sample.group))
    units = defaultdict(list)
    for sample, digest in digests.items():
        units[linked[digest.frame]].append(sample)
    return list(units.values())
