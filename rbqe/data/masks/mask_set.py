"""Stored masks in any format. A new format is one subclass of `MaskSet`, in a file of its own in `formats/`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import ClassVar

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Masks, Prediction
from rbqe.data.folders import Part, SplitName, find_parts, without_layout
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.nnunet import find_labels
from rbqe.data.masks.options import MaskOptions
from rbqe.data.numbering import by_frame_number, counted_from_zero, refuse_a_shift
from rbqe.data.pairing import Names, Role, bare_name, list_files

_WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".onnx", ".ckpt")


class MaskSet:
    """The masks of one model, or the ground truth. Opening it lists them, and settles how all of them are read.

    It must pickle, since `rbqe score` sends it to its worker processes.
    """

    priority: ClassVar[int] = 0
    """Where several formats recognise a path, the highest wins."""
    absent_is_empty = False
    """An image that has no entry has an empty mask, as in a folder of a detector's results."""
    in_memory = False
    """Its `path` is then only a name."""

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        self.path, self.role, self.options = path, role, options
        self.entries: Mapping[str, str] = {}
        """Each mask's name, and the file or record that holds it."""
        self.description = ""
        """One line that tells the user how the values are read."""
        self.notices: list[str] = []
        """What any reader of the results must know."""
        self.classes = list(options.classes) or [""]
        """The keys of what `read` returns. A lone class that the user did not ask for by name has the empty name."""
        self.class_names = list(options.classes)
        """What the user or the files call the classes, a lone one too."""
        self.frames_folder: Path | None = None
        self.frames: Mapping[str, Path] = {}
        self.splits: Mapping[str, SplitName] = {}
        """These three are for annotations that say where each entry's frame lies, and in which split."""
        self.doubtful_frames: list[Path] = []
        """Frames without an annotation that are left out, since some annotation found no frame and may be theirs."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether `path` holds masks in this format. It must say no to a model."""
        raise NotImplementedError

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        """An entry's masks by class, on their own grid. A format that has none, such as polygons, draws on `grid`."""
        raise NotImplementedError

    def on_grid(self, prediction: Prediction, grid: PixelGrid, name: str) -> Prediction:
        """Bring one of an entry's masks to another grid."""
        return to_grid(prediction, grid.shape, self.location(name), stretch=self.options.stretch)

    def empty(self, grid: PixelGrid) -> Masks:
        """The masks of an image that has no object."""
        return dict.fromkeys(self.classes, Prediction(np.zeros(grid.shape, dtype=bool), geometry=grid.geometry))

    def location(self, name: str) -> Path:
        """The file that holds an entry."""
        return self.path / self.entries[name] if self.path.is_dir() else self.path

    def fingerprint(self, name: str) -> str:
        """A hash of all that an entry's masks depend on, but for the options."""
        return file_sha256(self.location(name))

    def images(self) -> list[str]:
        """The images that have masks here, without the files of other roles that lie beside them."""
        return self._names.own()

    def match(self, images: Iterable[str]) -> dict[str, str]:
        """The entry of each image that has one."""
        images, renumbered = list(images), self.options.numbered_from_one
        if len(images) > 1 and not renumbered:
            refuse_a_shift(self.entries, images, self.path)
        found = self._names.match(images) or by_frame_number(
            self._renumbered or self.entries, images, self.path, renumbered
        )
        return {image: self._renumbered.get(name, name) for image, name in found.items()}

    def read_as_empty(self, images: Iterable[str], partners: Mapping[str, str]) -> set[str]:
        """The images that have no entry because nothing is in them. `partners` is as from `match`.

        An entry that found no image may be such an image's. Of a truth, any may be, and of a model, one of its name.
        """
        if not self.absent_is_empty:
            return set()
        strays = set(map(bare_name, self.entries.keys() - set(partners.values())))
        absent = (image for image in images if image not in partners)
        return {image for image in absent if not (strays if self.role == "truth" else bare_name(image) in strays)}

    def complete_from(self, other: "MaskSet") -> None:
        """With no frames at hand, learn from `other` the images and their sizes, if these files do not say."""

    def own_entries(self) -> list[str]:
        """The entries of `images`, which bear other names only where the files count from 1."""
        return [self._renumbered.get(name, name) for name in self.images()]

    def _forget_names(self) -> None:
        """After a change to `entries`."""
        vars(self).pop("_renumbered", None)
        vars(self).pop("_names", None)

    @cached_property
    def _renumbered(self) -> dict[str, str]:
        return counted_from_zero(self.entries) if self.options.numbered_from_one else {}

    @cached_property
    def _names(self) -> Names:
        return Names(self._renumbered or self.entries, self.path, self.role)


class SplitMasks(MaskSet):
    """The masks of a data set that keeps each split in a folder or a file of its own."""

    def __init__(self, path: Path, role: Role, options: MaskOptions, parts: Sequence[Part]) -> None:
        super().__init__(path, role, options)
        self.members = [(part, _open_part(part.masks, role, options)) for part in parts]
        self._owners: dict[str, tuple[MaskSet, str]] = {}
        for part, masks in self.members:
            for entry in masks.entries:
                name = f"{part.split}/{without_layout(entry)[1]}" if part.split else entry
                if name in self._owners:
                    raise InputError(
                        f"Both {self._owners[name][0].path} and {masks.path} hold {entry}. Give only one of the two."
                    )
                self._owners[name] = masks, entry
        self.entries = {name: masks.entries[entry] for name, (masks, entry) in self._owners.items()}
        sets = [masks for _, masks in self.members]
        self.description = " ".join(dict.fromkeys(masks.description for masks in sets))
        self.notices = list(dict.fromkeys(notice for masks in sets for notice in masks.notices))
        self.class_names = list(dict.fromkeys(name for masks in sets for name in masks.class_names))
        # A split may lack a class, and so have only one, which has no name there.
        keys = [key for masks in sets for key in (masks.classes if any(masks.classes) else masks.class_names)]
        self.classes = list(dict.fromkeys(keys)) if len(set(keys)) > 1 else sets[0].classes

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        masks, entry = self._owners[name]
        own = masks.read(entry, grid)
        if list(own) == self.classes:
            return own
        named = own if any(own) else dict.fromkeys(masks.class_names, own[""])
        return {**self.empty(next(iter(own.values())).grid), **named}

    def on_grid(self, prediction: Prediction, grid: PixelGrid, name: str) -> Prediction:
        masks, entry = self._owners[name]
        return masks.on_grid(prediction, grid, entry)

    def location(self, name: str) -> Path:
        masks, entry = self._owners[name]
        return masks.location(entry)

    def fingerprint(self, name: str) -> str:
        masks, entry = self._owners[name]
        return masks.fingerprint(entry)

    def entries_of(self, member: MaskSet) -> dict[str, str]:
        """The name here of each of a member's entries."""
        return {entry: name for name, (masks, entry) in self._owners.items() if masks is member}


def open_masks(path: Path, role: Role, options: MaskOptions, names_from: Path | None = None) -> MaskSet:
    """The masks at `path`, which may also be a whole data set with its frames.

    `names_from` is the truth. It names the images and classes of a model's output that has only numbers for them.
    """
    options = options.model_copy(update={"names_from": names_from}) if names_from else options
    parts = find_parts(path)
    if len(parts) > 1:
        return SplitMasks(path, role, options, parts)
    return _open_part(parts[0].masks if parts else path, role, options)


def holds_masks(path: Path) -> bool:
    return (bool(find_parts(path)) and not holds_weights(path)) or any(kind.recognises(path) for kind in _formats())


def holds_weights(folder: Path) -> bool:
    """A model's folder may hold plots and settings too, so it is the weights that tell it from a folder of masks."""
    return next(list_files(folder, _WEIGHT_SUFFIXES), None) is not None


def _open_part(path: Path, role: Role, options: MaskOptions) -> MaskSet:
    """What no format recognises goes to the plainest one, which says what is wrong with it."""
    *special, plainest = _formats()
    labels = find_labels(path, options.names_from)
    masks = next((kind for kind in special if kind.recognises(path)), plainest)(path, role, labels.applied_to(options))
    masks.class_names = masks.class_names or list(labels.classes)
    return masks


@cache
def _formats() -> list[type[MaskSet]]:
    package = import_module("rbqe.data.masks.formats")
    modules = [import_module(f"{package.__name__}.{module.name}") for module in iter_modules(package.__path__)]
    defined = (
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, MaskSet) and value.__module__ == module.__name__
    )
    return sorted(defined, key=lambda kind: -kind.priority)
