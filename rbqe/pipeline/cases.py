"""The frames of `rbqe run`: an image, a folder or a video."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Frame
from rbqe.data.groups import BY_FOLDER
from rbqe.data.io.images import IMAGE_SUFFIXES, read_frame
from rbqe.data.io.video import Video, frame_name
from rbqe.data.pairing import Names, index_names
from rbqe.pipeline.request import Job
from rbqe.pipeline.writers.scores import Ledger, Scored
from rbqe.scores.rows import FrameKey


@dataclass(frozen=True, eq=False)
class Incoming:
    position: int
    """In the whole input, whatever the shard."""
    pixels: Frame | None
    """None where the frame cannot be read."""
    scored: Scored


class ImageFrames:
    fps = None

    def __init__(self, source: Path, job: Job, ledger: Ledger) -> None:
        self._folder = source if source.is_dir() else source.parent
        self._files = index_names(source, job.reading.prefer) if source.is_dir() else {source.stem: source.name}
        if not self._files:
            raise InputError(
                f"{source} holds no image. The formats are {', '.join(sorted(IMAGE_SUFFIXES))}; "
                "for a video, give the file itself."
            )
        self.images = Names(self._files, source, "frame").own()
        self.part = job.shard.part(len(self.images))
        self._dataset, self._groups = ledger.dataset, job.groups_of(self.images)
        ledger.passed_over(self._files, self.images)

    def __iter__(self) -> Iterator[Incoming]:
        for position in self.part:
            image = self.images[position]
            key = FrameKey(self._dataset, image, self._groups.get(image, ""))
            try:
                yield _incoming(position, read_frame(self._folder / self._files[image]), key)
            except InputError as error:
                yield Incoming(position, None, Scored(key, failures=[str(error)]))


class VideoFrames:
    """A video is one group, unless a CSV says otherwise."""

    def __init__(self, source: Path, job: Job, ledger: Ledger) -> None:
        self._video = Video(source)
        self.fps = self._video.fps
        count, shortfall = self._video.survey()
        if not count:
            raise InputError(f"{source} holds no frame. Copy or export it again.")
        if shortfall:
            ledger.fail(shortfall)
        self.images = [frame_name(index) for index in range(count)]
        self.part = job.shard.part(count)
        self._dataset = ledger.dataset
        self._groups = {} if job.groups == BY_FOLDER else job.groups_of(self.images)

    def __iter__(self) -> Iterator[Incoming]:
        # The count is of packets, and the decoder has the last word.
        stop = self.part.stop if self.part.stop < len(self.images) else None
        for frame in self._video.frames(self.part.start, stop):
            image = frame_name(frame.index)
            key = FrameKey(self._dataset, image, self._groups.get(image, self._video.path.stem))
            if frame.pixels is None:
                failure = (
                    f"Cannot decode {image} of {self._video.path}, at {frame.time_s:.2f} s. The file is damaged there."
                )
                yield Incoming(frame.index, None, Scored(key, frame.time_s, failures=[failure]))
            else:
                yield _incoming(frame.index, frame.pixels, key, frame.time_s)


def open_frames(source: Path, job: Job, ledger: Ledger) -> ImageFrames | VideoFrames:
    if not source.exists():
        raise InputError(f"There is no {source}. Give an image, a folder of images, or a video file.")
    is_images = source.is_dir() or source.suffix.lower() in IMAGE_SUFFIXES
    return (ImageFrames if is_images else VideoFrames)(source, job, ledger)


def _incoming(position: int, pixels: Frame, key: FrameKey, time_s: float | None = None) -> Incoming:
    return Incoming(position, pixels, Scored(replace(key, image_sha256=pixels_sha256(pixels)), time_s))
