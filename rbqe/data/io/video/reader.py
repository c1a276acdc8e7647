"""Decoding a video into numbered, timed frames, as a player shows them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import TypeAlias

import av
import av.filter
import cv2
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from rbqe.core.prediction import Frame
from rbqe.data.io.images import require_within_limit
from rbqe.data.io.video.packets import demux, open_stream, shows_a_frame
from rbqe.data.io.video.timeline import MOST_REORDERED, Timeline, has_stamps, stores_fields, survey_timeline

USUAL_FPS = 25
_PACKETS_TIMED = 120
_RATE_TOLERANCE = 0.05
_DECODED_AHEAD_S = 2

_Decoded: TypeAlias = tuple[int, float, av.VideoFrame | None]
"""A frame's number, time and picture."""


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int
    time_s: float
    pixels: Frame | None
    """None where the frame is lost or damaged, or is built on such a frame."""


def frame_name(index: int) -> str:
    """The `image` of a video's frame, counted from 0."""
    return f"frame_{index:06d}"


class Video:
    """A video file. Its frames come rotated, mirrored and widened to square pixels as its header asks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_stream(path) as (container, stream):
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            require_within_limit(stream.height, round(stream.width * max(1, self._pixel_aspect)), path)
            self._tick = stream.time_base
            self._start = float((stream.start_time or 0) * stream.time_base)
            self._stamped = has_stamps(container, stream)
        self._playing: Iterator[av.VideoFrame] = iter(())
        self._counting: Iterator[VideoFrame] = iter(())
        self._played_to = self._counted_to = math.inf

    @cached_property
    def fps(self) -> float:
        """The usual rate of the time stamps. The header's rate is exact, so it is taken wherever it agrees."""
        with open_stream(self.path) as (container, stream):
            stated = [float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate]
            packets = islice(demux(container, stream), _PACKETS_TIMED)
            shown = [packet for packet in packets if shows_a_frame(packet, stream.codec_context.name)]
        stamps = [packet.pts for packet in shown] if self._stamped else [packet.dts for packet in shown]
        steps = np.diff(sorted(set(stamps))) if None not in stamps else np.array([])
        if not len(steps):
            return next(iter(stated), USUAL_FPS)
        usual = np.sort(steps)[(len(steps) - 1) // 2]
        step = float(steps[np.abs(steps - usual) < usual / 2].mean())
        measured = 1 / (step * self._tick) / (2 if stores_fields(self.path, step) else 1)
        return next((rate for rate in stated if abs(rate / measured - 1) < _RATE_TOLERANCE), round(measured, 3))

    def survey(self) -> tuple[int, str | None]:
        """The number of frames, lost ones included, and a message if the file has gaps or ends early."""
        return self._timeline.count, self._timeline.problem

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[VideoFrame]:
        """RGB frames in order. A lost or damaged one keeps its place, so the numbers of the rest stay true."""
        converter = VideoReformatter()
        decoded = self._numbered_by_stamp(start) if self._timeline.stamps else self._counted()
        for index, time_s, frame in _without_dependants(decoded):
            if stop is not None and index >= stop:
                return
            if index >= start:
                yield VideoFrame(index, time_s, self._pixels(frame, converter) if frame else None)

    def frame_at(self, index: int, time_s: float) -> Frame | None:
        """One frame that `frames` gave. It seeks where it can, or decodes on from the frame asked for last."""
        if not 0 < time_s - self._played_to <= _DECODED_AHEAD_S:
            self._playing = self._decode_from(time_s)
        self._played_to = math.inf
        for frame in self._playing:
            shown_at = self._time(frame.pts)
            if shown_at is None or shown_at > time_s or frame.is_corrupt:
                break
            if shown_at == time_s:
                self._played_to = time_s
                return self._pixels(frame, VideoReformatter())
        # With no stamps to seek by, or damage on the way, the frames are counted.
        if index <= self._counted_to or self._timeline.stamps:
            self._counting = self.frames(index)
        self._counted_to = index
        return next((frame.pixels for frame in self._counting if frame.index == index), None)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """An open decoder cannot go to another process."""
        return Video, (self.path,)

    def _decode_from(self, time_s: float) -> Iterator[av.VideoFrame]:
        with open_stream(self.path) as (container, stream), suppress(av.FFmpegError, IndexError):
            container.seek(int((time_s + self._start) / self._tick), stream=stream)
            yield from dropwhile(lambda frame: not frame.key_frame, container.decode(stream))

    @cached_property
    def _timeline(self) -> Timeline:
        return survey_timeline(self.path, self.fps)

    def _numbered_by_stamp(self, start: int) -> Iterator[_Decoded]:
        stamps = self._timeline.stamps
        if start >= len(stamps):
            return
        keyframe = self._keyframe_before(stamps[start]) if start else None
        index = 0 if keyframe is None else bisect_left(stamps, keyframe)
        for frame in self._decode(keyframe):
            if frame is None or frame.pts is None or frame.pts in self._timeline.unsound:
                continue
            place = bisect_left(stamps, frame.pts)
            if index <= place < len(stamps) and stamps[place] == frame.pts:
                yield from ((lost, self._seconds(stamps[lost]), None) for lost in range(index, place))
                yield place, self._seconds(frame.pts), frame
                index = place + 1
        yield from ((lost, self._seconds(stamps[lost]), None) for lost in range(index, len(stamps)))

    def _counted(self) -> Iterator[_Decoded]:
        time_s = -math.inf
        for index, frame in enumerate(self._decode()):
            shown_at = self._time(frame.pts) if frame else None
            # A damaged frame has no stamp, and a raw stream has none at all.
            if shown_at is None or shown_at <= time_s:
                shown_at = round(max(0, time_s + 1 / self.fps), 6)
            time_s = shown_at
            yield index, time_s, frame

    def _keyframe_before(self, stamp: int) -> int | None:
        """Where decoding can start for that frame, if a whole picture is really there."""
        keyframes = self._timeline.keyframes
        place = bisect_right(keyframes, stamp) - 1
        if place < 1:
            return None
        with closing(self._decode(keyframes[place])) as frames:
            first = next((frame for frame in frames if frame and (frame.pts or 0) >= keyframes[place]), None)
        whole = first and first.pts == keyframes[place] and first.key_frame and first.pict_type == PictureType.I
        return keyframes[place] if whole else None

    def _decode(self, keyframe: int | None = None) -> Generator[av.VideoFrame | None, None, None]:
        """Frames from the start or from that stamp, and None for each packet that the decoder refuses."""
        with open_stream(self.path) as (container, stream):
            packets = demux(container, stream)
            # Passing over packets costs little beside decoding them, and unlike a seek it is exact in every container.
            packets = dropwhile(lambda packet: keyframe is not None and packet.pts != keyframe, packets)
            for packet in chain(packets, [None]):
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    yield None

    def _time(self, stamp: int | None) -> float | None:
        return self._seconds(stamp) if stamp is not None and self._stamped else None

    def _seconds(self, stamp: int) -> float:
        return round(float(stamp * self._tick) - self._start, 6)

    def _pixels(self, frame: av.VideoFrame, converter: VideoReformatter) -> Frame:
        pixels = converter.reformat(
            _first_field(frame) if frame.interlaced_frame else frame, format="rgb24"
        ).to_ndarray()
        if len(pixels) < frame.height:
            pixels = pixels.repeat(2, axis=0)
        if abs(self._pixel_aspect - 1) > 0.01:
            size = (max(1, round(frame.width * self._pixel_aspect)), frame.height)
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            pixels = _as_displayed(pixels, np.frombuffer(bytes(matrix), np.int32))
        return np.ascontiguousarray(pixels, dtype=np.uint8)


def _first_field(frame: av.VideoFrame) -> av.VideoFrame:
    """The two fields of an interlaced frame are two moments, and together they comb whatever moves."""
    if frame.height % 2:
        return frame
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000))
    graph.link_nodes(source, graph.add("separatefields"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def _as_displayed(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a display matrix, which takes (x, y) to (ax + cy, bx + dy): quarter turns and mirroring."""
    a, b, _, c, d = matrix[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = cv2.transpose(pixels), c, b
    return cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)) if min(a, d) < 0 else pixels


def _without_dependants(decoded: Iterable[_Decoded]) -> Iterator[_Decoded]:
    """Blank the frames that are built on a damaged one, which a decoder fills with smears and calls sound.

    They are those up to the next keyframe, and the B-frames just before, which look ahead.
    """
    waiting: list[_Decoded] = []
    broken = False
    for index, time_s, frame in decoded:
        broken = frame is None or frame.is_corrupt or (broken and not frame.key_frame)
        waiting.append((index, time_s, frame))
        if broken or frame is None or frame.pict_type != PictureType.B or len(waiting) > MOST_REORDERED:
            yield from ((number, time, None if broken else picture) for number, time, picture in waiting)
            waiting = []
    yield from waiting
