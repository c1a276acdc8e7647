"""A LabelMe folder: one JSON file of shapes for each annotated image."""

import base64
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BeforeValidator, Field, PositiveInt

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Mask
from rbqe.data.io.documents import first_bytes, read_json
from rbqe.data.io.images import decode_picture, decoding, image_size, require_within_limit
from rbqe.data.masks.annotations.annotation_set import BACKGROUND_NAMES, AnnotationSet, DrawnAreas, boxes_error
from rbqe.data.masks.annotations.drawing import Polygon, as_polygon, require_drawable
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role, index_frames, index_names, list_files, natural_order

_LINE_WIDTH, _POINT_RADIUS = 10, 5
"""LabelMe's own, in pixels."""
_POINTS_NEEDED = {
    "polygon": 3,
    "oriented_rectangle": 4,
    "rectangle": 2,
    "circle": 2,
    "mask": 2,
    "line": 2,
    "linestrip": 2,
}
_FILES_SNIFFED = 5


@dataclass(frozen=True, slots=True)
class _Shape:
    label: Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]
    points: list[Any]
    shape_type: str | None = None
    mask: str | None = None


@dataclass(frozen=True)
class _LabelMeDocument:
    shapes: list[_Shape]
    height: Annotated[PositiveInt | None, Field(alias="imageHeight")] = None
    width: Annotated[PositiveInt | None, Field(alias="imageWidth")] = None
    image_path: Annotated[str | None, Field(alias="imagePath")] = None


class _Summary(NamedTuple):
    image_path: str | None
    shapes: set[tuple[str, str | None]]
    """Their labels and kinds."""


class LabelMeFolder(AnnotationSet):
    priority = 10

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        self.frames_folder, self.frames = path, index_frames(path, options.prefer)
        files = index_names(path, suffixes=[".json"])
        # A file that bears an image's name is its annotation, however damaged. Others may be settings.
        self._files = {name: file for name, file in files.items() if name in self.frames or _is_labelme(path / file)}
        documents = dict(self._documents())
        self._pair_with_frames(documents)
        entries = {name: frame.relative_to(path).as_posix() for name, frame in self.frames.items()} | self._files
        self.entries = {name: entries[name] for name in sorted(entries, key=natural_order)}
        self.absent_is_empty = not (self.frames or self.doubtful_frames)
        self.set_categories({label: label for label in sorted(self._labels_in_use(documents))}, "LabelMe shapes")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        files = sorted(list_files(path, [".json"]))[:_FILES_SNIFFED] if path.is_dir() else []
        return any(_is_labelme(path / file) for file in files)

    def drawn_from(self, name: str) -> object:
        return file_sha256(self.location(name))

    def draw(self, name: str, grid: PixelGrid | None) -> DrawnAreas:
        path = self.location(name)
        if name not in self._files:
            return DrawnAreas(image_size(path), {})
        document = read_json(path, _LabelMeDocument, "a LabelMe file")
        if document.height and document.width:
            size: tuple[int, ...] = (document.height, document.width)
        elif name in self.frames or grid:
            size = grid.shape if grid and name not in self.frames else image_size(self.frames[name])
        else:
            raise InputError(f"{path} gives no imageHeight and imageWidth. Keep its image beside it.")
        require_within_limit(size[0], size[1], path)
        outlines = [as_polygon(shape.points, size, str(path)) for shape in document.shapes]
        require_drawable(len(outlines), [outline for outline in outlines if len(outline)], str(path))
        # As in LabelMe's own label maps, a later shape takes its pixels from all earlier ones.
        labels, canvas = list(dict.fromkeys(shape.label for shape in document.shapes)), Image.new("I", size[::-1])  # type: ignore[arg-type]
        for shape, points in zip(document.shapes, outlines, strict=True):
            _paint(canvas, shape, points, 0 if shape.label in BACKGROUND_NAMES else 1 + labels.index(shape.label), path)
        painted = np.asarray(canvas)
        return DrawnAreas(size, {label: painted == number for number, label in enumerate(labels, 1)})

    def _documents(self) -> Iterator[tuple[str, _Summary]]:
        """LabelMe keeps no list of classes, so every file is read. A damaged one is reported when its turn comes."""
        for name, file in self._files.items():
            with suppress(InputError):
                document = read_json(self.path / file, _LabelMeDocument, "a LabelMe file")
                yield name, _Summary(document.image_path, {(one.label, one.shape_type) for one in document.shapes})

    def _pair_with_frames(self, documents: Mapping[str, _Summary]) -> None:
        """Give a file the name of its frame: the one beside it, the one that it names, or the only one of its name."""
        frames = {os.path.abspath(frame): name for name, frame in self.frames.items()}  # noqa: PTH100
        apart = [name for name in self._files if name not in self.frames]
        # A folder of annotations alone, such as `json`, names no patient. Of two namesakes, neither is paired.
        with_frames = {name.rpartition("/")[0] for name in self.frames}
        stems = Counter(name.rpartition("/")[2] for name in self._files)
        sought = {
            name: name if folder in with_frames or stems[stem] > 1 else stem
            for name, (folder, _, stem) in ((name, name.rpartition("/")) for name in apart)
        }
        namesakes = Names(self.frames, self.path, "frame").match(sought.values())
        for name in apart:
            stored = (documents[name].image_path or "" if name in documents else "").replace("\\", "/")
            named = frames.get(os.path.abspath((self.path / self._files[name]).parent / stored))  # noqa: PTH100
            if (frame := named or namesakes.get(sought[name])) in self._files:
                raise InputError(
                    f"In {self.path}, both {self._files[name]} and {self._files[frame]} annotate {frame}. Remove one."
                )
            if frame:
                self._files[frame] = self._files.pop(name)
        unannotated = {name: frame for name, frame in self.frames.items() if name not in self._files}
        if self.leave_out_doubtful([self._files[name] for name in apart if name in self._files], unannotated):
            self.frames = {name: frame for name, frame in self.frames.items() if name in self._files}

    def _labels_in_use(self, documents: Mapping[str, _Summary]) -> set[str]:
        shapes = {shape for document in documents.values() for shape in document.shapes}
        if {kind for _, kind in shapes} == {"rectangle"}:
            raise boxes_error(self.path)
        return {label for label, _ in shapes}


def _is_labelme(path: Path) -> bool:
    start = first_bytes(path)
    return start.startswith(b"{") and (b'"shapes"' in start or b'"imageData"' in start)


def _paint(canvas: Image.Image, shape: _Shape, points: Polygon, value: int, path: Path) -> None:
    from PIL import ImageDraw

    kind, xy, pen = shape.shape_type or "polygon", list(map(tuple, points.tolist())), ImageDraw.Draw(canvas)
    if kind not in (*_POINTS_NEEDED, "point"):
        raise InputError(f"{path} has a shape of the type {kind!r}, which is no area. Draw it as a polygon.")
    if len(xy) < _POINTS_NEEDED.get(kind, 1):
        raise InputError(f"{path} has a {kind} of only {len(xy)} points, labelled {shape.label}. Remove it.")
    if kind in ("circle", "point"):
        (x, y), radius = xy[0], math.dist(*xy[:2]) if kind == "circle" else _POINT_RADIUS
        pen.ellipse([x - radius, y - radius, x + radius, y + radius], outline=value, fill=value)
    elif kind == "rectangle":
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], outline=value, fill=value)
    elif kind in ("line", "linestrip"):
        pen.line(xy, fill=value, width=_LINE_WIDTH)
    elif kind == "mask":
        left, top = points.min(axis=0).astype(int).tolist()
        canvas.paste(value, (left, top), Image.fromarray(_patch(shape, path)))
    else:
        pen.polygon(xy, outline=value, fill=value)


def _patch(shape: _Shape, path: Path) -> Mask:
    """The PNG that LabelMe's AI-mask tool stores for the inside of a box."""
    source = f"the mask of {shape.label} in {path}"
    with decoding(source):
        return np.atleast_3d(decode_picture(base64.b64decode(shape.mask or ""), source).pixels)[..., 0] > 0
