"""A folder with one image file for each mask."""

from pathlib import Path

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.prediction import Masks, Prediction
from rbqe.core.words import counted
from rbqe.data.io.images import IMAGE_SUFFIXES, read_picture
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.mask_set import MaskSet, holds_weights
from rbqe.data.masks.options import MaskOptions
from rbqe.data.masks.survey import Survey
from rbqe.data.pairing import Role, further_masks, index_names, list_files


class MaskFolder(MaskSet):
    priority = -100

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        if path.is_file():
            raise InputError(f"{path} is not a folder of masks, a YOLO data.yaml or a COCO .json. Give one of those.")
        files = index_names(path, options.prefer)
        if not files:
            raise InputError(
                f"{path} holds no mask. The formats are {', '.join(sorted(IMAGE_SUFFIXES))}, "
                "YOLO, COCO and LabelMe annotations, and label volumes."
            )
        self._further = {name: [files.pop(one) for one in more] for name, more in further_masks(files).items()}
        self.entries = files
        survey = Survey(path, [files[name] for name in self.own_entries()], role, options)
        self._rule, self.notices = survey.choose_rule(), survey.notices
        self.classes = list(self._rule.classes) or [self._rule.name]
        self.description = self._rule.description
        if self._further:
            example = next(iter(self._further.values()))[0]
            self.description += f" Further files, such as {example}, add to {counted(len(self._further), 'mask')}."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and next(list_files(path, IMAGE_SUFFIXES), None) is not None and not holds_weights(path)

    def location(self, name: str) -> Path:
        return self.path / self.entries[name]

    def fingerprint(self, name: str) -> str:
        hashes = [file_sha256(self.path / file) for file in (self.entries[name], *self._further.get(name, []))]
        return json_sha256(hashes) if name in self._further else hashes[0]

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        masks = self._read(self.location(name))
        for path in (self.path / file for file in self._further.get(name, [])):
            further = self._read(path)
            masks = {key: _union(mask, to_grid(further[key], mask.mask.shape, path)) for key, mask in masks.items()}
        return masks

    def _read(self, path: Path) -> Masks:
        masks = self._rule.apply(read_picture(path), path)
        if self.role != "truth":
            return masks
        # A ground truth is a hard mask, however soft its edge is in the file.
        return {name: Prediction(mask.mask, ignored=mask.ignored) for name, mask in masks.items()}


def _union(first: Prediction, second: Prediction) -> Prediction:
    soft = first.probabilities is not None and second.probabilities is not None
    probabilities = np.maximum(first.probabilities, second.probabilities) if soft else None  # type: ignore[arg-type]
    union = Prediction(first.mask | second.mask, probabilities)
    return union if first.ignored is None or second.ignored is None else union.without(first.ignored | second.ignored)
