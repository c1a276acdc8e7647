"""A folder for each case, with one volume for each class in it, as TotalSegmentator writes them."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.prediction import LazyMasks, Masks, Prediction
from rbqe.core.words import counted, listed
from rbqe.data.masks.formats.volumes import LabelVolumes
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role, has_role_word, index_names
from rbqe.data.scans import STRUCTURES_FOLDER
from rbqe.data.volumes.files import VOLUME_SUFFIXES, Volume
from rbqe.data.volumes.labels import labels_in, read_labels
from rbqe.data.volumes.space import resampling


class StructureFolders(LabelVolumes):
    priority = 15

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        MaskSet.__init__(self, path, role, options)
        self._files = _structures(path, options.prefer)
        self.entries = {case: str(Path(min(own.values())).parent.as_posix()) for case, own in self._files.items()}
        names = sorted({name for own in self._files.values() for name in own})
        known = {name.casefold(): name for name in names}
        self.options = options.model_copy(update={"classes": options.classes or {name: [name] for name in names}})
        self._members = {}
        for name, labels in self.options.classes.items():
            words = [label for label in labels if isinstance(label, str)] or [name]
            if unknown := [word for word in words if word.casefold() not in known]:
                raise InputError(
                    f"{path} has a file for each class, and none for {unknown[0]!r}. It has {listed(names)}. "
                    f"Name each class after its file, or join files, as in --classes {name}={'+'.join(names[:2])}."
                )
            self._members[name] = [known[word.casefold()] for word in words]
        self.classes = self.class_names = list(self._members)
        self.description = f"Each folder is a case, and each file in it a class: {listed(names)}."
        if lacking := [case for case, own in self._files.items() if len(own) < len(names)]:
            self.notices.append(
                f"In {path}, {counted(len(lacking), 'case')} such as {lacking[0]} lack the file of some class, "
                "which is read as empty."
            )

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """The files of a case are named by words, not numbered, and are plain masks on one grid."""
        if not (path.is_dir() and LabelVolumes.recognises(path)):
            return False
        with suppress(InputError):
            cases = _structures(path, None)
            own = max(cases.values(), key=len, default={})
            words = {re.sub(r"[\W\d_]", "", name) for name in own} - {""}
            if "" not in cases and len(words) > 1 and not any(map(has_role_word, own)):
                files = [path / file for file in list(own.values())[:2]]
                return _are_plain_on_one_grid(*((file, file.stat().st_mtime_ns) for file in files))
        return False

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        files = {structure: self.path / file for structure, file in self._files[name].items()}
        first = read_labels(min(files.values())).grid
        wanted = grid or first

        def make(class_name: str) -> Prediction:
            mask = np.zeros(wanted.shape, dtype=bool)
            for path in filter(None, map(files.get, self._members[class_name])):
                volume = read_labels(path)
                if not _is_plain(volume):
                    raise InputError(f"{path} holds several labels, but stands among files of one class each.")
                mask |= resampling(volume.grid, wanted, path, stretch=self.options.stretch).apply(volume.voxels) > 0.5
            return Prediction(mask, geometry=geometry_of(wanted))

        fit = resampling(first, wanted, self.location(name), stretch=self.options.stretch)
        return LazyMasks(self._members, make, resized=fit.resizes)

    def fingerprint(self, name: str) -> str:
        return json_sha256({structure: file_sha256(self.path / file) for structure, file in self._files[name].items()})


def _structures(path: Path, prefer: str | None) -> dict[str, dict[str, str]]:
    """Each case's files by class. Where a case has a folder of them, what lies beside that is its image."""
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for name, file in index_names(path, prefer, VOLUME_SUFFIXES).items():
        folder, _, structure = name.rpartition("/")
        folders[folder][structure.replace(":", " ")] = file
    ending = f"/{STRUCTURES_FOLDER}"
    return {folder.removesuffix(ending): own for folder, own in folders.items() if folder + ending not in folders}


def _is_plain(volume: Volume) -> bool:
    return volume.voxels.dtype.kind == "f" or len(labels_in(volume.voxels)) < 2


@lru_cache(16)
def _are_plain_on_one_grid(*files: tuple[Path, int]) -> bool:
    volumes = [read_labels(path) for path, _ in files]
    return all(map(_is_plain, volumes)) and len({volume.grid for volume in volumes}) == 1
