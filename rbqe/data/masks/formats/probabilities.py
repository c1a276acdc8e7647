"""A folder of arrays with a probability for each class and pixel: nnU-Net's `.npz`, or a softmax saved as `.npy`."""

import math
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Masks, Prediction
from rbqe.core.words import listed
from rbqe.data.io.images import IMAGE_SUFFIXES, array_shape, decoding, require_within_limit
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import MaskSet, holds_weights
from rbqe.data.masks.nnunet import find_labels
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role, index_names, list_files
from rbqe.data.volumes.files import VOLUME_SUFFIXES

MAX_VALUES = 500_000_000
_KEYS = ("probabilities.npy", "softmax.npy")
_ROUNDING = 0.02
"""Enough for probabilities in half precision."""


class ProbabilityFolder(MaskSet):
    priority = -10

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        self.entries = index_names(path, suffixes=[".npz"]) or index_names(path, suffixes=[".npy"])
        self._labels = find_labels(path, options.names_from)
        self._channels = len(self._first_stack())
        self._classes = self._choose_classes()
        self.classes = list(self._classes)
        meanings = (
            f"{name or 'the object'} is channel {'+'.join(map(str, one))}" for name, one in self._classes.items()
        )
        self.description = f"The files hold a probability for each class, in which {listed(meanings)}."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if not path.is_dir() or not (arrays := sorted(list_files(path, [".npz", ".npy"]))):
            return False
        if holds_weights(path) or next(list_files(path, VOLUME_SUFFIXES), None):
            return False
        stems = {file.rpartition(".")[0] for file in arrays if file.lower().endswith(".npz")}
        if stems:
            return all(file.rpartition(".")[0] in stems for file in list_files(path, IMAGE_SUFFIXES))
        with suppress(InputError):
            stack = _read_stack(path / arrays[0])
            # Three or four channels may also be colours.
            return len(stack) > 1 and (len(stack) not in (3, 4) or _sums_to_one(stack))
        return False

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        path = self.location(name)
        stack = _read_stack(path)
        if len(stack) != self._channels:
            raise InputError(f"{path} has {len(stack)} channels, where the files beside it have {self._channels}.")
        if not -_ROUNDING <= stack.min() <= stack.max() <= 1 + _ROUNDING:
            raise InputError(
                f"{path} holds values from {stack.min():g} to {stack.max():g}, which are no probabilities. "
                "Logits need a softmax first."
            )
        exclusive = len(stack) > 1 and not self._labels.regions
        if exclusive and not _sums_to_one(stack):
            raise InputError(
                f"The {len(stack)} channels of {path} do not add up to 1. Save the softmax, with the background as "
                "channel 0, or keep nnU-Net's dataset.json beside the files if its classes are regions."
            )
        winner, masks = stack.argmax(axis=0), {}
        for class_name, channels in self._classes.items():
            chosen = stack[channels].astype(np.float32)
            probabilities = (chosen.sum(axis=0) if exclusive else chosen.max(axis=0)).clip(0, 1)
            mask = np.isin(winner, channels) if exclusive else probabilities > 0.5
            masks[class_name] = Prediction(mask, probabilities if self.role == "prediction" else None)
        return masks

    def _first_stack(self) -> NDArray[Any]:
        """A damaged file among sound ones is reported when its turn comes."""
        for name in self.entries:
            with suppress(InputError):
                return _read_stack(self.location(name))
        return _read_stack(self.location(next(iter(self.entries))))

    def _choose_classes(self) -> dict[str, list[int]]:
        """The channels of each class."""
        named: Classes = self.options.classes
        if self._channels == 1 or (self._channels == 2 and len(named) < 2 and not self._labels.regions):
            return {next(iter(named)) if len(named) == 1 else "": [self._channels - 1]}
        if self._labels.regions:
            regions = self._labels.region_channels
            found = {name: [regions.index(frozenset(own))] for name, own in named.items() if set(own) in regions}
        else:
            named = named or {str(channel): [channel] for channel in range(1, self._channels)}
            found = {name: [one for one in labels if isinstance(one, int)] for name, labels in named.items()}
        for name in named:
            if not found.get(name) or max(found[name]) >= self._channels:
                raise InputError(
                    f"The files in {self.path} have no channel for the class {name}. They have {self._channels} "
                    "channels, which count from 0. Correct --classes."
                )
        return found


def _read_stack(path: Path) -> NDArray[Any]:
    """Channels × height × width."""
    with decoding(path):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return _stack(file, path)
        with zipfile.ZipFile(path) as archive:
            names = [name for name in _KEYS if name in archive.namelist()] or archive.namelist()
            if len(names) != 1:
                keys = listed(name.removesuffix(".npy") for name in names)
                raise InputError(f"{path} holds the arrays {keys or 'none'}. Save one, under the key probabilities.")
            with archive.open(names[0]) as file:
                return _stack(file, path)


def _stack(file: IO[bytes], path: Path) -> NDArray[Any]:
    shape = array_shape(file) or ()
    sides = [side for side in shape if side != 1]
    if len(sides) not in (2, 3) or 0 in sides:
        raise InputError(f"{path} holds an array of shape {shape}. Save classes × height × width for each image.")
    channels_last = len(sides) == 3 and sides[2] < sides[0]
    height, width = sides[:2] if channels_last else sides[-2:]
    require_within_limit(height, width, path)
    if math.prod(sides) > MAX_VALUES:
        raise InputError(f"{path} is above the limit of {MAX_VALUES:,} values. Save its label map instead.")
    array = np.lib.format.read_array(file).reshape(sides)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} holds {array.dtype}, not numbers. Save the probabilities as floats.")
    return np.moveaxis(array, 2, 0) if channels_last else array.reshape(-1, height, width)


def _sums_to_one(stack: NDArray[Any]) -> bool:
    return bool(np.abs(stack.sum(axis=0, dtype=np.float32) - 1).max() <= _ROUNDING)
