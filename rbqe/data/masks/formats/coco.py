"""COCO files: a data set's annotations, or a model's results. Outlines are polygons or run lengths."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, PositiveInt

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import Mask
from rbqe.core.words import counted
from rbqe.data.folders import find_parts
from rbqe.data.io.documents import first_bytes, is_coco_file, read_json
from rbqe.data.io.images import SIDEWAYS, exif_orientation, image_size, require_within_limit, upright
from rbqe.data.masks.annotations.annotation_set import AnnotationSet, DrawnAreas, boxes_error
from rbqe.data.masks.annotations.drawing import as_polygon, fill_as_coco, from_run_lengths, require_drawable
from rbqe.data.masks.annotations.yolo_files import truth_names
from rbqe.data.masks.label_maps import Label
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role, image_name, index_frames, natural_order

_PHOTOS_SNIFFED = 2000
_Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
_Id = Annotated[int | str, Field(union_mode="left_to_right")]
"""Tools differ on 7 and "7"."""


@dataclass(frozen=True, slots=True)
class _Image:
    id: _Id
    file_name: str
    height: PositiveInt
    width: PositiveInt


@dataclass(frozen=True, slots=True)
class _Category:
    id: _Id
    name: _Text
    supercategory: _Text | None = None


@dataclass(frozen=True, slots=True)
class _Annotation:
    image_id: _Id
    category_id: _Id
    segmentation: list[Any] | dict[str, Any] | None = None
    score: FiniteFloat | None = None
    file_name: str | None = None
    bbox: Any = None


@dataclass(frozen=True)
class _CocoDocument:
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = field(default_factory=list)


class _Entry(NamedTuple):
    shape: tuple[int, ...] | None
    annotations: list[_Annotation]


class CocoFile(AnnotationSet):
    priority = 20

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        is_results = first_bytes(path).startswith(b"[")
        annotations = (
            read_json(path, list[_Annotation], "a COCO results file") if is_results else _document(path).annotations
        )
        if annotations and not any(annotation.segmentation for annotation in annotations):
            raise boxes_error(path)
        document = self._naming_document(annotations) if is_results else _document(path)
        self.scored = role == "prediction" and any(annotation.score is not None for annotation in annotations)
        self.absent_is_empty = document is None
        self._list_entries(annotations, document)
        if document and not is_results:
            self._find_frames()
        self._unrotated = options.unrotated or self._was_drawn_unrotated()
        kind = f"COCO results with a score of at least {options.min_score:g}" if self.scored else "COCO annotations"
        self.set_categories(self._categories(annotations, document), kind)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_coco_file(path) or (path.suffix.lower() == ".json" and first_bytes(path).startswith(b"["))

    def location(self, name: str) -> Path:
        return self.path

    def drawn_from(self, name: str) -> object:
        return self._records[name], self._orientation(name)

    def draw(self, name: str, grid: PixelGrid | None) -> DrawnAreas:
        shape, annotations = self._records[name]
        source = f"In {self.path}, {self.entries[name]}"
        shape = shape or _stated_shape(annotations[0], source) or (grid.shape if grid else None)
        if shape is None:
            raise InputError(f"{source} has no size. Give its COCO annotations as --truth, which state it.")
        require_within_limit(shape[0], shape[1], source)
        counting = [
            one for one in annotations if not self.scored or one.score is None or one.score >= self.options.min_score
        ]
        polygons: dict[Label, list[Any]] = defaultdict(list)
        for annotation in counting:
            if annotation.segmentation and isinstance(annotation.segmentation, list):
                polygons[annotation.category_id] += _polygons(annotation.segmentation, shape, source)
        require_drawable(len(counting), [one for outlines in polygons.values() for one in outlines], source)
        areas = {label: fill_as_coco(outlines, shape) for label, outlines in polygons.items() if outlines}
        scores: dict[Label, float] = {}
        for annotation in counting:
            label = annotation.category_id
            if annotation.segmentation and isinstance(annotation.segmentation, dict):
                areas[label] = _run_lengths(annotation, shape, source) | areas.get(label, False)
            if self.scored and annotation.score is not None:
                scores[label] = max(scores.get(label, 0), annotation.score)
        # Label Studio adds a rectangle around each outline that it imports.
        if not all(_surrounds(one.bbox, areas.get(one.category_id)) for one in counting if not one.segmentation):
            raise boxes_error(f"{source} has an object that")
        if (orientation := self._orientation(name)) != 1:
            areas = {label: upright(area, orientation) for label, area in areas.items()}
            shape = shape[::-1] if orientation in SIDEWAYS else shape
        return DrawnAreas(shape, areas, scores)

    def _orientation(self, name: str) -> int:
        """How the image's annotations must be turned, as an EXIF orientation."""
        if name not in self.frames or (orientation := exif_orientation(self.frames[name])) == 1:
            return 1
        return orientation if (self._unrotated if (told := self._tells(name, orientation)) is None else told) else 1

    def _tells(self, name: str, orientation: int) -> bool | None:
        """Whether an image was annotated as it is stored. Only the size of one that lies on its side tells."""
        shape = self._records[name].shape
        if orientation not in SIDEWAYS or not shape or shape[0] == shape[1]:
            return None
        height, width = image_size(self.frames[name])
        return (shape[0] > shape[1]) != (height > width)

    def _was_drawn_unrotated(self) -> bool:
        """Tools differ on whether they show a photo as its EXIF rotation says."""
        photos = [name for name, frame in self.frames.items() if frame.suffix.lower() in (".jpg", ".jpeg")]
        sample = {name: exif_orientation(self.frames[name]) for name in photos[:: len(photos) // _PHOTOS_SNIFFED + 1]}
        told = {name: self._tells(name, orientation) for name, orientation in sample.items() if orientation != 1}
        if told and set(told.values()) == {None}:
            self.notices.append(
                f"Some photos of {self.path}, such as {next(iter(told))}, have an EXIF rotation. Their outlines are "
                "taken as drawn on the rotated photo. If your tool ignores that rotation, pass --unrotated."
            )
        return True in told.values()

    def _naming_document(self, results: list[_Annotation]) -> _CocoDocument | None:
        """The annotations whose images a results file refers to by number: the truth, or a file beside it."""
        truth = self.options.names_from
        files = [part.masks for part in find_parts(truth)] or [truth] if truth else []
        files = list(filter(is_coco_file, files)) or sorted(filter(is_coco_file, self.path.parent.glob("*.json")))
        wanted = {result.image_id for result in results}
        if any(result.file_name for result in results):
            return None
        fitting = [file for file in files if wanted <= {image.id for image in _document(file).images}]
        if len(fitting) > 1:
            raise InputError(
                f"{self.path} refers to images by number, and both {fitting[0]} and {fitting[1]} have those numbers. "
                "Give the one that the model was run on as --truth."
            )
        if not fitting and any(isinstance(number, int) for number in wanted):
            self.notices.append(
                f"{self.path} refers to images by number, and no COCO annotations at hand have all those numbers. "
                "Each number is taken for the image's name. To name them properly, give the annotations as --truth."
            )
        return _document(fitting[0]) if fitting else None

    def _list_entries(self, annotations: list[_Annotation], document: _CocoDocument | None) -> None:
        files: list[tuple[Label, str, tuple[int, int] | None]]
        if document:
            files = [(image.id, image.file_name, (image.height, image.width)) for image in document.images]
        else:
            named = {one.image_id: one.file_name or str(one.image_id) for one in annotations}
            files = [(image_id, file_name, None) for image_id, file_name in named.items()]
        by_id: dict[Label, _Entry] = {}
        entries: dict[str, str] = {}
        self._records: dict[str, _Entry] = {}
        for image_id, file_name, shape in files:
            name = image_name(file_name)
            if image_id in by_id or name in entries:
                twice = f"the image id {image_id}" if image_id in by_id else f"the image {name}"
                raise InputError(f"{self.path} lists {twice} twice, so its annotations are ambiguous. Export it again.")
            entries[name] = file_name
            by_id[image_id] = self._records[name] = _Entry(shape, [])
        self.entries = {name: entries[name] for name in sorted(entries, key=natural_order)}
        for annotation in annotations:
            by_id.get(annotation.image_id, _Entry(None, [])).annotations.append(annotation)
        if strays := sum(annotation.image_id not in by_id for annotation in annotations):
            message = f"{self.path} has {counted(strays, 'annotation')} whose image_id is not among its images."
            if strays == len(annotations):
                raise InputError(f"{message} Export it again.")
            self.notices.append(f"{message} They are left out.")
        if document and not entries:
            raise InputError(f"{self.path} lists no image. Export it again.")

    def _categories(self, annotations: list[_Annotation], document: _CocoDocument | None) -> Mapping[Label, str]:
        used = {annotation.category_id for annotation in annotations}
        if not (document and document.categories):
            if names := self._yolo_names(annotations, used):
                return names
            return {label: str(label) for label in sorted(used, key=str)}
        # Roboflow adds a parent of all classes, which nothing is labelled as.
        parents = {one.supercategory for one in document.categories if one.supercategory != one.name}
        labelled = used | {annotation.category_id for annotation in document.annotations}
        categories = {one.id: one.name for one in document.categories if one.id in labelled or one.name not in parents}
        if unknown := sorted(used - set(categories), key=str):
            raise InputError(
                f"{self.path} uses the category_id {unknown[0]}, which is not among the categories "
                f"({', '.join(map(str, list(categories)[:8]))}). One side may count from 0, the other from 1."
            )
        return categories

    def _yolo_names(self, results: list[_Annotation], used: set[int | str]) -> Mapping[Label, str]:
        """The classes of a truth in YOLO's format count from 0. Ultralytics' predictions.json counts them from 1."""
        names = truth_names(self.options.names_from)
        firsts = [first for first in (0, 1) if used <= {label + first for label in names}]
        if len(firsts) > 1 and not any(result.file_name for result in results):
            self.notices.append(f"{self.path} does not show whether its classes count from 0. They are read as if so.")
            firsts = [0]
        return {label + firsts[-1]: name for label, name in names.items()} if names and firsts else {}

    def _find_frames(self) -> None:
        home, subset = self.path.parent, self.path.stem.rpartition("_")[2]
        files = {name: f"{name}{PurePosixPath(file).suffix}" for name, file in self.entries.items()}
        roots = [home, home.parent] if home.name.lower() == "annotations" else [home]
        for root in roots:
            for folder in (root / "images" / subset, root / subset, root, root / "images", root / "data"):
                if any(os.path.isfile(folder / file) for file in list(files.values())[:20]):  # noqa: PTH113
                    self.frames_folder = folder
                    self.frames = {name: folder / file for name, file in files.items()}
                    return
        # Label Studio names its own addresses, and CVAT exports the images only if it is asked to.
        if (folder := roots[-1] / "images").is_dir():
            frames = index_frames(folder, self.options.prefer)
            if partners := Names(frames, folder, "frame").match(files):
                self.frames_folder, self.frames = folder, {name: frames[own] for name, own in partners.items()}


def _document(path: Path) -> _CocoDocument:
    status = path.stat()
    return _cached_document(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _cached_document(path: Path, modified: int, size: int) -> _CocoDocument:
    return read_json(path, _CocoDocument, "a COCO file")


def _surrounds(box: Any, area: Mask | None) -> bool:
    match box:
        case [float() | int() as x, float() | int() as y, float() | int() as width, float() | int() as height] if (
            area is not None and np.isfinite(box).all()
        ):
            return bool(area[max(int(y), 0) : int(y + height) + 1, max(int(x), 0) : int(x + width) + 1].any())
    return False


def _polygons(segmentation: list[Any], shape: tuple[int, ...], source: str) -> Iterator[Any]:
    """A lone polygon is sometimes saved without the list around it. Two points enclose nothing."""
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    for polygon in (as_polygon(outline, shape, source) for outline in outlines):
        if len(polygon) > 2 and 0 < polygon.max() <= 1 < min(shape) and np.any(polygon % 1):
            raise InputError(f"{source} has an outline in shares from 0 to 1. COCO's points are in pixels.")
        if len(polygon) > 2:
            yield polygon


def _stated_shape(annotation: _Annotation, source: str) -> tuple[int, int] | None:
    if not isinstance(annotation.segmentation, dict):
        return None
    match annotation.segmentation.get("size"):
        case [int() | float() as height, int() | float() as width] if 1 <= height < 1e9 and 1 <= width < 1e9:
            return int(height), int(width)
    raise InputError(f"{source} has run lengths without a size of [height, width]. Export it again.")


def _run_lengths(annotation: _Annotation, shape: tuple[int, ...], source: str) -> Mask:
    assert isinstance(annotation.segmentation, dict)
    counts, stated = annotation.segmentation.get("counts"), _stated_shape(annotation, source)
    if stated != shape:
        raise InputError(
            f"{source} has a mask of height and width {stated}, but the image has {shape}. Export it again."
        )
    valid = isinstance(counts, str) or (isinstance(counts, list) and all(isinstance(run, int) for run in counts))
    return from_run_lengths(counts if valid and counts else [], shape, source)
