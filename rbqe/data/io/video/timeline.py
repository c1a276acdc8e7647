"""Which frames a video should hold, and which of them are lost."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np

from rbqe.core.words import counted
from rbqe.data.io.video.damage import Damage
from rbqe.data.io.video.packets import MATROSKA, Packet, demux, list_packets, open_stream

MOST_REORDERED = 16
"""No codec stores a frame further than this from the place where it is shown."""
_LONGEST_GAP_S = 600
"""A longer jump is more likely a clock that was set than lost frames."""
_GAPS_NAMED = 5
_PROGRESSIVE = 1
"""FFmpeg's field order for a video that is not interlaced."""


@dataclass(frozen=True)
class Timeline:
    count: int
    problem: str | None
    """A message that names the gaps, and says if the file ends early."""
    stamps: list[int] = field(default_factory=list)
    """Of every frame by its number, the lost ones too. Empty where stamps do not identify the frames."""
    keyframes: list[int] = field(default_factory=list)
    """The stamps at which decoding can start."""
    unsound: frozenset[int] = frozenset()
    """The stamps of the frames stored last before each gap, whose ends may be overwritten."""


def survey_timeline(path: Path, fps: float) -> Timeline:
    """Read all packets once. A jump in time is a gap only where the file is damaged: cameras pause, too."""
    with open_stream(path) as (container, stream):
        packets, ends = list_packets(container, stream)
        kind, tick, start = container.format.name, float(stream.time_base), stream.start_time or 0
        shortfall = _shortfall(path, container, stream, ends, fps)
        damage = Damage(path, kind)
        if not shortfall and damage.cuts_off(packets):
            shortfall = f"{path} breaks off after {ends.get(stream.index, 0) - start * tick:.1f} seconds."
        stamped = has_stamps(container, stream)
    step = 1 / (fps * tick)
    places = _places(path, packets, step, damage) if stamped and packets else {}
    if places and kind != "avi":
        places = _from_first_picture(path, packets, places)
    unsound = set()

    def damaged(before: int, after: int) -> bool:
        first, last = sorted((places[before], places[after]))
        around = packets[max(0, first - MOST_REORDERED // 2) : last + MOST_REORDERED // 2]
        if not (damage.lies_among(around) or (shortfall and last + MOST_REORDERED >= len(packets))):
            return False
        unsound.add(next(one.stamp for one in reversed(around) if one.stamp is not None and one.stamp <= before))
        return True

    stamps, gaps = _filled(sorted(places), step, _LONGEST_GAP_S / tick, damaged)
    problems = [_gap_message(path, gaps, start, tick)] if gaps else []
    problems += [shortfall] if shortfall else []
    problem = " ".join([*problems, "Copy or export the video again."]) if problems else None
    keyframes = sorted(stamp for stamp, place in places.items() if packets[place].keyframe)
    return Timeline(len(stamps or packets), problem, stamps, keyframes, frozenset(unsound))


def has_stamps(container: Any, stream: Any) -> bool:
    """AVI stamps its frames in the order in which they are stored, which B-frames make differ from that shown."""
    return not (container.format.name == "avi" and stream.codec_context.has_b_frames)


def _first_frames(path: Path) -> list[Any]:
    """The first two frames that can be decoded."""
    frames: list[Any] = []
    with open_stream(path) as (container, stream):
        for packet in demux(container, stream):
            try:
                frames += stream.decode(packet)
            except av.FFmpegError:
                continue
            if len(frames) > 1:
                break
    return frames[:2]


def stores_fields(path: Path, step: float) -> bool:
    """Whether an interlaced video takes two packets, `step` ticks apart, for each frame."""
    with open_stream(path) as (_, stream):
        if stream.codec_context.name != "h264" or getattr(stream.codec_context, "field_order", None) == _PROGRESSIVE:
            return False
    stamps = [frame.pts for frame in _first_frames(path) if frame.interlaced_frame and frame.pts is not None]
    return len(stamps) == 2 and stamps[1] - stamps[0] > 1.5 * step


def _places(path: Path, packets: list[Packet], step: float, damage: Damage) -> dict[int, int]:
    """Each stamp's place in the file, or nothing if the stamps restart, repeat or are absent."""
    stamped = [(packet.stamp, place) for place, packet in enumerate(packets) if packet.stamp is not None]
    places = dict(stamped)
    if len(places) < len(packets) or not _nearly_sorted(places):
        sound = _without_strays(stamped, step) if len(places) > 0.9 * len(packets) else []
        places = dict(reversed(sound))
        odd = set(range(len(packets))) - set(places.values())
        explained = all(damage.lies_among(packets[max(0, at - MOST_REORDERED) : at + MOST_REORDERED]) for at in odd)
        if not (places and explained and _nearly_sorted(places)):
            return {}
    if len(places) > 1 and stores_fields(path, float(np.median(np.diff(sorted(places))))):
        return {}
    return places


def _nearly_sorted(places: dict[int, int]) -> bool:
    order = np.argsort(sorted(places, key=places.__getitem__))
    return bool(np.abs(order - np.arange(len(order))).max() <= MOST_REORDERED)


def _from_first_picture(path: Path, packets: list[Packet], places: dict[int, int]) -> dict[int, int]:
    """A recording may begin between two keyframes. Like every player, we count from what can be shown."""
    if packets[places[min(places)]].keyframe:
        return places
    starts = [frame.pts for frame in _first_frames(path) if frame.pts is not None]
    first = min(starts + [stamp for stamp, place in places.items() if packets[place].keyframe], default=min(places))
    return {stamp: place for stamp, place in places.items() if stamp >= first}


def _without_strays(stamped: list[tuple[int, int]], step: float) -> list[tuple[int, int]]:
    """Damaged bytes can pass for a packet, with a stamp far from those of the packets before and after it."""
    stamps = np.array([stamp for stamp, _ in stamped], dtype=float)
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(stamps, 2, "edge"), 5), axis=1)
    return [one for one, off in zip(stamped, np.abs(stamps - usual), strict=True) if off <= MOST_REORDERED * step]


@dataclass
class _Gap:
    start: int
    end: int
    """Stamps: of the first frame that is lost, and of the first that is there again."""
    first_frame: int
    frames: int


def _filled(
    found: list[int], step: float, longest: float, damaged: Callable[[int, int], bool]
) -> tuple[list[int], list[_Gap]]:
    """The stamps with those of the lost frames put back, at the video's usual rate."""
    stamps, gaps = found[:1], list[_Gap]()
    for before, after in pairwise(found):
        steps = min(round((after - before) / step), after - before)
        if steps > 1 and damaged(before, after):
            lost = range(1, steps if after - before <= longest else 1)
            # Frames are not stored in the order shown, so the edge of one gap can be ragged.
            if not gaps or before - gaps[-1].end > MOST_REORDERED * step / 2:
                gaps.append(_Gap(before + round(step), after, len(stamps), 0))
            gaps[-1].end, gaps[-1].frames = after, gaps[-1].frames + len(lost)
            stamps += [before + round((after - before) * place / steps) for place in lost]
        stamps.append(after)
    return stamps, gaps


def _gap_message(path: Path, gaps: list[_Gap], start: int, tick: float) -> str:
    named = [
        f"{counted(gap.frames, 'frame') if gap.frames else 'an unknown number of frames'} "
        f"from {(gap.start - start) * tick:.2f} s to {(gap.end - start) * tick:.2f} s "
        f"(at frame {gap.first_frame})"
        for gap in gaps[:_GAPS_NAMED]
    ]
    more = f", and has {counted(len(gaps) - _GAPS_NAMED, 'further gap')}" if len(gaps) > _GAPS_NAMED else ""
    return f"{path} is damaged. It lacks {' and '.join(named)}{more}."


def _shortfall(path: Path, container: Any, stream: Any, ends: dict[int, float], fps: float) -> str | None:
    start = float((stream.start_time or 0) * stream.time_base)
    found, allowance = ends.get(stream.index, 0) - start, max(0.2, 3 / fps)
    if stream.duration and container.format.name != MATROSKA:
        promised = float(stream.duration * stream.time_base)
    else:
        # The container states the length of its longest track, which may be the sound.
        found, promised = max(ends.values(), default=0), (container.duration or 0) / av.time_base
        allowance = max(0.05, 1.5 / fps) if container.format.name == MATROSKA else allowance
    return f"{path} ends after {found:.1f} of its {promised:.1f} seconds." if found < promised - allowance else None
