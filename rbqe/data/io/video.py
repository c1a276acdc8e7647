"""Video files: their frames with time stamps, and writing one."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from rbqe.core.atomic import atomic_path
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.prediction import Frame
from rbqe.data.io.images import require_within_limit

_USUAL_FPS = 25
_TICKS = Fraction(1, 90_000)


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int
    time_s: float
    pixels: Frame | None
    """None where the file is damaged."""


def frame_name(index: int) -> str:
    """The `image` of a video's frame, counted from 0."""
    return f"frame_{index:06d}"


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as (container, stream):
            require_within_limit(stream.height, stream.width, path)
            self.fps = float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)
            self._start = float((stream.start_time or 0) * stream.time_base)
            # AVI stamps its frames in the order in which they are stored, not shown.
            self._stamped = not (container.format.name == "avi" and stream.codec_context.has_b_frames)

    def survey(self) -> tuple[int, str | None]:
        """Without decoding: the number of frames, and a message if the file ends before its header says."""
        count, end = 0, 0
        with self._open() as (container, stream):
            for packet in filter(None, self._packets(container, stream)):
                count += not packet.is_discard
                end = max(end, (packet.pts or packet.dts or 0) + (packet.duration or 0))
            found, promised = float(end * stream.time_base) - self._start, _declared_seconds(container, stream)
        if found < promised - max(0.2, 3 / self.fps):
            return count, f"{self.path} ends after {found:.1f} of its {promised:.1f} seconds. Copy or export it again."
        return count, None

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[VideoFrame]:
        """Upright RGB frames. A damaged one keeps its place, so that the numbers of the rest do not shift."""
        with self._open() as (container, stream):
            time_s = -math.inf
            for index, frame in enumerate(self._decoded(container, stream)):
                if index == stop:
                    return
                stamp = self._time(frame)
                # A damaged frame has no stamp, and a raw stream has none at all.
                time_s = stamp if stamp is not None and stamp > time_s else round(max(0, time_s + 1 / self.fps), 6)
                if index >= start:
                    yield VideoFrame(index, time_s, _pixels(frame))

    def frame_at(self, index: int, time_s: float) -> Frame | None:
        """One frame that `frames` gave, by seeking where the container allows it."""
        with self._open() as (container, stream), suppress(av.FFmpegError):
            container.seek(int((time_s + self._start) / stream.time_base), stream=stream)
            for frame in container.decode(stream):
                stamp = self._time(frame)
                if stamp == time_s:
                    return _pixels(frame)
                if stamp is None or stamp > time_s:
                    break
        return next((frame.pixels for frame in self.frames(index, index + 1)), None)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        try:
            # A playlist could name an address, and frames are never fetched or sent.
            container = av.open(
                str(self.path.resolve()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
            )
        except av.FFmpegError as error:
            raise InputError(
                f"Cannot read {self.path} as a video: {error.strerror}. Copy or export it again."
            ) from error
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError(f"{self.path} holds no video that can be decoded. Give an image, a folder or a video.")
            yield container, container.streams.video[0]

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """Ends with None, which flushes a decoder, also where the file breaks off."""
        with suppress(av.FFmpegError):
            yield from (packet for packet in container.demux(stream) if packet.size)
        yield None

    def _decoded(self, container: Any, stream: Any) -> Iterator[av.VideoFrame | None]:
        for packet in self._packets(container, stream):
            try:
                for frame in stream.decode(packet):
                    frame.time_base = stream.time_base
                    yield frame
            except av.FFmpegError:
                yield None

    def _time(self, frame: av.VideoFrame | None) -> float | None:
        if frame is None or frame.pts is None or not self._stamped:
            return None
        return round(frame.time - self._start, 6)


def _declared_seconds(container: Any, stream: Any) -> float:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # The container's length may be that of a longer sound track.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0


def _pixels(frame: av.VideoFrame | None) -> Frame | None:
    if frame is None or frame.is_corrupt:
        return None
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)), dtype=np.uint8)


@contextmanager
def write_video(path: Path, fps: float) -> Iterator[Callable[[Frame, float], None]]:
    """Yield a function that adds a frame at a time in seconds. The H.264 file appears only when it is whole."""
    try:
        with atomic_path(path) as draft, av.open(str(draft.resolve()), "w") as container:
            rate = Fraction(fps).limit_denominator(1001)
            stream = container.add_stream("libx264", rate, options={"preset": "ultrafast", "crf": "23"})
            stream.codec_context.time_base = _TICKS

            def add(pixels: Frame, time_s: float) -> None:
                # Players want colour at half the resolution, and so even sides.
                pixels = np.pad(pixels, ((0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)))
                if not stream.codec_context.is_open:
                    stream.height, stream.width = pixels.shape[:2]
                frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
                frame.pts, frame.time_base = round(time_s / _TICKS), _TICKS
                container.mux(stream.encode(frame))

            yield add
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise RbqeError(f"Cannot write {path}: {error.strerror}. Pass --no-overlays to do without it.") from error
