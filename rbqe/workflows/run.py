"""`rbqe run`: from frames and models to scores, masks and pictures.

Three threads form a line. One decodes, the caller's runs the models, and one measures and writes.
"""

from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from time import perf_counter

from rbqe.core.console import log, progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256
from rbqe.data.masks.folder import MaskFolder
from rbqe.pipeline.cases import Incoming, open_frames
from rbqe.pipeline.parallel import in_background, read_ahead
from rbqe.pipeline.request import Job
from rbqe.pipeline.sources.network import Models
from rbqe.pipeline.sources.precomputed import Partners
from rbqe.pipeline.stream.alarm import Alarm
from rbqe.pipeline.writers.journal import MASKS, Finished, Journal, RunRecord, open_journal
from rbqe.pipeline.writers.pictures import EVENTS, OVERLAYS, VIDEO, Show, annotate, open_pictures, write_events
from rbqe.pipeline.writers.scores import Ledger, result_files
from rbqe.scores.meta import ModelRecord
from rbqe.scores.rows import Row, frame_rows


def run_models(source: Path, job: Job, out: Path, *, backend: str | None = None, overlays: bool = True) -> Ledger:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must name a folder, but {out} is a file.")
    ledger = Ledger(job, job.dataset_name(source), out / "scores.csv")
    outputs = (out / name for name in (MASKS, OVERLAYS, EVENTS, VIDEO))
    job.refuse_overwriting([*result_files(ledger.scores_path), *outputs], source)
    run = _Run(source, job, out, ledger, backend)
    identities = {name: json_sha256(identity.model_dump()) for name, identity in run.models.identities.items()}
    record = RunRecord(input=source.resolve().name, shard=f"{job.shard.number}/{job.shard.of}", models=identities)
    with open_journal(out, record) as journal, closing(run.rows(journal, overlays)) as rows:
        ledger.write(rows, run.records, source)
    return ledger


class _Run:
    def __init__(self, source: Path, job: Job, out: Path, ledger: Ledger, backend: str | None) -> None:
        self.job, self.out, self.ledger = job, out, ledger
        self.frames = open_frames(source, job, ledger)
        self.truth = Partners(MaskFolder(job.truth, "truth", job.reading), self.frames.images) if job.truth else None
        if self.truth:
            self.truth.report("the truth", self.frames.images, self.frames.part, ledger)
        self.models = Models(job, self.frames.images, self.frames.part, ledger, backend)
        self.alarm = Alarm(self.frames.fps) if self.frames.fps and job.gate else None
        self.seconds: dict[str, list[float]] = {name: [] for name in job.models}
        self.fresh = 0

    def rows(self, journal: Journal, overlays: bool) -> Generator[Row, None, None]:
        if len(journal):
            log.info("Resuming: %d frames were finished by an earlier run.", len(journal))
        start = perf_counter()
        with ExitStack() as stack:
            show = stack.enter_context(open_pictures(self.out, self.frames.fps)) if overlays else None
            # Closed in reverse, so that no thread outlives the files that it uses.
            incoming = stack.enter_context(closing(read_ahead(iter(self.frames))))
            answered = (self._answer(frame, journal) for frame in incoming)
            done = stack.enter_context(
                closing(in_background(lambda work: self._finish(*work, journal, show), answered))
            )
            for rows in progress(done, "Running", len(self.frames.part)):
                yield from rows
        self._sum_up(perf_counter() - start, overlays)

    def records(self) -> list[ModelRecord]:
        return [
            ModelRecord(
                name=name,
                role="primary" if name == self.job.primary else "referee",
                coupled=name in self.models.coupled,
                identity=self.models.identities[name],
                seconds_per_frame=median(seconds) if seconds and self.models.is_network(name) else None,
                masks=self.ledger.place(self.out / MASKS / name),
            )
            for name, seconds in self.seconds.items()
        ]

    def _answer(self, frame: Incoming, journal: Journal) -> tuple[Incoming, str, Finished | None]:
        stamp = self.models.stamp(frame)
        if recalled := journal.recall(frame.scored.key.image, stamp):
            return frame, stamp, recalled
        answers = self.models.answer(frame)
        return frame, stamp, Finished(answers) if answers else None

    def _finish(
        self, frame: Incoming, stamp: str, finished: Finished | None, journal: Journal, show: Show | None
    ) -> list[Row]:
        scored = frame.scored
        if finished:
            complete = not scored.failures
            scored.rows = self._measure(frame, finished)
            if not finished.signals:
                self.fresh += 1
                # A frame that lost a ready mask is saved too, but is tried again by the next run.
                journal.record(scored.key.image, stamp if complete else "", finished.answers, scored.rows)
        judgement = self.ledger.enter(scored)
        alarm = bool(self.alarm and judgement and self.alarm.update(judgement, frame.position, scored.time_s or 0.0))
        if show and frame.pixels is not None:
            show(annotate(frame.pixels, finished.answers if finished else None, judgement, alarm), scored)
        return scored.rows

    def _measure(self, frame: Incoming, finished: Finished) -> list[Row]:
        answers, job = finished.answers, self.job
        for name, seconds in zip([job.primary, *answers.referees], answers.seconds, strict=True):
            self.seconds[name].append(seconds)
        file = self.truth.file(frame.position) if self.truth else None
        truth = file.mask(answers.primary.mask.shape, frame.scored) if file else None
        rows = frame_rows(
            frame.scored.key,
            job.primary,
            answers.primary,
            answers.referees,
            truth.mask if truth else None,
            coupled=self.models.coupled,
            boundary_tolerance=job.boundary_tolerance,
        )
        return [row | finished.signals.get(row["referee"], {}) for row in rows]

    def _sum_up(self, seconds: float, overlays: bool) -> None:
        lines = self.ledger.closing_lines
        if self.alarm:
            lines += write_events(self.out, self.alarm.events)
        else:
            (self.out / EVENTS).unlink(missing_ok=True)
        if self.fresh == self.ledger.frames > 1:
            lines.append(f"{self.fresh / seconds:.1f} frames a second, with decoding and writing.")
        pictures = f" and {self.out / (VIDEO if self.frames.fps else OVERLAYS)}" if overlays else ""
        lines.append(f"Wrote {self.out / MASKS}{pictures}.")
