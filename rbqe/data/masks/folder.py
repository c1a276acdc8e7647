"""A user's folder of masks, and the options that settle what its files leave open."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.masks.binary import LabelMapError, read_mask
from rbqe.data.masks.label_maps import Classes, read_classes
from rbqe.data.pairing import Names, Role, index_names

_SAMPLED_FILES = 12
_FEWEST_SOFT_MAPS = 3


class MaskOptions(BaseModel):
    model_config = ConfigDict(frozen=True)

    classes: Classes = {}
    """The labels of each class of a label map. All other labels are background."""
    soft: bool = False
    """Several grey values are probabilities, never labels."""
    stretch: bool = False
    """A mask of another aspect ratio covers the whole frame."""
    prefer: str | None = None
    """The extension that wins where two files share a stem."""


@dataclass(frozen=True)
class MaskReader:
    """Reads the files of one folder. It is small, so that it can be sent to a worker process."""

    reading: MaskOptions
    soft_maps: bool = False
    """The folder holds probability maps, so a file of only 0 and 1 among them is a faint map and not a mask."""

    def layers(self, path: Path) -> dict[str, Prediction]:
        """The mask of each class or, without classes, the one mask under the empty name."""
        if self.reading.classes:
            return read_classes(path, self.reading.classes)
        try:
            return {"": read_mask(path, soft=self.soft_maps)}
        except LabelMapError:
            if not self.reading.soft:
                raise
            return {"": read_mask(path, soft=True)}


def merge_layers(layers: Mapping[str, Prediction]) -> Prediction:
    """All classes as one."""
    first, *others = layers.values()
    return Prediction(np.logical_or.reduce([layer.mask for layer in layers.values()])) if others else first


class MaskFolder:
    """The masks of one model, or the ground truth."""

    def __init__(self, folder: Path, role: Role, reading: MaskOptions) -> None:
        self.folder, self.role = folder, role
        self.files = index_names(folder, reading.prefer)
        if not self.files:
            raise InputError(f"{folder} holds no mask. The formats are {', '.join(sorted(IMAGE_SUFFIXES))}.")
        self.reader = MaskReader(reading, role == "prediction" and not reading.classes and self._holds_soft_maps())

    def names(self) -> Names:
        return Names(self.files, self.folder, self.role)

    def path(self, name: str) -> Path:
        return self.folder / self.files[name]

    def _holds_soft_maps(self) -> bool:
        names = self.names().own()
        sample, soft = names[:: max(1, len(names) // _SAMPLED_FILES)][:_SAMPLED_FILES], 0
        if len(sample) > _FEWEST_SOFT_MAPS:
            for name in sample:
                with suppress(InputError):
                    soft += read_mask(self.path(name)).probabilities is not None
        return soft >= max(_FEWEST_SOFT_MAPS, 0.75 * len(sample))
