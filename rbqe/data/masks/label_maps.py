"""Labels: how users name them, and which pixels of a file carry them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask
from rbqe.data.io.images import Picture
from rbqe.data.masks.colours import SAME_PAINT, Colour, find_paints, is_near, nearest_paint

Label: TypeAlias = int | str
"""A grey value, palette index or class number; a colour such as `#ff0000`; or the name that a file gives a class."""
Classes: TypeAlias = dict[str, list[Label]]
"""Each class's labels."""

_LABEL = re.compile(r"([0-9]{1,9})|#[0-9a-fA-F]{6}|[^\W\d][^=]*")


def parse_classes(specs: Sequence[str]) -> Classes:
    """Read the text of `--classes`. A name alone picks the class of that name from annotations.

    >>> parse_classes(["liver=1+2, tumour=2", "stent=#ff0000,Pothole"])
    {'liver': [1, 2], 'tumour': [2], 'stent': ['#ff0000'], 'Pothole': ['Pothole']}
    """
    classes: Classes = {}
    for item in _items(specs):
        name, equals, text = (part.strip() for part in item.partition("="))
        labels = _labels(text if equals else name)
        if not name or ":" in name or not labels or (not equals and (labels != [name] or name.startswith("#"))):
            raise InputError(
                f"--classes cannot use {item.strip()!r}. Give NAME=LABEL for each class, as in liver=1,tumour=2. "
                "A label is a number, a colour (#ff0000) or a class name in your annotations, and + joins several."
            )
        if name.casefold() in map(str.casefold, classes):
            raise InputError(f"--classes names {name!r} twice. Join its labels with +, as in {name}=1+2.")
        classes[name] = labels
    return classes


def parse_ignore(specs: Sequence[str]) -> list[Label]:
    """Read the text of `--ignore`.

    >>> parse_ignore(["255", "#e0e0c0, blurred"])
    [255, '#e0e0c0', 'blurred']
    """
    if wrong := [item for item in _items(specs) if not _labels(item)]:
        raise InputError(
            f"--ignore cannot use {wrong[0].strip()!r}. Give a number such as 255, a colour such as '#e0e0c0', "
            "or a class name in your annotations."
        )
    return [label for item in _items(specs) for label in _labels(item)]


def channels_in_order(
    classes: Mapping[str, Sequence[Label]], channels: int, background: bool = False
) -> dict[str, list[int]] | None:
    """Each class's channels, where its labels cannot be channels' numbers, as greys, colours and names cannot.

    Numbers then take the channels in rising order, and other labels as they are listed. One channel more than there
    are labels is the background's, and comes first. With `background` there must be such a channel.

    >>> channels_in_order({"a": [1], "b": [2]}, 2), channels_in_order({"a": [1], "b": [2]}, 3)
    ({'a': [0], 'b': [1]}, None)
    """
    own = {name: list(labels or [name]) for name, labels in classes.items()}
    labels = list(dict.fromkeys(label for each in own.values() for label in each))
    if all(isinstance(label, int) for label in labels):
        labels.sort()
    first, counted_from_one = channels - len(labels), labels == list(range(1, channels + 1))
    are_channels = any(str(label) in map(str, range(channels)) for label in labels) and not counted_from_one
    if len(labels) < 2 or are_channels or first not in (1, int(background)):
        return None
    return {name: sorted(first + labels.index(label) for label in each) for name, each in own.items()}


def colour_of(label: Label) -> Colour | None:
    """A number is a grey. A class name has no colour."""
    if isinstance(label, int):
        return (label,) * 3
    return tuple(bytes.fromhex(label[1:])) if re.fullmatch("#[0-9a-fA-F]{6}", label) else None


def label_of(colour: Colour) -> Label:
    return colour[0] if len(set(colour)) == 1 else "#" + bytes(colour).hex()


def labelled(values: NDArray[Any], labels: Iterable[int]) -> Mask:
    """Where an array of any shape holds one of the labels. `np.isin` would take eight bytes for each voxel."""
    mask = np.zeros(values.shape, dtype=bool)
    for label in labels:
        mask |= values == label
    return mask


def labelled_areas(picture: Picture, groups: Sequence[Sequence[Label]], source: object) -> list[Mask]:
    """The pixels of each group of labels. A label means the same whichever other labels the file holds."""
    pixels = picture.pixels
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, np.rint(pixels)):
        raise InputError(f"{source} holds fractions, not labels. Leave out --classes, or save each pixel's class.")
    if picture.lossy:
        picture = _restored(picture, [label for group in groups for label in group], source)
    nothing = np.zeros(pixels.shape[:2], dtype=bool)
    return [np.logical_or.reduce([_labelled(picture, label) for label in group] or [nothing]) for group in groups]


def _items(specs: Sequence[str]) -> list[str]:
    return list(filter(str.strip, re.split("[,;]", ",".join(specs))))


def _labels(text: str) -> list[Label]:
    """Nothing if any of them is malformed."""
    found = [_LABEL.fullmatch(label.strip()) for label in text.split("+")]
    return [int(one[1]) if one[1] else one[0] for one in found if one] if all(found) else []


def _restored(picture: Picture, labels: Sequence[Label], source: object) -> Picture:
    """A compressed picture with each pixel set back to the colour that it was painted in."""
    named = [colour for colour in map(colour_of, labels) if colour and max(colour) < 256]
    pixels = np.atleast_3d(picture.pixels)
    pixels = np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]])
    if any(0 < max(colour) <= SAME_PAINT for colour in named):
        # Such labels survive only in a file that is in truth lossless, as a WebP can be.
        paints = None
        if len(np.unique(picture.pixels)) <= 1 + 3 * len(labels):
            return picture
    else:
        paints = find_paints(pixels, lossy=True)
    if paints is None:
        raise InputError(
            f"{source} is compressed with loss, which changes its labels. Save label maps as PNG. "
            "A JPEG can only hold colours that are far apart, such as --classes 'a=#ff0000,b=#00ff00'."
        )
    # A thin object has no flat inside by which its paint would be found.
    paints += [colour for colour in named if _occurs(pixels, colour) and not any(is_near(colour, p) for p in paints)]
    meant = [min(named, key=lambda colour: np.abs(np.subtract(colour, paint)).sum(), default=paint) for paint in paints]
    palette = [colour if is_near(colour, paint) else paint for colour, paint in zip(meant, paints, strict=True)]
    return Picture(np.array(palette, dtype=np.uint8)[nearest_paint(pixels, paints)])


def _occurs(pixels: NDArray[np.uint8], colour: Colour) -> bool:
    low, high = (tuple(value + shift for value in colour) for shift in (-SAME_PAINT, SAME_PAINT))
    return len(set(colour)) > 1 and cv2.countNonZero(cv2.inRange(pixels, low, high)) > 8


def _labelled(picture: Picture, label: Label) -> Mask:
    if picture.palette is None:
        return _matching(np.atleast_3d(picture.pixels), label)
    colours = picture.palette[:, :3]
    # An encoder may pack a grey image into a palette, in any order.
    packed_grey = colours.any() and (colours == colours[:, :1]).all()
    if isinstance(label, int) and not packed_grey:
        return labelled(picture.pixels, [label])
    return _matching(picture.palette, label)[picture.pixels]


def _matching(colours: NDArray[Any], label: Label) -> Mask:
    """The last axis holds grey or RGB, with or without alpha."""
    channels, wanted = colours.shape[-1], colour_of(label)
    if wanted is None:
        return np.zeros(colours.shape[:-1], dtype=bool)
    if colours.dtype == np.bool_ and wanted == (255, 255, 255):
        wanted = (1, 1, 1)
    tests = {(channel if channels >= 3 else 0, value) for channel, value in enumerate(wanted)}
    found = np.logical_and.reduce([labelled(colours[..., channel], [value]) for channel, value in tests])
    return found & (colours[..., -1] > 0) if channels in (2, 4) else found
