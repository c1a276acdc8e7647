"""Masks that are drawn from annotations, each of which belongs to a category with a name."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import json_sha256
from rbqe.core.prediction import Mask, Masks, Prediction
from rbqe.core.words import counted, listed
from rbqe.data.folders import without_layout
from rbqe.data.masks.label_maps import Label
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.pairing import natural_order

BACKGROUND_NAMES = ("background", "_background_", "__background__")
IGNORE_NAME = "__ignore__"


@dataclass(frozen=True)
class DrawnAreas:
    """One image's annotations, by category."""

    shape: tuple[int, ...]
    areas: Mapping[Label, Mask]
    scores: Mapping[Label, float] = field(default_factory=dict)
    """Of a model's detections, the highest confidence."""


class AnnotationSet(MaskSet):
    """A format lists its entries, calls `set_categories`, and implements `draw` and `drawn_from`."""

    scored = False
    """The annotations are a model's detections, each with a confidence."""
    _sizes_from: tuple[MaskSet, Mapping[str, str]] | None = None
    _absent: Collection[str] = ()

    def draw(self, name: str, grid: PixelGrid | None) -> DrawnAreas:
        raise NotImplementedError

    def drawn_from(self, name: str) -> object:
        """What an entry's drawing depends on, in a form that JSON can hold."""
        raise NotImplementedError

    def fingerprint(self, name: str) -> str:
        return json_sha256(None if name in self._absent else self.drawn_from(name), list(self.categories.items()))

    def leave_out_doubtful(self, strays: Sequence[object], unannotated: Mapping[str, Path]) -> bool:
        """Whether the frames without an annotation must be left out, as they must if any annotation has no frame."""
        if strays and unannotated:
            self.doubtful_frames = list(unannotated.values())
            self.notices.append(
                f"In {self.path}, {counted(len(strays), 'annotation file')} such as {strays[0]} found no frame. So "
                f"the {counted(len(unannotated), 'frame')} without an annotation are left out, and not read as empty. "
                "Rename or remove those files."
            )
        return bool(self.doubtful_frames)

    def set_categories(self, categories: Mapping[Label, str], kind: str) -> None:
        """Choose the classes. `categories` gives the name of each label, and `kind` is what the files are."""
        self.categories = categories = _tidied(categories)
        self._ignored = self._labels([*self.options.ignore, IGNORE_NAME])
        if self.options.classes:
            self._classes = {name: self._chosen(name, labels) for name, labels in self.options.classes.items()}
            self._note_absent_classes()
        else:
            skipped = self._ignored | self._labels(BACKGROUND_NAMES)
            names = dict.fromkeys(name for label, name in categories.items() if label not in skipped)
            self._classes = {name: {one for one in categories if categories[one] == name} for name in names}
        self.class_names = list(self._classes)
        meanings = [self._meaning(name, labels) for name, labels in self._classes.items()]
        classes = f"The {'class is' if len(meanings) == 1 else 'classes are'} {listed(meanings)}."
        self.description = f"The masks are drawn from {kind}. {classes if meanings else 'They hold no object.'}"
        if self._ignored:
            self.description += f" Areas of {listed(self._names_of(self._ignored))} are left out of every count."
        if not self.options.classes and len(self._classes) < 2:
            self._classes = {"": set().union(*self._classes.values())}
        self.classes = list(self._classes)

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        if grid is None and self._sizes_from and name in self._sizes_from[1]:
            other, entries = self._sizes_from
            grid = next(iter(other.read(entries[name]).values())).grid
        drawing = DrawnAreas(grid.shape, {}) if grid and name in self._absent else self.draw(name, grid)
        nothing = np.zeros(drawing.shape, dtype=bool)

        def union(labels: set[Label]) -> Mask:
            areas = [drawing.areas[label] for label in labels if label in drawing.areas]
            return np.logical_or.reduce(areas) if areas else nothing

        masks = {}
        for class_name, labels in self._classes.items():
            score = max((drawing.scores[label] for label in labels if label in drawing.scores), default=None)
            masks[class_name] = Prediction(union(labels), confidence=0.0 if score is None and self.scored else score)
        ignored = union(self._ignored)
        return {key: mask.without(ignored) for key, mask in masks.items()} if self._ignored else masks

    def complete_from(self, other: MaskSet) -> None:
        """A detector writes nothing for an image in which it finds nothing, and those may be its worst failures."""
        if not self.absent_is_empty:
            return
        theirs = other.images()
        entries, ours = other.match(theirs), self.match(theirs)
        split_of = {image: other.splits.get(entries[image]) or without_layout(image)[0] for image in entries}
        covered = {split_of[image] for image in ours if image in split_of} or {""}
        empty = self.read_as_empty(entries, ours)
        absent = [image for image in entries if image in empty and split_of[image] in covered]
        self._sizes_from = other, {ours.get(image, image): entry for image, entry in entries.items()}
        self._absent = set(absent)
        every = {**self.entries, **{image: image for image in absent}}
        self.entries = {name: every[name] for name in sorted(every, key=natural_order)}
        self._forget_names()
        if absent:
            self.notices.append(
                f"{self.path} has nothing for {counted(len(absent), 'image')} of {other.path}, such as {absent[0]}. "
                "That is read as a model that found nothing there."
            )

    def _labels(self, wanted: Iterable[Label]) -> set[Label]:
        """The categories that have one of those numbers or names."""
        words = {str(label).casefold() for label in wanted}
        return {label for label, name in self.categories.items() if {str(label), name.casefold()} & words}

    def _chosen(self, name: str, labels: list[Label]) -> set[Label]:
        """A category of the class's own name wins over numbers that were meant for another source's files."""
        by_label, by_name = self._labels(labels), self._labels([name])
        numbers_only = not any(isinstance(label, str) and self._labels([label]) for label in labels)
        return by_name if by_name and numbers_only and not by_name & by_label else by_label

    def _note_absent_classes(self) -> None:
        absent = [name for name, labels in self._classes.items() if not labels]
        if not (absent and self.categories):
            return
        held = listed(name if name == str(label) else f"{label} ({name})" for label, name in self.categories.items())
        message = f"{self.path} has no class that matches {listed(absent)} in --classes. Its classes are {held}."
        if len(absent) == len(self._classes) and self.role == "truth":
            raise InputError(f"{message} Name one of these by its name or its number.")
        self.notices.append(message)

    def _names_of(self, labels: set[Label]) -> list[str]:
        return sorted({self.categories[label] for label in labels})

    def _meaning(self, name: str, labels: set[Label]) -> str:
        names = self._names_of(labels)
        return name if names == [name] else f"{name} ({' and '.join(names) or 'absent'})"


def _tidied(categories: Mapping[Label, str]) -> dict[Label, str]:
    """Names are typed by hand, so `Cat` and `cat ` are one class. A colon would end a name in a column's heading."""
    spellings: dict[str, str] = {}
    tidied = {}
    for label, typed in categories.items():
        letters = (one if one.isprintable() and one != ":" else " " for one in unicodedata.normalize("NFC", typed))
        name = " ".join("".join(letters).split()) or f"unnamed {label}".strip()
        tidied[label] = spellings.setdefault(name.casefold(), name)
    return tidied


def boxes_error(source: object) -> InputError:
    return InputError(
        f"{source} gives boxes, not outlines, and a box is no mask. "
        "Export the annotations as instance segmentation, with polygons or masks."
    )
