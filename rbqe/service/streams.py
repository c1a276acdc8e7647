"""The streams that callers have named. Only the event loop's thread uses them."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from time import monotonic

from fastapi import HTTPException

from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import Judgement
from rbqe.pipeline.stream.state import StreamState
from rbqe.service.limits import Limits
from rbqe.service.schema import StreamEvent, StreamStatus, StreamSummary


class Stream:
    def __init__(self, state: StreamState, most_events: int) -> None:
        self.turn = asyncio.Lock()
        """Hold it while a frame is judged, so that frames count in the order in which they arrived."""
        self.last_seen, self.alarm, self._time_s = 0.0, False, 0.0
        self.has_frames = False
        """Some frame of it could be read. Until then, it gives way to any new stream."""
        self.requests = 0
        """Those that are under way."""
        self._state, self._most_events = state, most_events

    def advance_to(self, time_s: float | None) -> None:
        if time_s is not None and time_s < self._time_s:
            message = f"time_s went back from {self._time_s:g} to {time_s:g}. Before a new video, DELETE the stream."
            raise HTTPException(422, message)
        self._time_s = self._time_s if time_s is None else time_s

    def update(self, judgement: Judgement, time_s: float | None, glimpse: list[int] | None = None) -> StreamStatus:
        frame, update = self._state.next_frame, self._state.update(judgement, time_s, glimpse)
        del self._state.events[: -self._most_events]
        self.alarm = update.alarm
        return StreamStatus(frame=frame, alarm=update.alarm, drift=update.drift, frozen=update.frozen)

    def summary(self) -> StreamSummary:
        events = [StreamEvent.model_validate(event, from_attributes=True) for event in self._state.events]
        return StreamSummary(frames=self._state.next_frame, events=events)


class Streams:
    def __init__(self, gate: Gate, limits: Limits, clock: Callable[[], float] = monotonic) -> None:
        self._gate, self._limits, self._clock = gate, limits, clock
        self._by_name: dict[str, Stream] = {}
        """The stream that has been idle for longest comes first."""

    def active(self) -> dict[str, Stream]:
        """The streams by name, after the idle ones have been forgotten."""
        oldest_kept = self._clock() - self._limits.stream_idle_seconds
        while self._by_name and self._by_name[first := next(iter(self._by_name))].last_seen < oldest_kept:
            del self._by_name[first]
        return self._by_name

    def open(self, name: str, fps: float) -> Stream:
        """The stream of that name, which is started if it is new."""
        streams, limits = self.active(), self._limits
        if name not in streams and len(streams) >= limits.streams:
            spare = (key for key, stream in streams.items() if not (stream.has_frames or stream.requests))
            streams.pop(next(spare, name), None)
        if name not in streams and len(streams) >= limits.streams:
            raise HTTPException(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"The service follows {limits.streams:,} streams already. End one with DELETE /v1/streams/NAME.",
            )
        stream = streams.pop(name, None) or Stream(StreamState(self._gate, fps), limits.stream_events)
        streams[name], stream.last_seen = stream, self._clock()
        return stream

    def find(self, name: str) -> Stream:
        if name not in self.active():
            minutes = self._limits.stream_idle_seconds / 60
            message = f"There is no such stream. One is forgotten after {minutes:g} minutes without a frame."
            raise HTTPException(HTTPStatus.NOT_FOUND, message)
        return self._by_name[name]

    def close(self, name: str) -> Stream:
        self.find(name)
        return self._by_name.pop(name)
