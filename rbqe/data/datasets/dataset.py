"""Labelled data, as frames with their truth, group and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from rbqe.core.geometry import Geometry, PixelGrid
from rbqe.core.prediction import Frame, Mask, Masks, Prediction, merge_classes
from rbqe.core.words import counted
from rbqe.data.datasets.known import ETIS, ETIS_GROUPS, known_dataset
from rbqe.data.folders import SplitName
from rbqe.data.io.channels import unused_channels
from rbqe.data.io.images import bits_used, read_frame, read_picture
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.scans import read_scan
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.slices import Slices
from rbqe.data.volumes.window import Window

Item = TypeVar("Item")
EMPTY_SLICES_SHARE = 0.3


@dataclass(frozen=True)
class Sample:
    dataset: str
    image: str
    group: str
    frame_path: Path
    split: SplitName = ""
    """The user's own, where the data has one."""
    masks: MaskSet | None = field(default=None, compare=False, repr=False)
    entry: str | None = field(default=None, compare=False, repr=False)
    """The frame's truth among `masks`. None for a frame that is known to hold no object."""

    def read(self) -> tuple[Frame, Mask]:
        """The frame, and its truth on the same grid, with all classes as one."""
        frame, truth = self.read_labelled()
        return frame, truth.mask

    def read_frame(self) -> Frame:
        return read_frame(self.frame_path, self.masks.options.bits if self.masks else None)

    def bits_used(self) -> int | None:
        return bits_used(read_picture(self.frame_path))

    def read_labelled(self) -> tuple[Frame, Prediction]:
        """As `read`, with the pixels that are to be left out of every count in `Prediction.ignored`."""
        frame = self.read_frame()
        return frame, merge_classes(self.truth(frame.shape[:2]))

    def read_classes(self, most: int = 1) -> Iterator[tuple[Frame, Masks]]:
        """The frame with the truth of each class. A scan gives up to `most` of its slices."""
        frame = self.read_frame()
        yield frame, self.truth(frame.shape[:2])

    def truth(self, shape: tuple[int, ...], geometry: Geometry | None = None) -> Masks:
        """The mask of each class, on the frame's grid."""
        grid = PixelGrid(tuple(shape), geometry)
        if self.masks is None:
            return {"": Prediction(np.zeros(shape, dtype=bool))}
        if self.entry is None:
            return self.masks.empty(grid)
        own = self.masks.read(self.entry, grid)
        if geometry:
            return own
        return {name: self.masks.on_grid(mask, grid, self.entry) for name, mask in own.items()}


@dataclass(frozen=True)
class ScanSample(Sample):
    """A volume. A 2D network learns from its slices, each with its neighbours."""

    def read_slices(self) -> tuple[Volume, Slices, Masks]:
        assert self.masks
        volume, options = read_scan(self.frame_path), self.masks.options
        slices = Slices(volume, Window.parse(options.window), options.plane)
        return volume, slices, self.truth(volume.voxels.shape, volume.geometry)

    def read_classes(self, most: int = 1) -> Iterator[tuple[Frame, Masks]]:
        """An organ often fills few of the slices, so those that hold something get most of the places."""
        _, slices, truth = self.read_slices()
        holds = slices.turn.apply(merge_classes(truth).mask).any(axis=(1, 2))
        filled, others = np.flatnonzero(holds).tolist(), np.flatnonzero(~holds).tolist()
        chosen = spread(filled, most - min(len(others), int(EMPTY_SLICES_SHARE * most)))
        chosen = sorted(chosen + spread(others, most - len(chosen)))
        layers: list[dict[str, Prediction]] = [{} for _ in chosen]
        for name, own in truth.items():
            masks, ignored = (None if whole is None else slices.turn.apply(whole) for whole in (own.mask, own.ignored))
            for layer, index in zip(layers, chosen, strict=True):
                layer[name] = Prediction(np.array(masks[index]), ignored=None if ignored is None else ignored[index])  # type: ignore[index]
        yield from zip(map(slices.with_neighbours, chosen), layers, strict=True)


@dataclass(frozen=True)
class Dataset:
    name: str
    frames: Path
    """The folder from which the samples' `image` names start."""
    truths: Path
    """What `open_masks` opens for the truth."""
    samples: list[Sample]
    unpaired: list[Path]
    synthetic: bool
    masks: MaskSet = field(compare=False, repr=False)
    grouping: str = ""
    """One line on where the groups come from, if the user did not give them in a table."""

    @property
    def volumes(self) -> bool:
        return any(isinstance(sample, ScanSample) for sample in self.samples[:1])

    @property
    def has_split(self) -> bool:
        """Whether the user has set frames aside from those for training."""
        splits = {sample.split for sample in self.samples}
        return "train" in splits and bool(splits & {"validation", "test"})

    @property
    def notices(self) -> list[str]:
        """What a reader of any result on it must know."""
        known, notices = known_dataset(self.name), []
        if known and len(self.samples) != known.frames:
            size = "partial" if len(self.samples) < known.frames else "larger than published"
            notices.append(f"{self.name} is {size}: {len(self.samples)} of {known.frames} frames.")
        if known is ETIS:
            notices.append(ETIS_GROUPS)
        if self.unpaired:
            notices.append(
                f"{self.name} has {counted(len(self.unpaired), 'file')} with no partner. Such files are left out, "
                "and `rbqe data check` names them."
            )
        notices += unused_channels((sample.frame_path for sample in self.samples), pictures=not self.volumes)
        return notices + self.masks.notices


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Up to `most` of them, at even steps."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]
