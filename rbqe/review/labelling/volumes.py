"""Scans with a label volume each, in nnU-Net's layout. 3D Slicer and ITK-SNAP open the files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from rbqe.core.atomic import write_text
from rbqe.core.errors import InputError
from rbqe.core.prediction import Masks
from rbqe.data.io.channels import DATASET_FILE, FIRST_CHANNEL
from rbqe.data.masks.label_maps import Classes
from rbqe.data.volumes.files import Volume, write_volume


def write_scans(folder: Path, cases: Iterable[tuple[str, Volume, Masks]], classes: Classes) -> None:
    """Each case comes with its files' stem."""
    numbers, count = dict[str, list[int]](), 0
    for stem, scan, masks in cases:
        numbers, count = numbers or _label_numbers(list(masks), classes), count + 1
        if masks.keys() != numbers.keys():
            raise InputError("The tables hold different classes. Select from each by itself.")
        _write_case(folder, stem, scan, masks, numbers)
    labels = {"background": 0} | {name: own if len(own) > 1 else own[0] for name, own in numbers.items()}
    content = {"channel_names": {"0": "scan"}, "labels": labels, "numTraining": count, "file_ending": ".nii.gz"}
    write_text(folder / DATASET_FILE, json.dumps(content, indent=2) + "\n")


def _label_numbers(names: Sequence[str], classes: Classes) -> dict[str, list[int]]:
    """Each class's labels as the user numbered them, or else counted from 1."""
    given = {name: [label for label in classes.get(name, []) if isinstance(label, int) and label] for name in names}
    return given if all(given.values()) else {name: [number] for number, name in enumerate(names, 1)}


def _write_case(folder: Path, stem: str, scan: Volume, masks: Masks, numbers: Mapping[str, list[int]]) -> None:
    """A class that holds another, as an organ holds its tumour, gets the label that is its own alone."""
    labels = np.zeros(scan.voxels.shape, np.min_scalar_type(max(map(max, numbers.values()))))
    for name in sorted(masks, key=lambda name: -len(numbers[name])):
        inner = {label for own in numbers.values() if len(own) < len(numbers[name]) for label in own}
        labels[masks[name].mask] = min(numbers[name], key=lambda label: label in inner)
    write_volume(folder / "imagesTr" / f"{stem}{FIRST_CHANNEL}.nii.gz", scan)
    write_volume(folder / "labelsTr" / f"{stem}.nii.gz", Volume(labels, scan.geometry))
