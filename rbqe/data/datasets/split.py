"""Splitting a data set into training, validation and held-out frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from rbqe.core.console import log, progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, pixels_sha256
from rbqe.core.prediction import merge_classes
from rbqe.core.words import counted
from rbqe.data.datasets.copies import perceptual_hash
from rbqe.data.datasets.dataset import Sample, ScanSample

SHARES = (0.7, 0.2, 0.1)
_WITHOUT_HELD_OUT = (0.8, 0.2)


@dataclass(frozen=True)
class Split:
    train: list[Sample]
    validation: list[Sample]
    held_out: list[Sample]


@dataclass(frozen=True)
class Digest:
    frame: str
    truth: str
    perceptual: str = ""
    found: frozenset[str] = frozenset()
    """The classes that its truth holds."""
    slices: tuple[str, ...] = ()
    """Of a volume, the hash of each slice with its neighbours."""


def read_digests(samples: Sequence[Sample], by_class: bool = False) -> dict[Sample, Digest]:
    """Reads every file, so that a corrupt one stops a run at its start. Unless `by_class`, classes count as one."""
    return {sample: read_digest(sample, by_class) for sample in progress(samples, "Reading frames", len(samples))}


def read_digest(sample: Sample, by_class: bool = False) -> Digest:
    pictures: tuple[str, ...] = ()
    if isinstance(sample, ScanSample):
        volume, slices, truth = sample.read_slices()
        pixels, frame = volume.voxels, slices[len(slices) // 2]
        pictures = tuple(pixels_sha256(slices.with_neighbours(index)) for index in range(len(slices)))
    else:
        frame, truth = next(sample.read_classes())
        pixels = frame
    labels, found = {}, set()
    for name, own in (truth if by_class else {"": merge_classes(truth)}).items():
        ignores = own.ignored is not None and own.ignored.any()
        labels[name] = pixels_sha256(np.stack([own.mask, own.ignored]) if ignores else own.mask)  # type: ignore[list-item]
        found |= set() if own.empty else {name}
    # A volume's slices depend on the window and the plane too.
    truth_hash = json_sha256(labels, pictures) if by_class or pictures else labels[""]
    return Digest(pixels_sha256(pixels), truth_hash, perceptual_hash(frame), frozenset(found), pictures)


def split_samples(digests: Mapping[Sample, Digest], seed: int) -> Split:
    """The user's own split where the data has one, and otherwise 70 / 20 / 10 at random.

    In a random split a group stays in one part, and so do copies of a frame. The user's test split is held out. Where
    they have no validation split, it is drawn from their training split.
    """
    own = {name: [sample for sample in digests if sample.split == name] for name in ("validation", "test")}
    training = {sample: digest for sample, digest in digests.items() if sample.split not in own}
    if not (any(sample.split == "train" for sample in training) and any(own.values())):
        return Split(*_at_random(digests, SHARES, seed))
    _warn_of_leaks(digests)
    if own["validation"]:
        return Split(list(training), own["validation"], own["test"])
    train, validation = _at_random(training, _WITHOUT_HELD_OUT, seed)
    return Split(train, validation, own["test"])


def _warn_of_leaks(digests: Mapping[Sample, Digest]) -> None:
    leaking = [unit for unit in _units(digests) if len({sample.split for sample in unit}) > 1]
    if leaking:
        log.warning(
            "Your split is kept, but it has the same patient, video or frame in several parts in %s, such as that of "
            "%s. Results on its validation and test parts will look better than they are.",
            counted(len(leaking), "case"),
            leaking[0][0].image,
        )


def _at_random(digests: Mapping[Sample, Digest], shares: Sequence[float], seed: int) -> list[list[Sample]]:
    units = _units(digests)
    if len(units) < len(shares):
        raise InputError(
            f"Training needs at least {len(shares)} groups or distinct frames, to validate on other ones than it "
            f"learns from, but the data has {len(units)}."
        )
    # RandomState's stream is frozen, so a seed gives the same split under every NumPy.
    shuffled = [units[index] for index in np.random.RandomState(seed).permutation(len(units))]
    parts: list[list[Sample]] = [[] for _ in shares]
    for placed, unit in enumerate(shuffled):
        empty = [index for index, part in enumerate(parts) if not part]
        open_parts = empty if len(empty) == len(shuffled) - placed else range(len(shares))
        parts[min(open_parts, key=lambda index: len(parts[index]) - round(shares[index] * len(digests)))] += unit
    return parts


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
