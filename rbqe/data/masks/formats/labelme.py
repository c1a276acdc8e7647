"""A LabelMe folder: one JSON file of shapes for each annotated image."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
from rbqe.data.masks.label_maps import Label
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role, index_frames, index_names, list_files, natural_order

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


class LabelMeFolder(AnnotationSet):
    priority = 10

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        self.frames_folder, self.frames = path, index_frames(path, options.prefer)
        files = index_names(path, suffixes=[".json"])
        # A file that bears an image's name is its annotation, however damaged. Others may be settings.
        self._files = {name: file for name, file in files.items() if name in self.frames or _is_labelme(path / file)}
        entries = {name: frame.relative_to(path).as_posix() for name, frame in self.frames.items()} | self._files
        self.entries = {name: entries[name] for name in sorted(entries, key=natural_order)}
        self.absent_is_empty = not self.frames
        self.set_categories({label: label for label in sorted(self._labels_in_use())}, "LabelMe shapes")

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
        canvases: dict[Label, Image.Image] = {}
        for shape, points in zip(document.shapes, outlines, strict=True):
            # People cut holes by drawing the background on top.
            if shape.label in BACKGROUND_NAMES:
                for canvas in canvases.values():
                    _paint(canvas, shape, points, 0, path)
                continue
            if shape.label not in canvases:
                canvases[shape.label] = Image.new("L", (size[1], size[0]))
            _paint(canvases[shape.label], shape, points, 1, path)
        return DrawnAreas(size, {label: np.asarray(canvas) > 0 for label, canvas in canvases.items()})

    def _labels_in_use(self) -> set[str]:
        """LabelMe keeps no list of classes, so every file is read. A damaged one is reported when its turn comes."""
        labels, kinds = set(), set()
        for file in self._files.values():
            try:
                shapes = read_json(self.path / file, _LabelMeDocument, "a LabelMe file").shapes
            except InputError:
                continue
            labels |= {shape.label for shape in shapes}
            kinds |= {shape.shape_type for shape in shapes}
        if kinds == {"rectangle"}:
            raise boxes_error(self.path)
        return labels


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
