"""Takes each frame from its request to its verdict: admission, its stream's turn, a thread, and the metrics."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from fastapi import HTTPException, Request

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.gate.verdicts import ERROR_JUDGEMENT
from rbqe.pipeline.scorer import ScoredFrame
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.service.metrics import Metrics
from rbqe.service.schema import JudgeOptions, Verdict
from rbqe.service.streams import Stream, Streams
from rbqe.service.uploads import Upload, read_upload

_THREADS = 2
"""A model uses all cores. A second frame fills the gaps that the first leaves while it is decoded and measured."""


class Dispatcher:
    def __init__(self, judge: Judge, limits: Limits) -> None:
        self.streams, self.metrics = Streams(judge.gate, limits), Metrics()
        self._judge, self._limits, self._pending, self._failing = judge, limits, 0, False
        self._threads = ThreadPoolExecutor(_THREADS, "rbqe-judge")
        self.metrics.pending.set_function(lambda: self._pending)
        self.metrics.streams.set_function(lambda: len(self.streams.active()))
        self.metrics.alarms.set_function(lambda: sum(stream.alarm for stream in self.streams.active().values()))

    async def answer(self, request: Request, options: JudgeOptions) -> Verdict:
        # This comes before the body is read, so that an overload costs neither time nor memory.
        if self._pending >= self._limits.pending_requests:
            message = f"The service is busy with {self._pending} frames. This one was not judged. Send it again."
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, message, {"Retry-After": "1"})
        self._pending += 1
        try:
            if options.stream is not None:
                return await self._in_stream(self.streams.open(options.stream, options.fps), request, options)
            upload = await read_upload(request, self._limits)
            with self.metrics.seconds.time():
                return (await self._judged(upload, options))[1]
        finally:
            self._pending -= 1

    async def _in_stream(self, stream: Stream, request: Request, options: JudgeOptions) -> Verdict:
        stream.advance_to(options.time_s)
        stream.requests += 1
        try:
            upload = await read_upload(request, self._limits)
            with self.metrics.seconds.time():
                async with stream.turn:
                    scored, verdict = await self._judged(upload, options)
                    verdict.stream = stream.update(scored.judgement or ERROR_JUDGEMENT, options.time_s, scored.glimpse)
        except (InputError, HTTPException):
            # A camera that sends broken frames must raise the alarm, as it does in `Monitor`.
            stream.update(ERROR_JUDGEMENT, options.time_s)
            raise
        finally:
            stream.requests -= 1
        stream.has_frames = True
        if verdict.stream.drift:
            self.metrics.drift_warnings.inc()
        return verdict

    async def _judged(self, upload: Upload, options: JudgeOptions) -> tuple[ScoredFrame, Verdict]:
        loop = asyncio.get_running_loop()
        scored, verdict = await loop.run_in_executor(self._threads, self._judge, upload, options)
        self.metrics.frames.labels(verdict.verdict, verdict.reason).inc()
        if verdict.error and not self._failing:
            log.warning("A frame could not be checked. %s", verdict.error)
        self._failing = bool(verdict.error)
        return scored, verdict
