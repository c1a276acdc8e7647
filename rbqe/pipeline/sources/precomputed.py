"""Each frame's file in a folder of masks, and what is left over on either side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.folder import MaskFolder, MaskReader, merge_layers
from rbqe.pipeline.writers.scores import Ledger, Scored


@dataclass(frozen=True)
class MaskFile:
    folder: Path
    name: str
    reader: MaskReader

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def layers(self, size: tuple[int, ...] | None, scored: Scored) -> dict[str, Prediction] | None:
        """Each class on the grid `size`, or on its own. A failure or a resizing is noted on the frame."""
        try:
            own = self.reader.layers(self.path)
            grid = next(iter(own.values())).mask.shape
            if size in (None, grid):
                return own
            stretch = self.reader.reading.stretch
            fitted = {name: to_grid(layer, size or grid, self.path, stretch=stretch) for name, layer in own.items()}
        except InputError as error:
            scored.failures.append(str(error))
            return None
        scored.resized.add(self.folder)
        return fitted

    def mask(self, size: tuple[int, ...], scored: Scored) -> Prediction | None:
        layers = self.layers(size, scored)
        return merge_layers(layers) if layers else None


class Partners:
    """Holds one short string for each frame, so that memory hardly grows with the folder."""

    def __init__(self, masks: MaskFolder, images: Sequence[str]) -> None:
        self.folder, self._reader = masks.folder, masks.reader
        found = masks.names().match(images)
        if not found:
            raise InputError(
                f"No file in {self.folder} has the name of a frame: it holds {next(iter(masks.files.values()))!r}, "
                f"where a name such as {images[0]!r} is needed. Give the folder one level up or down, or rename them."
            )
        self._names = [masks.files[found[image]] if image in found else None for image in images]
        taken = set(found.values())
        self._unpaired = [file for name, file in masks.files.items() if name not in taken]

    def file(self, position: int) -> MaskFile | None:
        name = self._names[position] if position < len(self._names) else None
        return None if name is None else MaskFile(self.folder, name, self._reader)

    def report(self, owner: str, images: Sequence[str], part: range, ledger: Ledger) -> None:
        missing = [images[position] for position in part if self._names[position] is None]
        ledger.left_out(missing, f"of the frames had no mask from {owner}")
        ledger.left_out(self._unpaired, f"of the files of {owner} had no partner")
