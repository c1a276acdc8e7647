"""Which video sequence or patient each image belongs to."""

from collections.abc import Iterable
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.io.tables import read_table
from rbqe.data.pairing import Names

BY_FOLDER = "folder"


def read_groups(spec: str | Path, images: Iterable[str]) -> dict[str, str]:
    """Each image's group, from a CSV of `image,group` or, for the word `folder`, from its sub-folder."""
    images = list(images)
    return _from_folders(images) if str(spec) == BY_FOLDER else _from_table(Path(spec), images)


def _from_folders(images: list[str]) -> dict[str, str]:
    groups = {image: image.rpartition("/")[0] for image in images}
    if loose := [image for image, group in groups.items() if not group]:
        raise InputError(
            f"--groups folder takes each image's sub-folder as its group, but {len(loose)} lie in none, such as "
            f"{loose[0]!r}. Move them into one, or give a CSV of image,group."
        )
    return groups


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
        image, group = _image_key(row["image"]), row["group"]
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


def _image_key(cell: str) -> str:
    name = cell.replace("\\", "/").removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in IMAGE_SUFFIXES else name
