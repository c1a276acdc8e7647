"""Masks with several classes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.prediction import Mask, Prediction
from rbqe.data.io.images import Picture, read_picture

Classes: TypeAlias = dict[str, list[int | str]]
"""Each class's labels. A number is a grey value or a palette index, and text is a colour such as `#ff0000`."""


def parse_classes(specs: Sequence[str]) -> Classes:
    """
    >>> parse_classes(["liver=1+2, tumour=2", "stent=#ff0000"])
    {'liver': [1, 2], 'tumour': [2], 'stent': ['#ff0000']}
    """
    classes: Classes = {}
    for item in filter(str.strip, re.split("[,;]", ",".join(specs))):
        name, _, text = (part.strip() for part in item.partition("="))
        labels = [label.strip() for label in text.split("+")]
        if not name or ":" in name or not all(re.fullmatch("[0-9]{1,9}|#[0-9a-fA-F]{6}", label) for label in labels):
            raise InputError(
                f"--classes cannot use {item.strip()!r}. Give NAME=LABEL for each class, as in liver=1,tumour=2. "
                "A label is a number or a colour (#ff0000), and + joins several."
            )
        if name.casefold() in map(str.casefold, classes):
            raise InputError(f"--classes names {name!r} twice. Join its labels with +, as in {name}=1+2.")
        classes[name] = [label if label.startswith("#") else int(label) for label in labels]
    return classes


def read_classes(path: Path, classes: Classes) -> dict[str, Prediction]:
    """The mask of each class. A label means the same in every file, whichever other labels the file holds."""
    picture = read_picture(path)
    pixels = picture.pixels
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, np.rint(pixels)):
        raise InputError(f"{path} holds fractions, not labels. Leave out --classes, or save each pixel's class.")
    if picture.lossy and len(np.unique(pixels)) > 1 + 3 * sum(map(len, classes.values())):
        raise InputError(f"{path} is compressed with loss, which changes its labels. Save label maps as PNG.")
    return {
        name: Prediction(np.logical_or.reduce([_labelled(picture, label) for label in labels]))
        for name, labels in classes.items()
    }


def _labelled(picture: Picture, label: int | str) -> Mask:
    if picture.palette is None:
        return _matching(np.atleast_3d(picture.pixels), label)
    colours = picture.palette[:, :3]
    # An encoder may pack a grey image into a palette, in any order.
    packed_grey = colours.any() and (colours == colours[:, :1]).all()
    if isinstance(label, int) and not packed_grey:
        return picture.pixels == label
    return _matching(picture.palette, label)[picture.pixels]


def _matching(colours: NDArray[Any], label: int | str) -> Mask:
    """The last axis holds grey or RGB, with or without alpha."""
    channels = colours.shape[-1]
    wanted = [label] * 3 if isinstance(label, int) else bytes.fromhex(label[1:])
    tests = {(channel if channels >= 3 else 0, value) for channel, value in enumerate(wanted)}
    found = np.logical_and.reduce([colours[..., channel] == value for channel, value in tests])
    return found & (colours[..., -1] > 0) if channels in (2, 4) else found
