"""What `rbqe run` shows: an overlay for each image, or an annotated video with its events."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import av
import cv2

from rbqe.core.atomic import atomic_path
from rbqe.core.errors import OutputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.prediction import Frame, Masks, merge_classes
from rbqe.core.words import clock
from rbqe.data.io.images import write_image
from rbqe.data.io.video import frame_name, write_video
from rbqe.gate.verdicts import ACCEPT, NOTHING_FOUND, REVIEW, Judgement
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.cases.volumes import VolumeCase
from rbqe.pipeline.scorer import FramePredictions
from rbqe.pipeline.stream.alarm import Event
from rbqe.pipeline.writers.journal import Journal
from rbqe.pipeline.writers.results_folder import RESUME
from rbqe.pipeline.writers.volumes import worst_slice
from rbqe.report.overlay import BOTH, overlay
from rbqe.scores.write import write_csv
from rbqe.signals.overlap import overlap

OVERLAYS, VIDEO, EVENTS = "overlays", "annotated.mp4", "events.csv"
EVENTS_SHOWN = 10
SEGMENT_FRAMES = 250
_EVENT_COLUMNS = ("start_s", "end_s", "first_image", "last_image", "frames", "flagged_frames", "reason")
_AMBER = (255, 176, 0)
_VERDICT_COLOURS = {ACCEPT: BOTH, REVIEW: _AMBER, NOTHING_FOUND: (190, 190, 190)}

Draw: TypeAlias = Callable[[], Frame | None]
"""Makes a frame's picture, or None where the frame cannot be read."""
Show: TypeAlias = Callable[[Case, str, Draw, bool], None]
"""Takes a case, a hash of all that its picture shows, the way to draw it, and whether an earlier run scored it."""


def annotate(found: FramePredictions, judgement: Judgement | None, alarm: bool) -> Frame:
    """The overlay with its raw verdict in a corner, and an amber border while the alarm is on.

    Of several classes it shows the worst, since merging them would hide a swap.
    """
    name = (judgement and judgement.worst_class) or _most_disputed(found)
    primary = found.primary and _only(found.primary, name)
    others = {referee: _only(masks, name) for referee, masks in found.referees.items()}
    if isinstance(found.case, VolumeCase):
        frame, primary, others = worst_slice(found.case, primary, others)
    else:
        frame = found.case.frame
    referees = {referee: merge_classes(masks) for referee, masks in others.items()}
    picture = overlay(frame, merge_classes(primary), referees, label_lesions=True) if primary else frame.copy()
    height, width = picture.shape[:2]
    border = max(2, round(max(height, width) / 100))
    said = f"{judgement.verdict}: {judgement.reason}".replace("_", " ") if judgement else ""
    if text := ", ".join(filter(None, (said, name))):
        font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, max(height, width) / 1200)
        scale *= min((width - 3 * border) / cv2.getTextSize(text, font, scale, 1)[0][0], 1) if name else 1
        stroke = max(1, round(1.5 * scale))
        (text_width, text_height), descent = cv2.getTextSize(text, font, scale, stroke)
        picture[: text_height + descent + 2 * border, : text_width + 3 * border] = 0
        origin = (round(1.5 * border), round(1.5 * border) + text_height)
        colour = _VERDICT_COLOURS[judgement.verdict if judgement else NOTHING_FOUND]
        cv2.putText(picture, text, origin, font, scale, colour, stroke, cv2.LINE_AA)
    if alarm:
        cv2.rectangle(picture, (0, 0), (width - 1, height - 1), _AMBER, border)
    return picture


def _most_disputed(found: FramePredictions) -> str:
    primary, referee = found.primary or {}, next(iter(found.referees.values()), {})
    shared = [name for name in primary if name in referee]
    return min(shared, key=lambda name: overlap(primary[name].mask, referee[name].mask).dice) if len(shared) > 1 else ""


def _only(masks: Masks, name: str) -> Masks:
    return {name: masks[name]} if name in masks else masks


@contextmanager
def open_pictures(out: Path, fps: float | None) -> Iterator[Show]:
    """Yield a function that saves a frame's picture: in a video at `fps`, or else as a file of its own."""
    if fps is None:
        yield _Overlays(out).show
        return
    with ExitStack() as open_segment:
        video = _SegmentedVideo(out / RESUME / "video", fps, open_segment)
        yield video.show
        video.join(out / VIDEO)


class _Overlays:
    def __init__(self, out: Path) -> None:
        self._folder, self._journal = out / OVERLAYS, Journal(out / RESUME / "overlays.jsonl")

    def show(self, case: Case, content: str, draw: Draw, resumed: bool) -> None:
        path = self._folder / f"{case.image}.jpg"
        if resumed and self._journal.get(case.image).get("content") == content and path.exists():
            return
        if (picture := draw()) is not None:
            write_image(path, picture)
            self._journal.put(case.image, content=content)


class _SegmentedVideo:
    """A video is written in segments, each named by what it shows, so that a resumed run draws none of them twice."""

    def __init__(self, folder: Path, fps: float, open_segment: ExitStack) -> None:
        self._folder, self._fps, self._open_segment = folder, fps, open_segment
        self._segments: list[Path] = []
        self._contents: list[str] = []
        self._waiting: list[tuple[Case, Draw]] = []
        self._add: Callable[[Frame, float], None] | None = None

    def show(self, case: Case, content: str, draw: Draw, resumed: bool) -> None:
        self._contents.append(content)
        self._waiting.append((case, draw))
        if self._add or not resumed or case.is_read:
            self._draw_waiting()
        if len(self._contents) == SEGMENT_FRAMES:
            self._end_segment()

    def join(self, path: Path) -> None:
        self._end_segment()
        if not self._segments:
            return
        try:
            with atomic_path(path) as draft, av.open(str(draft.resolve()), "w") as joined:
                for segment in self._segments:
                    with av.open(str(segment.resolve())) as part:
                        stream = (joined.streams.video or [joined.add_stream_from_template(part.streams.video[0])])[0]
                        for packet in filter(lambda packet: packet.size, part.demux(video=0)):
                            packet.stream = stream
                            joined.mux(packet)
        except av.FFmpegError as error:
            raise OutputError(f"Cannot write {path}: {error.strerror}. Pass --no-overlays to do without it.") from error
        shutil.rmtree(self._folder)

    def _draw_waiting(self) -> None:
        while self._waiting:
            case, draw = self._waiting.pop(0)
            if (picture := draw()) is not None:
                self._add = self._add or self._open_segment.enter_context(write_video(self._draft, self._fps))
                self._add(picture, case.time_s or 0.0)

    @property
    def _draft(self) -> Path:
        return self._folder / "latest.mp4"

    def _end_segment(self) -> None:
        path = self._folder / f"{short_hash(json_sha256(self._contents))}.mp4"
        if not path.exists():
            self._draw_waiting()
        if self._add:
            self._open_segment.close()
            self._draft.replace(path)
        if path.exists():
            self._segments.append(path)
        self._contents, self._waiting, self._add = [], [], None


def write_events(out: Path, events: Sequence[Event]) -> list[str]:
    """Write the flagged stretches, and return the lines that list the first of them."""
    rows = (
        {column: getattr(event, column, None) for column in _EVENT_COLUMNS}
        | {"first_image": frame_name(event.first_frame), "last_image": frame_name(event.last_frame)}
        for event in events
    )
    write_csv(out / EVENTS, _EVENT_COLUMNS, rows)
    return [
        f"Flagged stretches: {len(events):,}, listed in {out / EVENTS}.",
        *(
            f"  {clock(event.start_s)} to {clock(event.end_s)}  {event.reason}, "
            f"{event.flagged_frames} of {event.frames} frames"
            for event in events[:EVENTS_SHOWN]
        ),
    ]
