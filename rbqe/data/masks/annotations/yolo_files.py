"""The files of a YOLO data set: what `data.yaml` says, and where its images and labels lie."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from rbqe.core.errors import InputError
from rbqe.data.folders import SplitName, find_parts
from rbqe.data.io.documents import is_yolo_description, read_lines, read_yaml
from rbqe.data.pairing import index_files, index_names

CLASS_LIST = "classes"
_MOST_CLASSES = 100_000
_NOTHING = ("", "~", "null", "None")
_Places = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
_Names = Annotated[
    dict[int, str], BeforeValidator(lambda value: dict(enumerate(value)) if isinstance(value, list) else value)
]


@dataclass(frozen=True)
class DataYaml:
    """The content of `data.yaml`. Its `download` script is never run."""

    path: str = ""
    train: _Places = field(default_factory=list)
    val: Annotated[_Places, Field(validation_alias=AliasChoices("val", "valid", "validation"))] = field(
        default_factory=list
    )
    test: _Places = field(default_factory=list)
    names: _Names = field(default_factory=dict)
    nc: Annotated[int, Field(ge=0, le=_MOST_CLASSES)] | None = None
    kpt_shape: Any = None

    @property
    def classes(self) -> dict[int, str]:
        return self.names or {number: str(number) for number in range(self.nc or 0)}


@dataclass(frozen=True)
class YoloImage:
    """Either file may be absent."""

    frame: Path | None
    labels: Path
    split: SplitName = ""


def read_description(path: Path) -> DataYaml:
    description = read_yaml(path, DataYaml, "a YOLO data.yaml")
    if description.kpt_shape:
        raise InputError(f"{path} describes key points, not outlines. Export the data as instance segmentation.")
    if description.names and description.nc not in (None, len(description.names)):
        raise InputError(f"{path} gives nc: {description.nc} but {len(description.names)} names. Make the two agree.")
    return description


def list_images(path: Path, description: DataYaml, prefer: str | None) -> tuple[dict[Path, YoloImage], list[str]]:
    """Each image by its path without the extension, and a notice for each split that is not there."""
    homes = [path.parent / description.path.replace("\\", "/"), path.parent]
    splits: dict[SplitName, list[str]] = {
        "train": description.train,
        "validation": description.val,
        "test": description.test,
    }
    images: dict[Path, YoloImage] = {}
    notices = []
    for split, places in splits.items():
        for text in (place for place in places if place not in _NOTHING):
            place = _located(text, homes)
            found = list(_images_at(place, homes, prefer)) if place else []
            if not found:
                notices.append(f"{path} names {text} as its {split} split, but no image is there. It is left out.")
            for stem, frame in found:
                images.setdefault(stem, YoloImage(frame, labels_of(stem.with_name(f"{stem.name}.txt")), split))
    return images, notices


def labels_of(path: Path) -> Path:
    """The place of an image's labels, or of a folder's: Ultralytics puts `labels` for the last `images`."""
    return _swapped(path, "images", "labels")


def frames_of(labels: Path) -> Path:
    return _swapped(labels, "labels", "images")


def _swapped(path: Path, old: str, new: str) -> Path:
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _located(text: str, homes: list[Path]) -> Path | None:
    """Paths are written on another machine, or start with `../` as Roboflow's do. Their end is what still holds."""
    written = PurePosixPath(text.strip().replace("\\", "/"))
    tails = [PurePosixPath(*written.parts[start:]) for start in range(1, len(written.parts))]
    candidates = [
        home / place for place in (written, *tails) for home in homes if place == written or place.parts != ("images",)
    ]
    for candidate in map(Path, map(os.path.abspath, candidates)):
        labels = labels_of(candidate)
        # An export may hold the labels alone. Unlike `Path.exists`, this takes a name that is too long for a no.
        if any(map(os.path.exists, (candidate, labels, labels.with_suffix(".txt") if labels.suffix else labels))):
            return candidate
    return None


def _images_at(place: Path, homes: list[Path], prefer: str | None) -> Iterator[tuple[Path, Path | None]]:
    if place.is_file():
        for line in filter(str.strip, read_lines(place)):
            if frame := _located(line, [place.parent, *homes]):
                yield frame.with_suffix(""), frame if frame.is_file() else None
        return
    # Roboflow's users often name the split's folder, not the `images` inside it.
    place = place / "images" if (place / "images").is_dir() else place
    frames = index_files(place, prefer) if place.is_dir() else {}
    yield from ((place / name, frame) for name, frame in frames.items())
    if labels_of(place).is_dir() and (labels_of(place) != place or not frames):
        names = index_names(labels_of(place), suffixes=[".txt"])
        yield from ((place / name, None) for name in names if name not in frames and name != CLASS_LIST)


def described_names(labels: Path) -> Mapping[int, str]:
    """The names in the `data.yaml` above a folder of labels, if that folder is one of its splits."""
    labels = Path(os.path.abspath(labels))  # noqa: PTH100
    for file in filter(is_yolo_description, (home / "data.yaml" for home in labels.parents[:3])):
        with suppress(InputError):
            description = read_description(file)
            if any(labels in image.labels.parents for image in list_images(file, description, None)[0].values()):
                return description.classes
    return {}


def truth_names(truth: Path | None) -> Mapping[int, str]:
    """The class names of a truth in YOLO's format. Any other has none."""
    if truth is None:
        return {}
    described = [part.masks for part in find_parts(truth)] or [truth]
    return read_description(described[0]).classes if is_yolo_description(described[0]) else described_names(truth)
