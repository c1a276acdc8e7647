"""From the user's classes to those of a network, and one prediction for a class that has several labels."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction
from rbqe.core.words import listed
from rbqe.data.masks.label_maps import channels_in_order
from rbqe.predictors.processing.decoding import ANY_CLASS, DenseOutput, LabelMapOutput, Output, Outputs, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.predictors.processing.resampling import Plane

Classes: TypeAlias = Mapping[str, Sequence[int | str]]
"""Each class's labels. A label is the index of one of the network's classes, or its name."""


def class_index(label: int | str, names: Sequence[str], model: object) -> int:
    """Find a class by its index or its name, in any case.

    >>> class_index("Polyp", ["background", "polyp"], "The model")
    1
    """
    for index, name in enumerate(names):
        if str(label).casefold() in (str(index), name.casefold()):
            return index
    raise InputError(f"{model} has no class {label!r}. It has {counted_classes(names)}, counted from 0.")


def class_indices(
    classes: Classes, names: Sequence[str], model: object = "The model", background: bool = True
) -> dict[str, list[int]]:
    """The network's indices for each of the user's classes.

    Label maps count objects from 1 or paint them in colours, and YOLO counts them from 0. So that one set of classes
    serves all of them, a class with one label is found by its own name if the network has that name. A network's only
    class answers to 1 as well as to 0. `background` says that one of its maps must be the background's.

    >>> class_indices({"liver": [1], "other": ["cyst", 2]}, ["liver", "cyst", "tumour"])
    {'liver': [0], 'other': [1, 2]}
    >>> class_indices({"nucleus": [255], "cytoplasm": [128]}, numbered(3))
    {'nucleus': [2], 'cytoplasm': [1]}
    """
    if list(names) == numbered(len(names)) and (ordered := channels_in_order(classes, len(names), background)):
        return ordered
    named = {name.casefold(): index for index, name in enumerate(names) if not name.isdecimal()}
    indices = {}
    for name, labels in classes.items():
        if len(labels) <= 1 and name.casefold() in named and not named.keys() & {str(one).casefold() for one in labels}:
            indices[name] = [named[name.casefold()]]
        elif len(names) == 1 and list(labels) == [1]:
            indices[name] = [0]
        else:
            indices[name] = sorted({class_index(label, names, model) for label in labels or [name]})
    return indices


def named_indices(classes: Iterable[str], names: Sequence[str], model: object = "The model") -> dict[str, list[int]]:
    known = {name.casefold(): [index] for index, name in enumerate(names)}
    if missing := [name for name in classes if name.casefold() not in known]:
        raise InputError(f"{model} has not learnt the class {missing[0]!r}. It has {counted_classes(names)}.")
    return {name: known[name.casefold()] for name in classes}


def has_background(output: Output) -> bool:
    return isinstance(output, LabelMapOutput) or (isinstance(output, DenseOutput) and output.activation == "softmax")


def decode_classes(
    output: Output, outputs: Outputs, spec: InputSpec, shape: tuple[int, int], indices: Mapping[str, Sequence[int]]
) -> dict[str, Prediction]:
    """Each class is the union of some of a network's. Under a softmax, their probabilities add up."""
    wanted = sorted({index for own in indices.values() for index in own})
    if isinstance(output, DenseOutput):
        parts = output.decode_each(outputs, spec, shape, wanted)
    else:
        parts = [output.model_copy(update={"class_index": index}).decode(outputs, spec, shape) for index in wanted]
    return {name: _union(output, [parts[wanted.index(index)] for index in own]) for name, own in indices.items()}


def _union(output: Output, parts: Sequence[Prediction]) -> Prediction:
    if len(parts) == 1:
        return parts[0]
    mask = reduce(np.logical_or, (part.mask for part in parts))
    if isinstance(output, LabelMapOutput):
        return Prediction(mask)
    confidence = max((part.confidence for part in parts if part.confidence is not None), default=None)
    return Prediction(mask, partial(_joint_probabilities, parts, has_background(output)), confidence)


def needs_class(output: Output) -> bool:
    """Whether this is the output of a network with many classes, of which the user has chosen none."""
    return output.class_index == ANY_CLASS and not isinstance(output, YoloOutput)


def count_classes(output: Output, outputs: Outputs) -> int:
    """The number of classes that a network's raw outputs hold, for a model whose files do not name them."""
    return output.candidates(outputs)[1].shape[1] if isinstance(output, YoloOutput) else outputs[0].shape[1]


def counted_classes(names: Sequence[str]) -> str:
    return f"{len(names)} {'class' if len(names) == 1 else 'classes'} ({listed(names, most=12)})"


def numbered(count: int) -> list[str]:
    """The names of classes that have none."""
    return [str(index) for index in range(count)]


def _joint_probabilities(predictions: Sequence[Prediction], exclusive: bool) -> Plane:
    maps = [each.probabilities for each in predictions if each.probabilities is not None]
    return np.minimum(reduce(np.add if exclusive else np.maximum, maps), 1)
