"""Masks that a user holds in memory. Each is named by its position, counted from 0."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import json_sha256, pixels_sha256
from rbqe.core.prediction import Masks, Prediction
from rbqe.data.io.images import as_array
from rbqe.data.masks.answers import as_masks
from rbqe.data.masks.binary import MOST_LABELS
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role


class ArrayMasks(MaskSet):
    """Each item is whatever a user's function may return for a frame."""

    in_memory = True

    def __init__(self, items: Sequence[Any], name: str, role: Role, options: MaskOptions) -> None:
        super().__init__(Path(name), role, options)
        self.items, self.entries = items, {str(number): f"{name}[{number}]" for number in range(len(items))}

    def images(self) -> list[str]:
        return list(self.entries)

    def match(self, images: Iterable[str]) -> dict[str, str]:
        return {image: image for image in images if image in self.entries}

    def location(self, name: str) -> Path:
        return Path(self.entries[name])

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        try:
            masks = as_masks(_with_whole_labels(self.items[int(name)]), self.options.classes, self.options.ignore)
        except InputError as error:
            raise InputError(f"{self.entries[name]} cannot be used. {error}") from error
        if len(self.classes) > 1 and list(masks) == [""] and masks[""].empty:
            return self.empty(masks[""].grid)
        if self.role == "truth":
            return {key: Prediction(own.mask, ignored=own.ignored) for key, own in masks.items()}
        if fault := next(filter(None, (own.fault for own in masks.values())), None):
            raise InputError(f"{self.entries[name]} cannot be used. {fault}")
        return masks

    def fingerprint(self, name: str) -> str:
        try:
            masks = self.read(name)
        except InputError:
            return ""
        parts = ((key, own.confidence, own.mask, own.probabilities, own.ignored) for key, own in masks.items())
        return json_sha256([[pixels_sha256(each) if np.ndim(each) else each for each in part] for part in parts])  # type: ignore[arg-type]


def is_sequence(value: object) -> bool:
    """A list, an array or a torch `Dataset`, and no path or model."""
    return (
        hasattr(value, "__len__") and hasattr(value, "__getitem__") and not (isinstance(value, str) or callable(value))
    )


def array_classes(sources: Iterable[Sequence[Any]], options: MaskOptions) -> Classes:
    """Where nothing names the classes and some source has several labels or keys, each is a class."""
    found: set[int] = set()
    for items in sources:
        labels: set[int] = set()
        for item in (_with_whole_labels(items[number]) for number in range(len(items))):
            if isinstance(item, Mapping):
                return {str(name): [str(name)] for name in item} if len(item) > 1 else {}
            if isinstance(item, np.ndarray) and item.dtype.kind in "iu" and np.squeeze(item).ndim == 2:
                labels.update(np.unique(item).tolist())
        if 1 < len(labels := labels - {0, *options.ignore}) <= MOST_LABELS:
            found |= labels
    return {str(label): [label] for label in sorted(found)}


def _with_whole_labels(item: Any) -> Any:
    """A torch `Dataset` often holds its labels as floats."""
    if isinstance(item, Mapping | Prediction):
        return item
    array = as_array(item)
    is_whole = array.dtype.kind == "f" and np.isfinite(array).all() and np.array_equal(array, np.rint(array))
    return array.astype(np.int32) if is_whole else array
