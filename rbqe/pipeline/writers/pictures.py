"""What `rbqe run` shows: an overlay for each image, or an annotated video with its events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import cv2

from rbqe.core.prediction import Frame
from rbqe.data.io.images import write_image
from rbqe.data.io.video import frame_name, write_video
from rbqe.gate.verdicts import ACCEPT, NOTHING_FOUND, REVIEW, Judgement
from rbqe.pipeline.scorer import Answers
from rbqe.pipeline.stream.alarm import Event
from rbqe.pipeline.writers.scores import Scored
from rbqe.report.overlay import BOTH, overlay
from rbqe.scores.write import write_csv

OVERLAYS, VIDEO, EVENTS = "overlays", "annotated.mp4", "events.csv"
EVENTS_SHOWN = 10
_EVENT_COLUMNS = ("start_s", "end_s", "first_image", "last_image", "frames", "flagged_frames", "reason")
_AMBER = (255, 176, 0)
_VERDICT_COLOURS = {ACCEPT: BOTH, REVIEW: _AMBER, NOTHING_FOUND: (190, 190, 190)}

Show: TypeAlias = Callable[[Frame, Scored], None]


def annotate(frame: Frame, answers: Answers | None, judgement: Judgement | None, alarm: bool) -> Frame:
    """The overlay with its raw verdict in a corner, and an amber border while the alarm is on."""
    picture = overlay(frame, answers.primary, answers.referees, label_lesions=True) if answers else frame.copy()
    height, width = picture.shape[:2]
    border = max(2, round(max(height, width) / 100))
    if judgement:
        text = f"{judgement.verdict}: {judgement.reason}".replace("_", " ")
        font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, max(height, width) / 1200)
        stroke = max(1, round(1.5 * scale))
        (text_width, text_height), descent = cv2.getTextSize(text, font, scale, stroke)
        picture[: text_height + descent + 2 * border, : text_width + 3 * border] = 0
        origin = (round(1.5 * border), round(1.5 * border) + text_height)
        cv2.putText(picture, text, origin, font, scale, _VERDICT_COLOURS[judgement.verdict], stroke, cv2.LINE_AA)
    if alarm:
        cv2.rectangle(picture, (0, 0), (width - 1, height - 1), _AMBER, border)
    return picture


@contextmanager
def open_pictures(out: Path, fps: float | None) -> Iterator[Show]:
    """Yield a function that saves a frame's picture: in a video at `fps`, or else as a file of its own."""
    if fps is None:
        yield lambda picture, scored: write_image(out / OVERLAYS / f"{scored.key.image}.jpg", picture)
        return
    with write_video(out / VIDEO, fps) as add:
        yield lambda picture, scored: add(picture, scored.time_s or 0.0)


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
            f"  {_clock(event.start_s)} to {_clock(event.end_s)}  {event.reason}, "
            f"{event.flagged_frames} of {event.frames} frames"
            for event in events[:EVENTS_SHOWN]
        ),
    ]


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes:02d}:{hundredths / 100:05.2f}"
