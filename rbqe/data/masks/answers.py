"""From what a user's function returns, or a client uploads, to masks by class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Masks, Prediction, as_prediction, squeezed
from rbqe.core.words import listed
from rbqe.data.io.images import Picture
from rbqe.data.masks.binary import plane_mask
from rbqe.data.masks.colours import SAME_PAINT
from rbqe.data.masks.label_maps import Classes, Label, colour_of
from rbqe.data.masks.pixel_rule import PixelRule
from rbqe.data.masks.planes import flatten


def as_masks(answer: Any, classes: Classes, ignore: Sequence[Label] = ()) -> Masks:
    """Take a mask, probabilities, a label map, a `Prediction`, a `Picture`, or a dict of masks by class.

    One mask stands for the class where there is only one. A class with no labels is never looked up in a label map.

    >>> as_masks(np.array([[0, 1, 2]]), {"tumour": [2]})["tumour"].mask
    array([[False, False,  True]])
    >>> as_masks(np.array([[0, 1, 1]]), {"polyp": [255]})["polyp"].mask
    array([[False,  True,  True]])
    """
    if isinstance(answer, Mapping):
        if missing := [name for name in classes if name not in answer]:
            raise InputError(f"It gave no mask for the class {missing[0]!r}.")
        if not answer:
            raise InputError("It gave no mask for any class.")
        return {str(name): as_prediction(answer[name]) for name in classes or answer}
    labels = [label for own in classes.values() for label in own]
    if labels and (picture := _label_map(answer, labels)):
        masks = PixelRule("", classes, list(ignore)).apply(picture, "The mask")
        if not all(mask.empty for mask in masks.values()) or _is_without_them(picture, labels):
            return masks
    mask = plane_mask(flatten(answer), answer, "The mask") if isinstance(answer, Picture) else as_prediction(answer)
    return {next(iter(classes)) if len(classes) == 1 else "": mask}


def _label_map(answer: Any, labels: Sequence[Label]) -> Picture | None:
    """None for booleans and fractions, which are never labels."""
    if isinstance(answer, Picture | Prediction):
        return answer if isinstance(answer, Picture) and answer.pixels.dtype.kind in "iu" else None
    array = np.asarray(answer)
    if array.dtype.kind not in "iu":
        return None
    in_colour = array.shape[2:] == (3,) and any(isinstance(label, str) for label in labels)
    return Picture(array if in_colour else squeezed(array, 2))


def _is_without_them(picture: Picture, labels: Sequence[Label]) -> bool:
    """Whether a map that holds none of the labels really lacks those classes. If not, it is a plain mask.

    Labels are small numbers, visible greys or colours, and one model does not mix them.
    """
    values = picture.pixels if picture.palette is not None else flatten(picture)
    highest = int(values.max())
    if not highest:
        return True
    if values.ndim == 3 or picture.palette is not None:
        return picture.palette is not None or any(isinstance(label, str) and colour_of(label) for label in labels)
    numbers = [label for label in labels if isinstance(label, int)]
    if highest != 255 and numbers and (highest >= SAME_PAINT or min(numbers) < SAME_PAINT):
        return True
    if picture.lossy or not np.any((values > 0) & (values < highest)):
        return False
    if numbers and highest == 255:
        return True
    raise InputError(
        f"Its label map holds the values {listed(np.unique(values))}, but the classes have the labels "
        f"{listed(labels)}. Use those labels, or give a mask for each class by its name."
    )
