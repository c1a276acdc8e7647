"""Mask files that are numbered by a video's frames, from 0 or from 1."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from rbqe.core.errors import InputError

_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,9})([^0-9/]*)", re.DOTALL)
_VIDEO_FRAME = re.compile(r"(.*/)?frame_[0-9]{6}", re.DOTALL)


def counted_from_zero(names: Iterable[str]) -> dict[str, str]:
    """Each name under the one that it has when counted from 0. A series that holds a 0 stays as it is.

    >>> counted_from_zero(["a/frame_01_mask", "b/0", "b/1"])
    {'a/frame_00_mask': 'a/frame_01_mask', 'b/0': 'b/0', 'b/1': 'b/1'}
    """
    parsed = {name: _LAST_NUMBER.fullmatch(name) for name in names}
    from_zero = {found[1] for found in parsed.values() if found and not int(found[2])}
    return {
        f"{found[1]}{int(found[2]) - 1:0{len(found[2])}d}{found[3]}"
        if found and found[1] not in from_zero
        else name: name
        for name, found in parsed.items()
    }


def by_frame_number(names: Collection[str], images: Collection[str], source: object, certain: bool) -> dict[str, str]:
    """The name of each video frame among files such as `00017`, which share only their number with it.

    `certain` says that the names count from 0, even if none of them is 0.
    """
    videos = _series(filter(_VIDEO_FRAME.fullmatch, images))
    series = _series(names) if videos else {}
    if len(series) != 1 or len(videos) != 1 or any(map(_VIDEO_FRAME.match, names)):
        return {}
    (numbered,), (frames,) = series.values(), videos.values()
    if 0 not in numbered and not certain:
        raise _shifted(source, numbered[min(numbered)], "has no file for frame 0, so it may count from 1")
    return {image: numbered[number] for number, image in frames.items() if number in numbered}


def refuse_a_shift(names: Collection[str], images: Collection[str], source: object) -> None:
    """Raise where the files are a video's frames, each under the next number, as FFmpeg saves them."""
    frames_by_video = _series(filter(_VIDEO_FRAME.fullmatch, images))
    for prefix, files in (_series(names) if frames_by_video else {}).items():
        frames = frames_by_video.get(prefix, {})
        if len(frames) < 2 or not 0 <= len(files) - len(frames) <= 2:
            continue
        for early, late in ((frames, files), (files, frames)):
            if 0 in early and 0 not in late and all(number + 1 in late for number in early):
                counts = f"counts from {min(files)} to {max(files)}, where the frames count from {min(frames)}"
                raise _shifted(
                    source, files[min(files)], f"{counts} to {max(frames)}, so every mask would be one frame off"
                )


def _shifted(source: object, first: str, finding: str) -> InputError:
    return InputError(
        f"{source} starts with {first}. It {finding}. "
        "Pass --numbered-from-one if the mask of a video's first frame has the number 1, as FFmpeg writes it."
    )


def _series(names: Iterable[str]) -> dict[str, dict[int, str]]:
    """The numbered names, by what stands before the number."""
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for found in filter(None, map(_LAST_NUMBER.fullmatch, names)):
        series[found[1]][int(found[2])] = found[0]
    return series
