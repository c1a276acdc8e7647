"""Where a folder of labelled data keeps its frames, its masks and its splits."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

from rbqe.data.io.documents import first_bytes, is_coco_file, is_yolo_description

SplitName: TypeAlias = Literal["train", "validation", "test", ""]

FRAME_FOLDERS = ("images", "image", "original", "frames", "etislaribpolypdb", "imgs", "img", "jpegimages")
_MASK_FOLDERS = ("masks", "mask", "groundtruth")
_LABEL_FOLDERS = ("segmentationclass", "labels", "label", "annotations", "gt")
"""These may hold files of any format, so a description beside them comes first."""
_WRAPPERS = ("png", "tif")
_NNUNET: tuple[tuple[SplitName, str], ...] = (("train", "tr"), ("validation", "val"), ("test", "ts"))
_SPLIT = re.compile(r"(?:(train(?:ing)?)|(val(?:id|idation)?)|(test(?:ing)?))(?:set)?(?:20\d\d)?")
_LAYOUT_WORDS = {*FRAME_FOLDERS, *_MASK_FOLDERS, *_LABEL_FOLDERS, "default"}


@dataclass(frozen=True)
class Part:
    masks: Path
    """A folder or a file, in any format."""
    frames: Path | None = None
    """None where the annotations say where their frames lie."""
    split: SplitName = ""


def find_parts(folder: Path) -> list[Part]:
    """One part for each split of a data set's folder. Nothing for a folder that is not one, such as one of masks."""
    # Ultralytics' semantic data sets have a description, but their masks are images.
    if is_yolo_description(folder) and b"masks_dir" in first_bytes(folder):
        return find_parts(folder.parent)
    if not folder.is_dir():
        return []
    # Archives often unpack into a folder of their own name.
    inner = children(folder, [plain_name(folder.name), *_WRAPPERS])
    return _own_parts(folder) or next(filter(None, map(find_parts, inner)), []) or _split_parts(folder)


def split_named(name: str) -> SplitName:
    """The split that a folder's name stands for.

    >>> split_named("valid"), split_named("train2017"), split_named("imagesTs"), split_named("test1")
    ('validation', 'train', 'test', '')
    """
    plain = plain_name(name)
    if found := _SPLIT.fullmatch(plain):
        return "train" if found[1] else "validation" if found[2] else "test"
    return next((split for split, code in _NNUNET if plain in (f"images{code}", f"labels{code}")), "")


def without_layout(name: str) -> tuple[SplitName, str]:
    """An image's split, and its name without the leading folders that every data set has.

    >>> without_layout("valid/images/patient1/7"), without_layout("patient1/images/7")
    (('validation', 'patient1/7'), ('', 'patient1/images/7'))
    """
    split: SplitName = ""
    while "/" in name:
        folder, _, rest = name.partition("/")
        if not (split_named(folder) or plain_name(folder) in _LAYOUT_WORDS):
            break
        split, name = split or split_named(folder), rest
    return split, name


def children(folder: Path, plain_names: Iterable[str]) -> Iterator[Path]:
    """The sub-folders of those names, in that order."""
    folders = {plain_name(child.name): child for child in subfolders(folder)}
    return (folders[name] for name in plain_names if name in folders)


def subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    # Unlike `iterdir`, this does not ask the disk about each of a folder's thousands of files.
    with os.scandir(folder) as entries:
        return sorted(folder / entry.name for entry in entries if entry.is_dir())


def plain_name(name: str) -> str:
    """Without case and punctuation, which differ between packagings."""
    return "".join(filter(str.isalnum, name.casefold()))


def _own_parts(folder: Path) -> list[Part]:
    frames = next(children(folder, FRAME_FOLDERS), None)
    if frames and (masks := next(children(folder, _MASK_FOLDERS), None)):
        return [Part(masks, frames)]
    if descriptions := sorted(filter(is_yolo_description, folder.glob("[!.]*.y*ml")), key=lambda p: p.stem != "data"):
        return [Part(descriptions[0])]
    if parts := list(_nnunet_parts(folder)) or _coco_parts(folder):
        return parts
    labels = next(children(folder, _LABEL_FOLDERS), None)
    return [Part(labels, frames)] if frames and labels else []


def _nnunet_parts(folder: Path) -> Iterator[Part]:
    inside = {plain_name(child.name): child for child in subfolders(folder)}
    for split, code in _NNUNET:
        if labels := inside.get(f"labels{code}"):
            yield Part(labels, inside.get(f"images{code}"), split)


def _coco_parts(folder: Path) -> list[Part]:
    homes = [folder, *children(folder, ["annotations"])]
    files = [file for home in homes for file in sorted(home.glob("[!.]*.json")) if is_coco_file(file)]
    # COCO's own download has captions and key points beside the instances.
    files = [file for file in files if file.name.startswith("instances")] or files
    parts = [Part(file, split=max(map(split_named, re.split(r"[\W_]+", file.stem)))) for file in files]
    # A file of all annotations often lies beside the splits that were cut from it.
    return [part for part in parts if part.split] or parts


def _split_parts(folder: Path) -> list[Part]:
    folders = [child for child in subfolders(folder) if split_named(child.name)]
    return [replace(part, split=split_named(child.name)) for child in folders for part in _own_parts(child)]
