"""All that one stream remembers. It is apart from the models, so many streams can share them."""

from dataclasses import dataclass

from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import Judgement
from rbqe.pipeline.stream import frozen
from rbqe.pipeline.stream.alarm import Alarm, Event
from rbqe.pipeline.stream.drift import DriftWatch


@dataclass(frozen=True)
class StreamUpdate:
    alarm: bool = False
    drift: str | None = None
    """A warning, on the frame at which the scores are found to have drifted from the calibration's."""
    frozen: bool = False
    """The picture has not changed for two seconds or more."""
    warnings: tuple[str, ...] = ()
    """Of a drift or a frozen picture that begins with this frame."""


class StreamState:
    """Give it each frame's judgement in order. Without `fps` the frames are no video, and raise no alarm."""

    def __init__(self, gate: Gate, fps: float | None, first_frame: int = 0) -> None:
        self._alarm, self._drift = None if fps is None else Alarm(fps), DriftWatch(gate)
        self._picture, self._frozen = frozen.FrozenWatch(), False
        self.next_frame = first_frame

    @property
    def events(self) -> list[Event]:
        """The stretches that raised the alarm. The last one still grows while the alarm is on."""
        return self._alarm.events if self._alarm else []

    def update(
        self, judgement: Judgement, time_s: float | None = None, glimpse: list[int] | None = None
    ) -> StreamUpdate:
        frame, self.next_frame = self.next_frame, self.next_frame + 1
        drift, alarm, was_frozen = self._drift.update(judgement), False, self._frozen
        if self._alarm:
            time_s = frame / self._alarm.fps if time_s is None else float(time_s)
            alarm, self._frozen = self._alarm.update(judgement, frame, time_s), self._picture.update(glimpse, time_s)
        warnings = (drift, frozen.WARNING if self._frozen and not was_frozen else None)
        return StreamUpdate(alarm, drift, self._frozen, tuple(filter(None, warnings)))
