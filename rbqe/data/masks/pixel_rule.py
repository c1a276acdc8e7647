"""How the pixels of a folder's mask files are read. `survey.py` chooses the rule, once for the folder."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Masks, Prediction
from rbqe.data.io.images import Picture
from rbqe.data.masks.binary import plane_mask
from rbqe.data.masks.colours import BLACK, find_paints, nearest_paint
from rbqe.data.masks.label_maps import Classes, Label, labelled_areas
from rbqe.data.masks.planes import LabelMapError, flatten

_EDGE_SHARE = 0.02
"""Of a picture in colour, this much may be the blend at an object's edge."""


@dataclass(frozen=True)
class PixelRule:
    description: str
    classes: Classes = field(default_factory=dict)
    """With none, each file is one mask."""
    ignore: list[Label] = field(default_factory=list)
    name: str = ""
    """Of that one mask."""
    soft: bool = False
    """Every grey file is a probability map, even one of only 0 and 1."""
    never_labels: bool = False
    """A grey file that looks like a label map is a probability map."""
    any_colour: bool = False
    """Several colours on black are one object."""
    two_labels: tuple[Label, Label] | None = None
    """The background and the object, in a folder that has no 0 or black."""
    object_value: int | None = None
    """The one value beside 0 in the folder. A file of nothing else is a full mask, not a faint map."""

    def apply(self, picture: Picture, source: object) -> Masks:
        if not (self.classes or self.ignore):
            return {self.name: self._one_mask(picture, None, source)}
        *areas, ignored = labelled_areas(picture, [*self.classes.values(), self.ignore], source)
        masks = dict(zip(self.classes, map(Prediction, areas), strict=True))
        masks = masks or {self.name: self._one_mask(picture, ignored, source)}
        return {name: mask.without(ignored) for name, mask in masks.items()} if self.ignore else masks

    def _one_mask(self, picture: Picture, ignored: Mask | None, source: object) -> Prediction:
        plane = flatten(picture)
        if self.two_labels:
            return Prediction(_on_background(Picture(plane, lossy=picture.lossy), self.two_labels, ignored, source))
        if ignored is not None:
            plane = plane.copy()
            plane[ignored] = 0
        try:
            mask = plane_mask(plane, picture, source, soft=self.soft)
        except LabelMapError:
            if plane.ndim == 2 and self.never_labels:
                return plane_mask(plane, picture, source, soft=True)
            if plane.ndim == 3 and self.any_colour and (area := _any_paint(plane, picture.lossy)) is not None:
                return Prediction(area)
            raise
        if self.object_value and plane.flat[0] == self.object_value and (plane == self.object_value).all():
            return Prediction(np.ones_like(mask.mask))
        return mask


def _on_background(picture: Picture, labels: tuple[Label, Label], ignored: Mask | None, source: object) -> Mask:
    background, found = labelled_areas(picture, [[label] for label in labels], source)
    other = ~(background | found) if ignored is None else ~(background | found | ignored)
    if other.mean() > (_EDGE_SHARE if picture.pixels.ndim == 3 else 0):
        raise InputError(
            f"{source} holds other labels than the background {labels[0]} and the object {labels[1]} of the files "
            f"beside it. Name the classes to score, as in --classes 'object={labels[1]}'."
        )
    return found


def _any_paint(colours: NDArray[Any], lossy: bool) -> Mask | None:
    paints = find_paints(colours, lossy)
    return None if paints is None else nearest_paint(colours, [BLACK, *paints]) > 0
