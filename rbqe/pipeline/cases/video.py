"""Cases that are the frames of a video."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from threading import Lock

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256
from rbqe.core.prediction import Frame
from rbqe.data.io.video import VideoFrame, frame_name
from rbqe.data.io.video.dicom_frames import open_video
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.notices import Notices

_WORTH_SEEKING = 250
"""Over fewer frames, decoding on is quicker than opening the video again."""


class VideoCases(Cases):
    """A video is one group, unless a table of groups says otherwise."""

    def __init__(self, path: Path, dataset: str, notices: Notices, group: str | None = None) -> None:
        self._video, self._group = open_video(path), group or path.stem
        self.fps = self._video.fps
        count, shortfall = self._video.survey()
        if not count:
            raise InputError(f"{path} holds no frame. Copy or export it again.")
        if shortfall:
            notices.fail(shortfall)
        super().__init__(dataset, [frame_name(index) for index in range(count)], path)
        self._cursor: Iterator[VideoFrame] = iter(())
        self._next_index, self._cursor_lock = -1, Lock()

    def read(self, part: range, known_times: Mapping[str, float | None] | None = None) -> Iterator[Case]:
        start, known = part.start, known_times or {}
        while start < part.stop and (time_s := known.get(frame_name(start))) is not None:
            yield self._case(start, time_s, None)
            start += 1
        # The survey counts packets, and the decoder has the last word.
        stop = part.stop if part.stop < len(self.images) else None
        for frame in self._video.frames(start, stop):
            yield self._case(frame.index, frame.time_s, frame)

    def fingerprint(self, case: Case) -> str:
        return self.identity()

    def identity(self) -> str:
        return self._sha256

    @cached_property
    def _sha256(self) -> str:
        return file_sha256(self._video.path)

    def _case(self, index: int, time_s: float, decoded: VideoFrame | None) -> Case:
        image = frame_name(index)
        read = partial(self._pixels, index, time_s, decoded)
        return Case(self.dataset, image, self.groups.get(image, self._group), time_s, index, read)

    def _pixels(self, index: int, time_s: float, decoded: VideoFrame | None) -> Frame:
        decoded = decoded or self._decode_again(index)
        if decoded is None or decoded.pixels is None:
            raise InputError(
                f"Cannot decode {frame_name(index)} of {self._video.path}, at {time_s:.2f} s. It is damaged there."
            )
        return decoded.pixels

    def _decode_again(self, index: int) -> VideoFrame | None:
        """For a finished frame that is needed after all. Such frames are asked for in runs, so the decoder goes on."""
        with self._cursor_lock:
            if not 0 <= self._next_index <= index <= self._next_index + _WORTH_SEEKING:
                self._cursor = self._video.frames(index)
            self._next_index = index + 1
            return next((frame for frame in self._cursor if frame.index == index), None)
