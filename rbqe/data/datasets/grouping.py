"""The patient or video of each frame in labelled data."""

import re
from collections import Counter
from pathlib import Path

from rbqe.core.words import counted
from rbqe.data.datasets.known import KnownDataset, sequence_group
from rbqe.data.folders import without_layout
from rbqe.data.groups import describe_folder_groups, folder_groups, folder_level, read_groups

GROUPS_FILE = "groups.csv"
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}")
"""Roboflow gives each augmented copy of an image another hash after the image's name."""


def dataset_groups(
    home: Path, name: str, known: KnownDataset | None, images: list[str], spec: str | None
) -> tuple[dict[str, str], str]:
    """Each image's group, and a line that says how it was found. A split's folder is not a patient."""
    inner = {image: without_layout(image)[1] for image in images}
    level = folder_level(spec) if spec else 1
    if level is None or (not spec and (home / GROUPS_FILE).exists()):
        return read_groups(spec or home / GROUPS_FILE, images), ""
    if known and not spec:
        return {image: sequence_group(known, image.rpartition("/")[2]) for image in images}, ""
    by_folder = read_groups(spec, inner.values()) if spec else folder_groups(inner.values())
    if grouped := {one: group for one, group in by_folder.items() if group}:
        grouping = "" if spec else describe_folder_groups(grouped, option="the groups setting ")
        return {image: by_folder[one] and f"{name}/{by_folder[one]}" for image, one in inner.items()}, grouping
    originals = {image: copy[1] if (copy := _ROBOFLOW_COPY.fullmatch(one)) else one for image, one in inner.items()}
    copies = Counter(originals[image] for image, one in inner.items() if originals[image] != one)
    if max(copies.values(), default=0) > 1:
        count = counted(len(set(originals.values())), "group")
        grouping = f"Roboflow's copies of one image are a group. That makes {count}."
        return {image: f"{name}/{original}" for image, original in originals.items()}, grouping
    return dict.fromkeys(images, ""), ""
