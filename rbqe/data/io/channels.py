"""nnU-Net keeps each channel of an image in a file of its own: `case_0000`, `case_0001` and so on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from rbqe.core.words import counted
from rbqe.data.io.documents import read_json

DATASET_FILE, FIRST_CHANNEL = "dataset.json", "_0000"
_FIRST = re.compile(r"_0000(?=(\.\w+)+$)")
_COLOURS = (("r", "red"), ("g", "green"), ("b", "blue"))


@dataclass(frozen=True)
class _Channels:
    channel_names: dict[int, str] = field(default_factory=dict)
    modality: dict[int, str] = field(default_factory=dict)


def colour_files(path: Path) -> list[Path]:
    """The red, green and blue files, if `path` is a first channel and `dataset.json` names those three."""
    if not (_FIRST.search(path.name) and _channel(path, 1).is_file()):
        return []
    if not (description := path.absolute().parent.parent / DATASET_FILE).is_file():
        return []
    return [_channel(path, number) for number in _colour_numbers(description, description.stat().st_mtime_ns)]


def unused_channels(paths: Iterable[Path], pictures: bool) -> list[str]:
    """A notice, if some of these images have further channels that no model gets."""
    firsts = (path for path in paths if _FIRST.search(path.name))
    if not (several := [one for one in firsts if _channel(one, 1).is_file() and not (pictures and colour_files(one))]):
        return []
    colour = f" If they are colours, name them R, G and B in {DATASET_FILE}." if pictures else ""
    return [f"Only the channel {FIRST_CHANNEL} is used of {counted(len(several), 'image')} with several.{colour}"]


def _channel(first: Path, number: int) -> Path:
    return first.with_name(_FIRST.sub(f"_{number:04d}", first.name))


@lru_cache(16)
def _colour_numbers(description: Path, modified: int) -> list[int]:
    document = read_json(description, _Channels, "an nnU-Net dataset.json")
    names = {number: name.casefold() for number, name in (document.channel_names or document.modality).items()}
    numbers = [number for colour in _COLOURS for number, name in names.items() if name in colour]
    return numbers if len(numbers) == len(names) == len(_COLOURS) else []
