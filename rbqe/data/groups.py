"""Which video sequence or patient each image belongs to."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.data.folders import without_layout
from rbqe.data.io.tables import read_table
from rbqe.data.pairing import Names, image_name

_BY_FOLDER = re.compile(r"folder(?::([0-9]{1,3}))?")


def read_groups(spec: str | Path, images: Iterable[str]) -> dict[str, str]:
    """Each image's group: from a CSV of `image,group`, or from its folder, given `folder` or `folder:LEVEL`."""
    images = list(images)
    if (level := folder_level(spec)) is None:
        return _from_table(Path(spec), images)
    groups = folder_groups(images, level)
    if loose := [image for image, group in groups.items() if not group]:
        raise InputError(
            f"--groups folder takes each image's sub-folder as its group, but {len(loose)} lie in none, such as "
            f"{loose[0]!r}. Move them into one, or give a CSV of image,group."
        )
    log.info("%s", describe_folder_groups(groups, level))
    return groups


def folder_level(spec: str | Path) -> int | None:
    """How many levels of folders name a group, or None where `spec` is a file."""
    if not (found := _BY_FOLDER.fullmatch(str(spec))):
        return None
    if found[1] and not int(found[1]):
        raise InputError(f"--groups {spec} names no folder. The top folder is folder:1, and the next is folder:2.")
    return int(found[1] or 1)


def folder_groups(images: Iterable[str], level: int = 1) -> dict[str, str]:
    """An image's group is its top folder, since counting one patient's videos apart would overstate a promise.

    A folder such as `train` or `images` is no patient, and is passed over.

    >>> folder_groups(["valid/images/patient1/7"])
    {'valid/images/patient1/7': 'patient1'}
    >>> folder_groups(["patient1/videoA/7", "loose"]), folder_groups(["clinic/patient1/videoA/7"], level=2)
    ({'patient1/videoA/7': 'patient1', 'loose': ''}, {'clinic/patient1/videoA/7': 'clinic/patient1'})
    """
    return {image: "/".join(without_layout(image)[1].split("/")[:-1][:level]) for image in images}


def describe_folder_groups(groups: Mapping[str, str], level: int = 1, option: str = "--groups ") -> str:
    """The rule with an example, which is the image that lies deepest."""
    depths = {image: without_layout(image)[1].count("/") for image in groups}
    image = max(depths, key=depths.__getitem__)
    count = counted(len(set(groups.values())), "group")
    line = f"The folders make {count}. For example, {image!r} is in the group {groups[image]!r}."
    deeper = f" If your patients are one level further down, use {option}folder:{level + 1}."
    return line + deeper if depths[image] > level else line


def _from_table(path: Path, images: list[str]) -> dict[str, str]:
    listed = _listed_groups(path)
    partners = Names(listed, path, "frame").match(images)
    if missing := [image for image in images if image not in partners]:
        spelled = f" Its first image reads {next(iter(listed))!r}." if listed else ""
        raise InputError(
            f"{path} gives no group for {len(missing)} of {len(images)} images, such as {missing[0]!r}.{spelled} "
            "Add a row for each, with its path inside the folder and any leading zeros."
        )
    return {image: listed[partners[image]] for image in images}


def _listed_groups(path: Path) -> dict[str, str]:
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, row in read_table(path, ("image", "group")):
        image, group = image_name(row["image"]), row["group"]
        if not (image and group):
            raise InputError(
                f"{path}, line {line}: {'group' if image else 'image'} is empty. Fill in or remove the row."
            )
        if groups.setdefault(image, group) != group:
            raise InputError(f"{path}, line {line}: {image!r} is in both {groups[image]!r} and {group!r}. Keep one.")
        # One patient counted as two would make a certified bound too optimistic.
        if (other := spellings.setdefault(_plain(group), group)) != group:
            raise InputError(f"{path}, line {line}: the group {group!r} is also spelled {other!r}. Use one spelling.")
    return groups


def _plain(group: str) -> str:
    return "".join(filter(str.isprintable, " ".join(group.casefold().split()))).rstrip(".")
