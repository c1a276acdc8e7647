"""Finding the image files of a folder, and each one's partner in another."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from rbqe.core.errors import InputError
from rbqe.data.io.images import IMAGE_SUFFIXES

Role: TypeAlias = Literal["frame", "truth", "prediction"]

_WORDS = {
    **dict.fromkeys(("gt", "truth", "groundtruth", "ground_truth", "label", "labels", "annotation"), "truth"),
    **dict.fromkeys(("pred", "preds", "prediction", "predicted", "prob", "probs", "output"), "prediction"),
    **dict.fromkeys(("mask", "masks", "seg", "segmentation"), "mask"),
    **dict.fromkeys(("img", "image"), "frame"),
}
_KINDS = _WORDS | {"p": "truth", "cp": "contour"}
"""CVC-ColonDB and ETIS put `p` before the number of a frame for its mask, and `cp` for its contour."""
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_PREFIX = re.compile(rf"(?:c?p(?=\d+$)|(?:{_WORD})[ ._-])(?=.)")
_SUFFIX = re.compile(rf"(?<=.)[ ._-](?:{_WORD})$")
_MOST_TELLING = ("prediction", "truth", "contour", "mask", "frame")
"""`img_1_pred_mask` is a prediction."""
_RANKS: dict[Role, dict[str, int]] = {
    "frame": {"frame": 0, "bare": 0, "mask": 1, "prediction": 1, "truth": 1, "contour": 1},
    "truth": {"truth": 0, "mask": 1, "bare": 2, "prediction": 3, "frame": 4, "contour": 5},
    "prediction": {"prediction": 0, "bare": 1, "mask": 2, "truth": 3, "frame": 4, "contour": 5},
}
"""Which file is meant where a folder holds several of one name, such as `1.tif` beside `p1.tif`. The lowest wins."""


@dataclass(frozen=True)
class Pairing:
    files: dict[str, Path]
    missing: list[str]
    """The keys that have no file."""
    unpaired: list[Path]
    """The files that no key took."""


class Names:
    """The names in one folder or table, found by any other spelling of the same image.

    >>> Names(["a_mask", "b", "7", "p7", "cp7"], Path(), "truth").match(["a_pred", "B", "7"])
    {'a_pred': 'a_mask', 'B': 'b', '7': 'p7'}
    """

    def __init__(self, names: Iterable[str], source: Path, role: Role) -> None:
        self._by_core, self._source, self._ranks = _by_core(names), source, _RANKS[role]

    def own(self) -> list[str]:
        """The names that suit the role, without the files of other roles that lie beside them."""
        return [name for names in self._by_core.values() for name in self._best(names)]

    def find(self, key: str) -> str | None:
        best = self._best(self._by_core.get(_parse(key)[0], []))
        if key in best:
            return key
        if len(best) > 1:
            raise InputError(f"In {self._source}, both {best[0]} and {best[1]} could belong to {key}. Rename one.")
        return best[0] if best else None

    def match(self, keys: Iterable[str]) -> dict[str, str]:
        partners: dict[str, str] = {}
        for core, rivals in _by_core(keys).items():
            if len(rivals) > 1:
                # The affix or the letter case is what tells these images apart.
                partners |= {key: key for key in rivals if key in self._by_core.get(core, [])}
            elif name := self.find(rivals[0]):
                partners[rivals[0]] = name
        return partners

    def _best(self, names: list[str]) -> list[str]:
        if len(names) < 2:
            return names
        ranks = [self._ranks[_parse(name)[1]] for name in names]
        return [name for name, rank in zip(names, ranks, strict=True) if rank == min(ranks)]


def index_names(folder: Path, prefer: str | None = None) -> dict[str, str]:
    """The relative path of each image under `folder`, by that path without its extension, in natural order.

    `prefer` is the extension that wins where two files share a stem.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    found: dict[str, list[str]] = defaultdict(list)
    for name in _image_names(folder):
        found[name.rpartition(".")[0]].append(name)
    return {key: _only(found[key], folder, prefer) for key in sorted(found, key=natural_order)}


def index_files(folder: Path, prefer: str | None = None) -> dict[str, Path]:
    return {key: folder / name for key, name in index_names(folder, prefer).items()}


def index_frames(folder: Path, prefer: str | None = None) -> dict[str, Path]:
    """`index_files`, less the masks and contours that lie beside their frames."""
    files = index_files(folder, prefer)
    return {key: files[key] for key in Names(files, folder, "frame").own()}


def pair_files(keys: Iterable[str], folder: Path, role: Role = "truth") -> Pairing:
    """Find each key's file in `folder`, across extensions, letter case and the usual affixes."""
    keys, files = list(keys), index_files(folder)
    partners = Names(files, folder, role).match(keys)
    taken = set(partners.values())
    return Pairing(
        files={key: files[partners[key]] for key in keys if key in partners},
        missing=[key for key in keys if key not in partners],
        unpaired=[path for name, path in files.items() if name not in taken],
    )


def natural_order(name: str) -> tuple[str, str]:
    """
    >>> sorted(["f10", "F9", "f1"], key=natural_order)
    ['f1', 'F9', 'f10']
    """
    return re.sub(r"[0-9]+", lambda digits: digits[0].rjust(20, "0"), name.casefold()), name


def _image_names(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                yield from _image_names(folder / entry.name, f"{prefix}{entry.name}/", (*above, real))
            elif entry.name[entry.name.rfind(".") :].lower() in IMAGE_SUFFIXES:
                yield prefix + entry.name


def _only(names: list[str], folder: Path, prefer: str | None) -> str:
    if len(names) > 1 and prefer:
        names = [name for name in names if name.lower().endswith("." + prefer.lower().lstrip("."))] or names
    if len(names) > 1:
        first, second = sorted(names)[:2]
        raise InputError(
            f"{folder} holds both {first} and {second}, so it is unclear which is meant. "
            f"Remove one, or choose by extension, as in --prefer {second.rpartition('.')[2].lower()}."
        )
    return names[0]


def _parse(name: str) -> tuple[str, str]:
    """The name without case and affixes, and the kind of file that they suggest."""
    folder, _, stem = unicodedata.normalize("NFC", name).casefold().rpartition("/")
    kinds = set()
    while affix := _SUFFIX.search(stem) or _PREFIX.match(stem):
        kinds.add(_KINDS[affix[0].strip(" ._-")])
        stem = stem[: affix.start()] + stem[affix.end() :]
    return f"{folder}/{stem}", next((kind for kind in _MOST_TELLING if kind in kinds), "bare")


def _by_core(names: Iterable[str]) -> dict[str, list[str]]:
    cores = defaultdict(list)
    for name in names:
        cores[_parse(name)[0]].append(name)
    return cores
