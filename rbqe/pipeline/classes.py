"""Lining up the classes of a frame's masks, which different sources may name or lack."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Masks, Prediction, merge_classes


@dataclass(frozen=True, eq=False)
class ClassMasks:
    """One class's mask from every source, with nothing in the pixels that any of them ignores."""

    primary: Prediction
    referees: dict[str, Prediction]
    truth: Prediction | None


def has_classes(masks: Masks) -> bool:
    return list(masks) != [""]


def class_by_class(
    primary: Masks, referees: Mapping[str, Masks], truth: Masks | None
) -> Iterator[tuple[str, ClassMasks]]:
    """One class at a time, since all those of a volume would not fit in memory. A class that a source lacks is empty.

    Where any model has no classes, all are merged under the empty name. The truth never decides that, since a frame
    must get the same verdict without it.
    """
    if not all(map(has_classes, (primary, *referees.values()))):
        yield "", merged(primary, referees, truth)
        return
    truth = truth if truth and has_classes(truth) else None
    others = {f"the referee {name!r}": masks for name, masks in referees.items()} | (
        {"the truth": truth} if truth else {}
    )
    for who, masks in others.items():
        if not set(masks) & set(primary):
            raise InputError(
                f"The primary has the classes {', '.join(primary)}, but {who} has {', '.join(masks)}. "
                "Give them the same names with --classes."
            )
    for name in dict.fromkeys(name for masks in (primary, *others.values()) for name in masks):
        by_referee = {who: _of_class(masks, name) for who, masks in referees.items()}
        yield name, _lined_up(_of_class(primary, name), by_referee, _of_class(truth, name) if truth else None)


def merged(primary: Masks, referees: Mapping[str, Masks], truth: Masks | None) -> ClassMasks:
    by_referee = {name: merge_classes(masks) for name, masks in referees.items()}
    return _lined_up(merge_classes(primary), by_referee, merge_classes(truth) if truth else None)


def _of_class(masks: Masks, name: str) -> Prediction:
    if name in list(masks):
        return masks[name]
    other = next(iter(masks.values()))
    return Prediction(np.zeros_like(other.mask), ignored=other.ignored, geometry=other.geometry)


def _lined_up(primary: Prediction, referees: dict[str, Prediction], truth: Prediction | None) -> ClassMasks:
    ignored = [each.ignored for each in (primary, truth, *referees.values()) if each and each.ignored is not None]
    if not ignored:
        return ClassMasks(primary, referees, truth)
    left_out = reduce(np.logical_or, ignored)
    referees = {name: prediction.without(left_out) for name, prediction in referees.items()}
    return ClassMasks(primary.without(left_out), referees, truth.without(left_out) if truth else None)
