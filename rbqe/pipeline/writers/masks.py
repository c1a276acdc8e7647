"""The masks that `rbqe run` saves."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rbqe.core.prediction import Masks, Prediction
from rbqe.data.io.images import write_image
from rbqe.data.masks.binary import read_mask
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.cases.volumes import VolumeCase
from rbqe.pipeline.writers import volumes

Checksums = dict[str, dict[str, int]]
"""The checksum of each saved file, by model and class."""


class SavedMasks:
    """`<model>/<image>.png`, or with classes `<model>/<class>/<image>.png`. A volume's is a `.nii.gz`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, case: Case, models: Mapping[str, Masks]) -> Checksums:
        return {
            model: {name: self._write(self._path(model, name, case), masks[name]) for name in masks}
            for model, masks in models.items()
        }

    def load(self, case: Case, saved: Checksums) -> dict[str, Masks]:
        paths = {model: {name: self._path(model, name, case) for name in names} for model, names in saved.items()}
        if isinstance(case, VolumeCase):
            return {model: volumes.load_masks(own, case) for model, own in paths.items()}
        return {model: {name: read_mask(path) for name, path in own.items()} for model, own in paths.items()}

    def are_intact(self, case: Case, saved: Checksums) -> bool:
        with suppress(OSError):
            files = ((self._path(model, name, case), crc) for model in saved for name, crc in saved[model].items())
            return all(zlib.crc32(path.read_bytes()) == crc for path, crc in files)
        return False

    def remove(self, case: Case, saved: Checksums) -> None:
        for model, names in saved.items():
            for name in names:
                self._path(model, name, case).unlink(missing_ok=True)

    def _path(self, model: str, class_name: str, case: Case) -> Path:
        return self.folder / model / class_name / (case.image + (".nii.gz" if isinstance(case, VolumeCase) else ".png"))

    def _write(self, path: Path, prediction: Prediction) -> int:
        if prediction.geometry:
            volumes.save_mask(path, prediction)
        else:
            write_image(path, prediction.mask)
        return zlib.crc32(path.read_bytes())
