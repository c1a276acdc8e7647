"""Stored masks in any format. A new format is one subclass of `MaskSet`, in a file of its own in `formats/`."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import ClassVar

from rbqe.core.geometry import Grid
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Masks, Prediction
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role


class MaskSet:
    """The masks of one model, or the ground truth. Opening it reads no more than is needed to list them.

    It must pickle, since `rbqe score` sends it to its worker processes.
    """

    priority: ClassVar[int] = 0
    """Where several formats recognise a path, the highest wins."""
    absent_is_empty: ClassVar[bool] = False
    """An image that has no entry has an empty mask, as in a file of annotations."""

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        self.path, self.role, self.options = path, role, options
        self.entries: Mapping[str, str] = {}
        """Each mask's name, and the file or record that holds it."""
        self.reading = ""
        """One line that tells the user how the values are read."""
        self.notices: list[str] = []
        """What any reader of the results must know."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether `path` holds masks in this format. It must say no to a model."""
        raise NotImplementedError

    def read(self, name: str, grid: Grid | None = None) -> Masks:
        """An entry's masks by class, on their own grid. A format that has none, such as polygons, draws on `grid`."""
        raise NotImplementedError

    def on_grid(self, prediction: Prediction, grid: Grid, name: str) -> Prediction:
        """Bring one of an entry's masks to another grid."""
        return to_grid(prediction, grid.shape, self.location(name), stretch=self.options.stretch)

    def location(self, name: str) -> Path:
        """The file that holds an entry."""
        return self.path / self.entries[name] if self.path.is_dir() else self.path

    def fingerprint(self, name: str) -> str:
        """A hash of all that an entry's masks depend on, but for the options."""
        return file_sha256(self.location(name))

    def images(self) -> list[str]:
        """The entries that suit the role, without those of other roles that lie beside them."""
        return Names(self.entries, self.path, self.role).own()

    def match(self, images: Iterable[str]) -> dict[str, str]:
        """The entry of each image that has one."""
        return Names(self.entries, self.path, self.role).match(images)


def open_masks(path: Path, role: Role, options: MaskOptions) -> MaskSet:
    """The masks at `path`. What no format recognises goes to the plainest one, which says what is wrong with it."""
    *special, plainest = _formats()
    return next((kind for kind in special if kind.recognises(path)), plainest)(path, role, options)


def holds_masks(path: Path) -> bool:
    return any(kind.recognises(path) for kind in _formats())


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
