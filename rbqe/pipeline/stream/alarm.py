"""An alarm that one odd frame neither raises nor ends, and the stretches of video that raised it."""

from collections import Counter, deque
from dataclasses import dataclass, field

from rbqe.gate.verdicts import REVIEW, Judgement

WINDOW_SECONDS = 0.3
SHORTEST_WINDOW = 5
CALM_SHARE = 0.2


@dataclass
class Event:
    """From the first to the last flagged frame of one alarm. Frames are counted from 0."""

    first_frame: int
    start_s: float
    last_frame: int = 0
    end_s: float = 0.0
    """When the last flagged frame leaves the screen."""
    reasons: Counter[str] = field(default_factory=Counter)

    @property
    def frames(self) -> int:
        return self.last_frame - self.first_frame + 1

    @property
    def flagged_frames(self) -> int:
        return self.reasons.total()

    @property
    def reason(self) -> str:
        """The most frequent one."""
        return self.reasons.most_common(1)[0][0]


class Alarm:
    """On once more than half of the latest frames went to review, and off once at most a fifth of them did."""

    def __init__(self, fps: float) -> None:
        self.on = False
        self.events: list[Event] = []
        """The last one still grows while the alarm is on."""
        self.fps, self._window = fps, max(SHORTEST_WINDOW, round(WINDOW_SECONDS * fps))
        self._flagged: deque[tuple[int, float, str]] = deque()

    def update(self, judgement: Judgement, frame: int, time_s: float) -> bool:
        while self._flagged and self._flagged[0][0] <= frame - self._window:
            self._flagged.popleft()
        if judgement.verdict == REVIEW:
            self._flagged.append((frame, time_s, judgement.reason))
            if self.on:
                self._extend(*self._flagged[-1])
            elif len(self._flagged) > self._window / 2:
                self._begin()
        elif self.on and len(self._flagged) <= self._window * CALM_SHARE:
            self.on = False
            self._flagged.clear()
        return self.on

    def _begin(self) -> None:
        self.on = True
        self.events.append(Event(*self._flagged[0][:2]))
        for flagged in self._flagged:
            self._extend(*flagged)

    def _extend(self, frame: int, time_s: float, reason: str) -> None:
        event = self.events[-1]
        event.last_frame, event.end_s = frame, max(round(max(time_s, event.start_s) + 1 / self.fps, 6), event.end_s)
        event.reasons[reason] += 1
