"""A DICOM file of many images, such as an endoscope's or an ultrasound loop, read as a video is."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame
from rbqe.data.io.dicom import damaged, dicom_kind, dicom_tags, frame_pixels, require_decoder
from rbqe.data.io.images import array_frame, require_within_limit
from rbqe.data.io.video.reader import USUAL_FPS, Video, VideoFrame


class DicomFrames:
    def __init__(self, path: Path) -> None:
        self.path = path
        with dicom_tags(path, damaged(path)) as tags:
            require_within_limit(tags.Rows, tags.Columns, path)
            require_decoder(tags, path)
            self._count, milliseconds = int(tags.NumberOfFrames), float(tags.get("FrameTime") or 0)
            self.fps = 1000 / milliseconds if milliseconds > 0 else float(tags.get("CineRate") or USUAL_FPS)

    def survey(self) -> tuple[int, str | None]:
        return self._count, None

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[VideoFrame]:
        for index in range(self._count)[start:stop]:
            yield VideoFrame(index, round(index / self.fps, 6), self.frame_at(index))

    def frame_at(self, index: int, time_s: float = 0) -> Frame | None:
        with suppress(InputError):
            return array_frame(frame_pixels(self.path, index))
        return None


def open_video(path: Path) -> Video | DicomFrames:
    return DicomFrames(path) if dicom_kind(path) == "frames" else Video(path)
