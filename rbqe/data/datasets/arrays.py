"""Labelled data that a user holds in memory: a sequence of (frame, mask) or (frame, mask, group)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame
from rbqe.data.datasets.dataset import Dataset, Sample, spread
from rbqe.data.io.images import SAMPLED_FRAMES, array_frame, array_picture, as_array, bits_used, usual_bits
from rbqe.data.masks.arrays import ArrayMasks
from rbqe.data.masks.options import MaskOptions

FRAME, MASK, GROUP = range(3)
_READING = Lock()
"""A user's `Dataset` may not bear two threads."""


@dataclass(frozen=True, eq=False)
class Column:
    """One part of each item, read when it is asked for. Items with one part are frames."""

    items: Sequence[Any]
    name: str
    part: int | None

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, number: int) -> Any:
        with _READING:
            item = self.items[number]
        if self.part is None:
            return item
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise InputError(f"{self.name}[{number}] must be (frame, mask) or (frame, mask, group).")
        return item[self.part] if self.part < len(item) else ""


@dataclass(frozen=True)
class ArraySample(Sample):
    frames: Any = field(default=None, compare=False, repr=False)
    number: int = 0
    bits: int | None = None

    def read_given(self) -> Any:
        return self.frames[self.number]

    def read_frame(self) -> Frame:
        return array_frame(self.read_given(), self.bits, f"The frame of {self.dataset}[{self.number}]")

    def bits_used(self) -> int | None:
        return self.bits


def array_samples(items: Sequence[Any], name: str, part: int | None = None) -> list[ArraySample]:
    """The frames, without a truth."""
    frames = Column(items, name, part)
    if not len(frames):
        raise InputError(f"{name} is empty.")
    depths = []
    for number in spread(range(len(frames)), SAMPLED_FRAMES):
        depths.append(bits_used(array_picture(first := frames[number], f"The frame of {name}[{number}]")))
        if not np.array_equal(as_array(first), as_array(frames[number]), equal_nan=True):
            raise InputError(f"{name}[{number}] is another frame each time. Give the data without random augmentation.")
    bits = usual_bits(depths)
    return [ArraySample(name, str(n), "", Path(name), frames=frames, number=n, bits=bits) for n in range(len(frames))]


def array_dataset(items: Sequence[Any], name: str, options: MaskOptions) -> Dataset:
    masks, groups = ArrayMasks(Column(items, name, MASK), name, "truth", options), Column(items, name, GROUP)  # type: ignore[arg-type]
    samples: list[Sample] = [
        replace(sample, group=_group(groups, sample.number), masks=masks, entry=sample.image)
        for sample in array_samples(items, name, FRAME)
    ]
    return Dataset(name, Path(name), Path(name), samples, [], False, masks)


def _group(groups: Column, number: int) -> str:
    group = as_array(groups[number])
    if group.size != 1:
        raise InputError(f"The third part of {groups.name}[{number}] must be its group: a patient's name or number.")
    return "" if (name := group.item()) is None or name != name else str(name)
