"""All that one stream remembers. It is apart from the models, so many streams can share them."""

from dataclasses import dataclass

from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import Judgement
from rbqe.pipeline.stream.alarm import Alarm, Event
from rbqe.pipeline.stream.drift import DriftWatch


@dataclass(frozen=True)
class StreamUpdate:
    alarm: bool = False
    drift: str | None = None
    """A warning, on the frame at which the scores are found to have drifted from the calibration's."""


class StreamState:
    """Give it each frame's judgement in order. Without `fps` the frames are no video, and raise no alarm."""

    def __init__(self, gate: Gate, fps: float | None, first_frame: int = 0) -> None:
        self._alarm, self._drift = None if fps is None else Alarm(fps), DriftWatch(gate)
        self.next_frame = first_frame

    @property
    def events(self) -> list[Event]:
        """The stretches that raised the alarm. The last one still grows while the alarm is on."""
        return self._alarm.events if self._alarm else []

    def update(self, judgement: Judgement, time_s: float | None = None) -> StreamUpdate:
        frame, self.next_frame = self.next_frame, self.next_frame + 1
        drift = self._drift.update(judgement)
        if self._alarm is None:
            return StreamUpdate(False, drift)
        time_s = frame / self._alarm.fps if time_s is None else float(time_s)
        return StreamUpdate(self._alarm.update(judgement, frame, time_s), drift)
