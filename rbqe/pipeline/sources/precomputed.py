"""Stored masks as a source, in any format that rbqe reads."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import json_sha256
from rbqe.core.prediction import LazyMasks, Masks
from rbqe.core.words import counted
from rbqe.data.masks.arrays import ArrayMasks
from rbqe.data.masks.mask_set import MaskSet
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.sources.source import MaskSource, SourceOutput


class PrecomputedSource(MaskSource):
    """Each data set has its own masks, since file names repeat across data sets."""

    def __init__(self, name: str, sets: Mapping[str, MaskSet], images: Mapping[str, Sequence[str]]) -> None:
        self.name, self.sets = name, sets
        self._entries = {dataset: masks.match(images[dataset]) for dataset, masks in sets.items()}
        self._empty = {name: masks.read_as_empty(images[name], self._entries[name]) for name, masks in sets.items()}
        self.chosen_classes = {
            name: masks.options.classes.get(name, [name])
            for masks in sets.values()
            for name in masks.options.classes or filter(None, masks.classes)
        }
        for dataset, masks in sets.items():
            if masks.entries and images[dataset] and not self._entries[dataset]:
                raise InputError(
                    f"No file in {masks.path} has the name of a frame. It holds "
                    f"{next(iter(masks.entries.values()))!r}, where a name such as {images[dataset][0]!r} is needed. "
                    "Give the folder one level up or down, or rename the files."
                )

    def covers(self, case: Case) -> bool:
        return self.has(case.dataset, case.image)

    def has(self, dataset: str, image: str) -> bool:
        return dataset in self.sets and (image in self._entries[dataset] or image in self._empty[dataset])

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        stored, entry = self.sets[case.dataset], self._entries[case.dataset].get(case.image)
        if entry is None:
            if grid is None:
                raise InputError(f"{stored.path} has no entry for {case.image}, so the size of its mask is unknown.")
            return SourceOutput(stored.empty(grid))
        own = stored.read(entry, grid)
        if grid is None or next(iter(own.values())).grid == grid:
            return SourceOutput(own, resized=isinstance(own, LazyMasks) and own.resized)
        return SourceOutput({name: stored.on_grid(mask, grid, entry) for name, mask in own.items()}, resized=True)

    def input_hash(self, case: Case) -> str:
        if entry := self._entries.get(case.dataset, {}).get(case.image):
            # An unreadable file is reported when its mask is read.
            with suppress(OSError):
                stored = self.sets[case.dataset]
                return json_sha256(stored.fingerprint(entry), stored.options.model_dump(), stored.description)
        return ""

    def locations(self) -> dict[str, Path]:
        return {dataset: masks.path for dataset, masks in self.sets.items() if not masks.in_memory}

    def identity_keys(self) -> set[Hashable]:
        return {
            id(masks.items) if isinstance(masks, ArrayMasks) else masks.path.resolve() for masks in self.sets.values()
        }

    def describe(self, notices: Notices) -> None:
        """Say how the masks are read."""
        for stored in self.sets.values():
            if stored.description:
                log.info("%s: %s", self.name, stored.description)
            notices.add(*stored.notices)

    def report(self, dataset: str, images: Sequence[str], notices: Notices) -> None:
        """Say how the masks are read, which of `images` have none, and which masks have no frame."""
        self.describe(notices)
        stored, entries = self.sets[dataset], self._entries[dataset]
        missing = [image for image in images if not self.has(dataset, image)]
        notices.left_out(missing, f"of the frames had no mask from {self.name}")
        if absent := sum(image in self._empty[dataset] for image in images):
            log.info(
                "%s has no annotation for %s, which is read as an empty mask.", self.name, counted(absent, "frame")
            )
        taken = set(entries.values())
        unpaired = [file for name, file in stored.entries.items() if name not in taken]
        notices.left_out(unpaired, f"of the files of {self.name} had no partner")
