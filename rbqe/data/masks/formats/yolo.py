"""YOLO polygons: a `data.yaml` with its splits, or a folder of label files such as a model's predictions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Prediction
from rbqe.core.words import listed
from rbqe.data.io.documents import first_bytes, is_yolo_description, read_lines
from rbqe.data.io.images import IMAGE_SUFFIXES, image_size
from rbqe.data.masks.annotations.annotation_set import AnnotationSet, DrawnAreas, boxes_error
from rbqe.data.masks.annotations.drawing import fill_as_ultralytics, require_drawable
from rbqe.data.masks.annotations.yolo_files import (
    CLASS_LIST,
    YoloImage,
    described_names,
    frames_of,
    list_images,
    read_description,
    truth_names,
)
from rbqe.data.masks.binary import read_mask, to_grid
from rbqe.data.masks.label_maps import Label
from rbqe.data.masks.mask_set import holds_weights
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role, index_files, index_names, list_files, natural_order

_SHAPE_WITHOUT_IMAGE = (640, 640)
_OVERSHOOT = 0.25
"""Of the image's size. Tools let an outline reach a little past the edge."""
_FILES_SNIFFED = 50
_TRACK_ID = re.compile("[1-9][0-9]*")


class _Outline(NamedTuple):
    label: int
    points: NDArray[np.float64]
    """In shares of the width and height. A box has two."""
    score: float | None


class YoloLabels(AnnotationSet):
    priority = 10
    _images: dict[str, YoloImage]

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        names = self._open_folder() if path.is_dir() else self._open_description()
        self._images = {name: self._images[name] for name in sorted(self._images, key=natural_order)}
        self._pair_strays()
        self.entries = {name: f"{name}.txt" for name in self._images}
        self.frames = {name: image.frame for name, image in self._images.items() if image.frame}
        self.splits = {name: image.split for name, image in self._images.items()}
        self.absent_is_empty = not (self.frames or self.doubtful_frames)
        self._tracked = self._ends_in_track_ids()
        sample = [
            outline for outlines in islice(filter(None, self._readable_files()), _FILES_SNIFFED) for outline in outlines
        ]
        if sample and all(len(outline.points) == 2 for outline in sample):
            raise boxes_error(path)
        self.scored = any(outline.score is not None for outline in sample)
        if not names:
            used = {outline.label for outlines in self._readable_files() for outline in outlines}
            names = {label: str(label) for label in sorted(used)}
        threshold = f" with a confidence of at least {options.min_score:g}" if self.scored else ""
        self.set_categories(dict[Label, str](sorted(names.items())), f"YOLO polygons{threshold}")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if not path.is_dir():
            return is_yolo_description(path)
        texts = [file for file in list_files(path, [".txt"]) if Path(file).stem != CLASS_LIST]
        starts = [first_bytes(path / file)[:200] for file in sorted(texts)[:_FILES_SNIFFED]]
        numeric = sum(not start or bool(re.match(rb"\d+(\.0*)?[ \t]+-?[\d.]", start)) for start in starts)
        outlines = any(len(start.partition(b"\n")[0].split()) > 6 for start in starts)
        return 2 * numeric > len(starts) and not holds_weights(path) and (outlines or not _holds_mask_images(path))

    def location(self, name: str) -> Path:
        return self._images[name].labels if name in self._images else self.path

    def drawn_from(self, name: str) -> object:
        image = self._images[name]
        labels = file_sha256(image.labels) if image.labels.exists() else ""
        size = None
        with suppress(InputError):
            size = image.frame and image_size(image.frame)
        return labels, size

    def on_grid(self, prediction: Prediction, grid: PixelGrid, name: str) -> Prediction:
        """Shares of the width and height fit any grid, so a mask that was drawn without its image is stretched."""
        stretch = self.options.stretch or name not in self.frames
        return to_grid(prediction, grid.shape, self.location(name), stretch=stretch)

    def draw(self, name: str, grid: PixelGrid | None) -> DrawnAreas:
        image = self._images[name]
        shape = image_size(image.frame) if image.frame else grid.shape if grid else _SHAPE_WITHOUT_IMAGE
        if len(shape) != 2:
            raise InputError(f"{image.labels} holds 2D polygons, which cannot be compared with a volume.")
        counting = [
            one for one in self._outlines(image.labels) if one.score is None or one.score >= self.options.min_score
        ]
        polygons, scores = defaultdict(list), dict[Label, float]()
        for outline in counting:
            if len(outline.points) == 2:
                raise boxes_error(f"{image.labels} has a line that")
            if outline.label not in self.categories:
                raise InputError(
                    f"{image.labels} uses the class {outline.label}, but the classes that are named are "
                    f"{listed(self.categories)}. Add it to the names, which count from 0."
                )
            polygons[outline.label].append(outline.points * shape[::-1])
            if outline.score is not None:
                scores[outline.label] = max(scores.get(outline.label, 0), outline.score)
        require_drawable(len(counting), [one for own in polygons.values() for one in own], str(image.labels))
        return DrawnAreas(
            shape, {label: fill_as_ultralytics(outlines, shape) for label, outlines in polygons.items()}, scores
        )

    def _open_description(self) -> Mapping[int, str]:
        description = read_description(self.path)
        images, notices = list_images(self.path, description, self.options.prefer)
        if not images:
            named = listed(filter(None, [*description.train, *description.val, *description.test]))
            raise InputError(
                f"{self.path} names no folder of images that is there (it names {named or 'none'}). "
                "Give train and val as paths from the folder of that file, such as `val: valid/images`."
            )
        if not any(image.labels.exists() for image in images.values()):
            raise InputError(
                f"No image of {self.path} has a label file, such as {next(iter(images.values())).labels}. "
                "Each folder named images needs one named labels beside it."
            )
        self.notices += notices
        self.frames_folder = Path(os.path.commonpath([stem.parent for stem in images]))
        self._images = {stem.relative_to(self.frames_folder).as_posix(): image for stem, image in images.items()}
        return description.classes

    def _open_folder(self) -> Mapping[int, str]:
        """Ultralytics saves its predictions in `labels`, below the pictures that it draws."""
        folder = self.path / "labels" if (self.path / "labels").is_dir() else self.path
        files = {name: file for name, file in index_names(folder, suffixes=[".txt"]).items() if name != CLASS_LIST}
        frames: dict[str, Path] = {}
        for place in (frames_of(folder.absolute()), self.path):
            if not Names(frames, place, "frame").match(files):
                self.frames_folder, frames = place, index_files(place, self.options.prefer) if place.is_dir() else {}
        frames = frames if Names(frames, folder, "frame").match(files) else {}
        self._images = {
            name: YoloImage(frames.get(name), folder / files.get(name, f"{name}.txt")) for name in frames | files
        }
        return self._names_near(folder)

    def _pair_strays(self) -> None:
        """A label file that lies elsewhere than its frame belongs to the only frame of its name."""
        images = self._images
        unannotated = {name: one.frame for name, one in images.items() if one.frame and not one.labels.exists()}
        strays = [name for name, one in images.items() if one.frame is None]
        for stray, name in Names(unannotated, self.path, "frame").match(strays).items():
            images[name] = replace(images[name], labels=images.pop(stray).labels)
            del unannotated[name]
        if self.leave_out_doubtful([images[name].labels.name for name in strays if name in images], unannotated):
            self._images = {name: one for name, one in images.items() if name not in unannotated}

    def _ends_in_track_ids(self) -> bool:
        """Whether most lines end in a whole number that is no y at the lower edge. `track` writes its id there."""
        votes = []
        for image in islice((one for one in self._images.values() if one.labels.exists()), _FILES_SNIFFED):
            with suppress(InputError):
                for words in filter(None, map(str.split, read_lines(image.labels))):
                    is_y = len(words) % 2 and (self.role == "truth" or (words[-1] == "1" and "1" in words[2:-1:2]))
                    votes.append(bool(_TRACK_ID.fullmatch(words[-1])) and not is_y)
        return 2 * sum(votes) > len(votes)

    def _names_near(self, folder: Path) -> Mapping[int, str]:
        """The class names: from a list beside the labels, the `data.yaml` above them, or that of the truth."""
        for home in (folder, folder.absolute().parent):
            if (home / f"{CLASS_LIST}.txt").is_file():
                return dict(enumerate(filter(None, map(str.strip, read_lines(home / f"{CLASS_LIST}.txt")))))
        return described_names(folder) or truth_names(self.options.names_from)

    def _readable_files(self) -> Iterator[list[_Outline]]:
        """A file that cannot be read is passed over here, and reported when its turn comes."""
        for image in self._images.values():
            with suppress(InputError):
                yield self._outlines(image.labels)

    def _without_id(self, text: str) -> str:
        *words, last = text.split()
        return " ".join(words) if self._tracked and words and _TRACK_ID.fullmatch(last) else text

    def _outlines(self, path: Path) -> list[_Outline]:
        texts = enumerate(read_lines(path) if path.exists() else [], 1)
        outlines = (
            _parse(self._without_id(text), self.role, f"{path}, line {number}")
            for number, text in texts
            if text.strip()
        )
        return [outline for outline in outlines if outline]


def _parse(text: str, role: Role, source: str) -> _Outline | None:
    try:
        numbers = np.array(text.split(), dtype=np.float64)
    except ValueError:
        raise InputError(f"{source} holds something other than numbers with spaces between them. Correct it.") from None
    label, shares = numbers[0], numbers[1:]
    if not (0 <= label < 1e9 and label.is_integer()):
        raise InputError(f"{source} starts with {label:g}, which is no class number. Correct it.")
    score = None
    if len(shares) % 2 and role == "prediction":
        shares, score = shares[:-1], float(shares[-1])
    # A model's mask of a pixel or two has no outline, but Ultralytics still writes its line.
    if len(shares) < 4 and role == "prediction":
        return None
    if len(shares) % 2 or len(shares) < 4:
        raise InputError(
            f"{source} has {len(shares)} numbers after the class, which are no pairs of x and y. Correct it."
        )
    if not (np.abs(numbers[1:] - 0.5) <= 0.5 + _OVERSHOOT).all():
        raise InputError(f"{source} has numbers outside 0 to 1. Divide x by the image's width, and y by its height.")
    return _Outline(int(label), shares.reshape(-1, 2), score)


def _holds_mask_images(folder: Path) -> bool:
    """A folder of masks may hold a text file for each, with its box."""
    with suppress(InputError, ValueError):
        return read_mask(folder / min(list_files(folder, IMAGE_SUFFIXES))).probabilities is None
    return False
