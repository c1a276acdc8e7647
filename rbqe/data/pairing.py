"""Finding the image files of a folder, and each one's partner in another."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, TypeAlias
from urllib.parse import unquote

from rbqe.core.errors import InputError
from rbqe.data.folders import SplitName, without_layout
from rbqe.data.io.channels import FIRST_CHANNEL
from rbqe.data.io.images import FRAME_SUFFIXES, IMAGE_SUFFIXES
from rbqe.data.volumes.files import volume_stem

Role: TypeAlias = Literal["frame", "truth", "prediction"]

_IMAGE_ENDINGS = tuple(IMAGE_SUFFIXES)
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
_FURTHER_MASK = re.compile(r"(.+[ ._-](?:mask|seg|segmentation))_[0-9]{1,2}", re.IGNORECASE | re.DOTALL)
_OTHER_CHANNEL = re.compile(r"_000[1-9]$")
_WHOLE_NAMES = _WORDS | dict.fromkeys(("imaging", "ct", "mri"), "frame")
"""A file that bears only such a word is named by its folder, as in `case7/imaging` and `case7/segmentation`."""
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(?:__|-)(?=.)")
_MOST_TELLING = ("prediction", "truth", "contour", "mask", "frame")
"""`img_1_pred_mask` is a prediction."""
_RANKS: dict[Role, dict[str, int]] = {
    "frame": {"frame": 0, "bare": 0, "mask": 1, "prediction": 1, "truth": 1, "contour": 1},
    "truth": {"truth": 0, "mask": 1, "bare": 2, "prediction": 3, "frame": 4, "contour": 5},
    "prediction": {"prediction": 0, "bare": 1, "mask": 2, "truth": 3, "frame": 4, "contour": 5},
}
"""Which file is meant where a folder holds several of one name, such as `1.tif` beside `p1.tif`. The lowest wins."""


class Names:
    """The names in one folder or table, found by any other spelling of the same image.

    >>> Names(["a_mask", "b", "7", "p7", "cp7"], Path(), "truth").match(["a_pred", "B", "7"])
    {'a_pred': 'a_mask', 'B': 'b', '7': 'p7'}
    """

    def __init__(self, names: Iterable[str], source: Path, role: Role) -> None:
        names = dict.fromkeys(names)
        passed_over = {name for further in further_masks(names).values() for name in further}
        if role == "frame":
            passed_over |= {name for name in names if is_further_channel(name, names, source)}
        self._by_core = _by_core(name for name in names if name not in passed_over)
        self._source, self._ranks = source, _RANKS[role]

    def own(self) -> list[str]:
        """The names that suit the role, without the files of other roles that lie beside them."""
        return [name for names in self._by_core.values() for name in self._best(names)]

    def find(self, key: str) -> str | None:
        core = _parse(key)[0]
        best = self._best(self._by_core.get(core) or self._loosely(core))
        if key in best:
            return key
        if len(best) > 1:
            raise InputError(f"In {self._source}, both {best[0]} and {best[1]} could belong to {key}. Rename one.")
        return best[0] if best else None

    def match(self, keys: Iterable[str]) -> dict[str, str]:
        partners: dict[str, str] = {}
        guessed = []
        for core, rivals in _by_core(keys).items():
            if len(rivals) > 1:
                # The affix or the letter case is what tells these images apart.
                partners |= {key: key for key in rivals if key in self._by_core.get(core, [])}
            elif name := self.find(rivals[0]):
                partners[rivals[0]] = name
                if core not in self._by_core:
                    guessed.append(rivals[0])
        # A name that fits two images, such as `7` for `train/7` and `val/7`, belongs to neither.
        takers = Counter(partners.values()) if guessed else Counter()
        for key in [key for key in guessed if takers[partners[key]] > 1]:
            del partners[key]
        return partners

    def _loosely(self, core: str) -> list[str]:
        split, name = _loose(core)
        cores = [
            other
            for its_split, other in self._by_loose.get(name, [])
            if not (split and its_split) or its_split == split
        ]
        if not cores and len(namesakes := self._by_bare_name.get(bare_name(core.removeprefix("/")), [])) == 1:
            cores = [other for other in namesakes if _folders_agree(core, other)]
        return self._by_core[cores[0]] if len(cores) == 1 else []

    @cached_property
    def _by_bare_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for core in self._by_core:
            found[bare_name(core.removeprefix("/"))].append(core)
        return found

    @cached_property
    def _by_loose(self) -> dict[str, list[tuple[SplitName, str]]]:
        found = defaultdict(list)
        for core in self._by_core:
            split, name = _loose(core)
            found[name].append((split, core))
        return found

    def _best(self, names: list[str]) -> list[str]:
        if len(names) < 2:
            return names
        ranks = [self._ranks[_parse(name)[1]] for name in names]
        return [name for name, rank in zip(names, ranks, strict=True) if rank == min(ranks)]


def index_names(folder: Path, prefer: str | None = None, suffixes: Iterable[str] = IMAGE_SUFFIXES) -> dict[str, str]:
    """The relative path of each image under `folder`, by that path without its extension, in natural order.

    `prefer` is the extension that wins where two files share a stem.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    found: dict[str, list[str]] = defaultdict(list)
    suffixes = sorted(suffixes, key=len, reverse=True)
    for name in list_files(folder, suffixes):
        lower = name.lower()
        found[name[: -len(next(suffix for suffix in suffixes if lower.endswith(suffix)))]].append(name)
    return {key: _only(found[key], folder, prefer) for key in sorted(found, key=natural_order)}


def index_files(folder: Path, prefer: str | None = None, suffixes: Iterable[str] = IMAGE_SUFFIXES) -> dict[str, Path]:
    return {key: folder / name for key, name in index_names(folder, prefer, suffixes).items()}


def index_frames(folder: Path, prefer: str | None = None, suffixes: Iterable[str] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """`index_files`, less the masks and contours that lie beside their frames."""
    files = index_files(folder, prefer, suffixes)
    return {key: files[key] for key in Names(files, folder, "frame").own()}


def further_masks(names: Collection[str]) -> dict[str, list[str]]:
    """The masks that have a file for each further object, as in BUSI.

    >>> further_masks(["a_mask", "a_mask_1", "b_mask_1"])
    {'a_mask': ['a_mask_1']}
    """
    further = defaultdict(list)
    for found in filter(None, map(_FURTHER_MASK.fullmatch, names)):
        if found[1] in names:
            further[found[1]].append(found[0])
    return dict(further)


def is_further_channel(name: str, names: Container[str], folder: Path) -> bool:
    is_nnunet = folder.name in ("imagesTr", "imagesTs", "imagesVal")
    return is_nnunet and bool(_OTHER_CHANNEL.search(name)) and _OTHER_CHANNEL.sub(FIRST_CHANNEL, name) in names


def has_role_word(name: str) -> bool:
    """Whether the name says that its file is an image, a truth or a prediction."""
    return _parse(f"folder/{name}")[1] != "bare"


def bare_name(name: str) -> str:
    """Without folders, case, affixes, and the hash that Label Studio puts before it."""
    return _UPLOAD_HASH.sub("", _loose(_parse(name)[0])[1].rpartition("/")[2])


def image_name(file_name: str) -> str:
    r"""The name of an image that a table or an annotation refers to by its file.

    >>> image_name("./scans\\7.PNG"), image_name(r"C:\data\7.v2.jpg"), image_name("../images/7")
    ('scans/7', '7.v2', '7')
    """
    if served := re.search(r"^/data/local-files/?\?d=(.*)", file_name):
        file_name = unquote(served[1])
    path = PurePosixPath(file_name.replace("\\", "/"))
    # A path that leaves the folder is one on the annotator's machine, of which only the file's name still holds.
    name = path.name if ".." in path.parts or re.match("/|[A-Za-z]:/", str(path)) else str(path)
    return name.removesuffix(path.suffix) if path.suffix.lower() in FRAME_SUFFIXES else volume_stem(name) or name


def natural_order(name: str) -> tuple[str, str]:
    """
    >>> sorted(["f10", "F9", "f1"], key=natural_order)
    ['f1', 'F9', 'f10']
    """
    return re.sub(r"[0-9]+", lambda digits: digits[0].rjust(20, "0"), name.casefold()), name


def list_files(folder: Path, suffixes: Iterable[str]) -> Iterator[str]:
    """The relative paths of the files with those suffixes. Links are followed, and hidden files are left out."""
    return _walk(folder, tuple(suffixes), "", ())


def _walk(folder: Path, suffixes: tuple[str, ...], prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            # Following a link costs a call to the disk, and a data set may be a link for each image.
            if entry.is_dir(follow_symlinks=not entry.name.endswith(_IMAGE_ENDINGS)):
                yield from _walk(folder / entry.name, suffixes, f"{prefix}{entry.name}/", (*above, real))
            elif entry.name.lower().endswith(suffixes):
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
    if folder and stem in _WHOLE_NAMES and without_layout(f"{folder}/x")[1] != "x":
        kinds, (folder, _, stem) = {_WHOLE_NAMES[stem]}, folder.rpartition("/")
    while affix := _SUFFIX.search(stem) or _PREFIX.match(stem):
        kinds.add(_KINDS[affix[0].strip(" ._-")])
        stem = stem[: affix.start()] + stem[affix.end() :]
    return f"{folder}/{stem}", next((kind for kind in _MOST_TELLING if kind in kinds), "bare")


def _by_core(names: Iterable[str]) -> dict[str, list[str]]:
    cores = defaultdict(list)
    for name in names:
        cores[_parse(name)[0]].append(name)
    return cores


def _loose(core: str) -> tuple[SplitName, str]:
    """The split, and the name without the folders of a data set's layout or nnU-Net's mark of the first channel."""
    split, name = without_layout(core.removeprefix("/"))
    return split, _parse(name.removesuffix(FIRST_CHANNEL))[0].removeprefix("/")


def _folders_agree(first: str, second: str) -> bool:
    """One path may have more folders than the other. Folders that contradict each other are two patients."""
    (one_split, one), (other_split, other) = _loose(first), _loose(second)
    folders = sorted(
        ({part for part in path.split("/")[:-1] if without_layout(f"{part}/x")[1] != "x"} for path in (one, other)),
        key=len,
    )
    same_hash = len({found[0] for path in (one, other) if (found := _UPLOAD_HASH.match(path.rpartition("/")[2]))}) < 2
    return folders[0] <= folders[1] and same_hash and (one_split == other_split or not (one_split and other_split))
