"""A folder with one image file for each mask."""

from contextlib import suppress
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.geometry import Grid
from rbqe.core.prediction import Masks
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.masks.binary import LabelMapError, read_mask
from rbqe.data.masks.label_maps import read_classes
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role, index_names

_SAMPLED_FILES = 12
_FEWEST_SOFT_MAPS = 3
_WEIGHT_SUFFIXES = {".safetensors", ".pt", ".pth", ".bin", ".onnx", ".ckpt"}


class MaskFolder(MaskSet):
    priority = -100

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        self.entries = index_names(path, options.prefer)
        if not self.entries:
            raise InputError(f"{path} holds no mask. The formats are {', '.join(sorted(IMAGE_SUFFIXES))}.")
        # Among probability maps, a file of only 0 and 1 is a faint map and not a mask.
        self._soft_maps = role == "prediction" and not options.classes and self._holds_soft_maps()

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """A model's folder may hold plots too, so it is the weights that tell."""
        suffixes = {file.suffix.lower() for file in path.rglob("[!.]*")} if path.is_dir() else set()
        return bool(suffixes & IMAGE_SUFFIXES) and not suffixes & _WEIGHT_SUFFIXES

    def location(self, name: str) -> Path:
        return self.path / self.entries[name]

    def read(self, name: str, grid: Grid | None = None) -> Masks:
        path = self.location(name)
        if self.options.classes:
            return read_classes(path, self.options.classes)
        try:
            return {"": read_mask(path, soft=self._soft_maps)}
        except LabelMapError:
            if not self.options.soft:
                raise
            return {"": read_mask(path, soft=True)}

    def _holds_soft_maps(self) -> bool:
        names = self.images()
        sample, soft = names[:: max(1, len(names) // _SAMPLED_FILES)][:_SAMPLED_FILES], 0
        if len(sample) > _FEWEST_SOFT_MAPS:
            for name in sample:
                with suppress(InputError):
                    soft += read_mask(self.location(name)).probabilities is not None
        return soft >= max(_FEWEST_SOFT_MAPS, 0.75 * len(sample))
