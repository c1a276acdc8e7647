"""From what a user's function returns, or a client uploads, to masks by class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Masks, Prediction, as_prediction, squeezed
from rbqe.core.words import listed
from rbqe.data.io.images import Picture, as_array
from rbqe.data.masks.binary import plane_mask
from rbqe.data.masks.colours import SAME_PAINT
from rbqe.data.masks.label_maps import Classes, Label, channels_in_order, colour_of, labelled
from rbqe.data.masks.pixel_rule import PixelRule
from rbqe.data.masks.planes import flatten

_MOST_COLOURS = 4
_MOST_UNUSED = 3
"""With more maps beside those of the classes, the array is more likely a volume."""


def as_masks(answer: Any, classes: Classes, ignore: Sequence[Label] = ()) -> Masks:
    """Take a mask, probabilities, a label map, a map for each class, a `Prediction`, a `Picture`, or a dict by class.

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
        return {str(name): as_prediction(_plain(answer[name])) for name in classes or answer}
    if isinstance(answer := _plain(answer), np.ndarray) and (maps := _class_maps(answer)) is not None:
        return _of_class_maps(maps, classes)
    labels = [label for own in classes.values() for label in own]
    if labels and (picture := _label_map(answer, labels)):
        masks = PixelRule("", classes, list(ignore)).apply(picture, "The mask")
        if not all(mask.empty for mask in masks.values()) or _is_without_them(picture, labels):
            return masks
    mask = plane_mask(flatten(answer), answer, "The mask") if isinstance(answer, Picture) else as_prediction(answer)
    return {next(iter(classes)) if len(classes) == 1 else "": mask}


def _plain(answer: Any) -> Any:
    return answer if isinstance(answer, Picture | Prediction) else as_array(answer)


def _class_maps(array: NDArray[Any]) -> NDArray[Any] | None:
    """Classes × height × width, if that is what the array can be. A volume of labels or a colour picture cannot."""
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    is_stack = array.ndim == 3 and len(array) > 1 and array.shape[2] > _MOST_COLOURS
    return array if is_stack and (array.dtype.kind in "bf" or (array.dtype.kind in "iu" and array.max() <= 1)) else None


def _of_class_maps(maps: NDArray[Any], classes: Classes) -> Masks:
    """Maps that add up to 1 compete for each pixel, as after a softmax. Others are each cut at one half."""
    is_hard, maps = maps.dtype.kind != "f", maps.astype(np.float32)
    if fault := Prediction(maps[0] > 0.5, maps.min(axis=0)).fault or Prediction(maps[0] > 0.5, maps.max(axis=0)).fault:
        raise InputError(f"{fault} Logits need a softmax or a sigmoid first.")
    exclusive = bool(np.abs(maps.sum(axis=0) - 1).max() < 0.01)
    channels = channels_in_order(classes, len(maps)) or {
        name: [label for label in labels if isinstance(label, int) and label < len(maps)]
        for name, labels in classes.items()
    }
    if len(classes) < 2 and len(maps) == 2 and exclusive and not any(channels.values()):
        channels = {next(iter(classes), ""): [1]}
    elif not (channels and all(channels.values())) or (not exclusive and len(maps) > _MOST_UNUSED + len(classes)):
        raise InputError(
            f"It gave an array of shape {maps.shape}. If those are the maps of {len(maps)} classes, name each class "
            "with the number of its map, as in --classes liver=1,tumour=2. A volume needs a spacing for each axis."
        )
    winner, masks = maps.argmax(axis=0) if exclusive else None, {}
    for name, own in channels.items():
        chances = np.minimum(maps[own].sum(axis=0), 1) if exclusive else maps[own].max(axis=0)
        mask = chances > 0.5 if winner is None else labelled(winner, own)
        masks[name] = Prediction(mask, None if is_hard else chances)
    return masks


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
