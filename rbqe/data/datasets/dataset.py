"""Labelled data, as frames with their truth, group and split."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Frame, Mask, Masks, Prediction, merge_classes
from rbqe.core.words import counted
from rbqe.data.datasets.known import ETIS, ETIS_GROUPS, known_dataset
from rbqe.data.folders import SplitName
from rbqe.data.io.images import read_frame
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.volumes.files import volume_stem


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

    def read_labelled(self) -> tuple[Frame, Prediction]:
        """As `read`, with the pixels that are to be left out of every count in `Prediction.ignored`."""
        frame = read_frame(self.frame_path)
        return frame, merge_classes(self.truth(frame.shape[:2]))

    def truth(self, shape: tuple[int, ...]) -> Masks:
        """The mask of each class, on the frame's grid."""
        grid = PixelGrid(tuple(shape))
        if self.masks is None:
            return {"": Prediction(np.zeros(shape, dtype=bool))}
        if self.entry is None:
            return self.masks.empty(grid)
        own = self.masks.read(self.entry, grid)
        return {name: self.masks.on_grid(mask, grid, self.entry) for name, mask in own.items()}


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
        return any(volume_stem(sample.frame_path.name) for sample in self.samples[:1])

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
        return notices + self.masks.notices
