"""`rbqe run`: from frames and models to scores, masks and pictures.

Three stages run at once: one reads, one runs the models, and one measures and writes.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from rbqe.core.console import log, progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256
from rbqe.core.prediction import Frame
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.inputs import open_cases, open_scorer
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.parallel import in_background, keep_freed_memory, read_ahead
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.stream.state import StreamState
from rbqe.pipeline.writers.pictures import EVENTS, OVERLAYS, VIDEO, Show, annotate, open_pictures, write_events
from rbqe.pipeline.writers.results_folder import MASKS, SCORES, RunRecord, claim_folder
from rbqe.pipeline.writers.resume import KeptMasks, ResumableScorer, Work
from rbqe.pipeline.writers.scores import ScoresWriter, result_files

FRAMES_AT_ONCE = 2


@dataclass(frozen=True)
class RunOutputs:
    """What a run writes beside its table."""

    masks: KeptMasks = "all"
    overlays: bool = True


def run_input(source: Path, request: ScoringRequest, out: Path, outputs: RunOutputs) -> ScoresWriter:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must name a folder, but {out} is a file.")
    if outputs.masks == "flagged" and not request.spec.gate:
        raise InputError("--masks flagged keeps the frames that a gate sends to review. Give --bundle or --gate.")
    request.refuse_overwriting(
        [*result_files(out / SCORES), *(out / n for n in (MASKS, OVERLAYS, EVENTS, VIDEO))], source
    )
    notices = Notices()
    cases = open_cases(source, request, notices)
    part = request.shard.part(len(cases.images))
    scorer = open_scorer(request, cases, notices)
    stream = StreamState(request.spec.gate, cases.fps, part.start) if request.spec.gate else None
    writer = ScoresWriter(out / SCORES, scorer, notices, {cases.dataset: cases.location or source}, stream=stream)
    writer.meta["shard"] = request.shard.recorded
    if outputs.masks != "none":
        writer.saved_masks = {name: {cases.dataset: out / MASKS / name} for name in request.models}
    keep_freed_memory()
    with claim_folder(out, RunRecord.of(out, cases, request.shard, scorer)), writer.open(), ExitStack() as stack:
        resumable, start = ResumableScorer(scorer, cases, out, outputs.masks), perf_counter()
        if len(resumable.journal):
            log.info("Resuming: %d %ss were finished by an earlier run.", len(resumable.journal), writer.tally.noun)
        show = stack.enter_context(open_pictures(out, cases.fps)) if outputs.overlays else None
        stages = _Stages(resumable, writer, show)
        # Closed in reverse, so that no thread outlives the files that it uses.
        read = stack.enter_context(closing(read_ahead(map(stages.read, cases.read(part, resumable.journal.times)))))
        predicted: Iterator[Work] = map(stages.predict, read)
        if cases.fps and all(model.reentrant for model in scorer.models):
            # A second frame fills the cores wherever a network cannot use them all.
            for model in scorer.models:
                model.expect_callers(FRAMES_AT_ONCE)
            predicted = stack.enter_context(closing(in_background(stages.predict, read, FRAMES_AT_ONCE)))
        done = stack.enter_context(closing(in_background(stages.write, predicted)))
        fresh = sum(progress(done, "Running", len(part)))
        if stream and cases.fps:
            writer.closing_lines += write_events(out, stream.events)
        else:
            (out / EVENTS).unlink(missing_ok=True)
    if fresh == writer.tally.scored > 1 and not cases.volumes:
        writer.closing_lines.append(
            f"{fresh / (perf_counter() - start):.1f} frames a second, with decoding and writing."
        )
    written = [path for path in (out / MASKS, out / (VIDEO if cases.fps else OVERLAYS)) if path.exists()]
    if written:
        writer.closing_lines.append(f"Wrote {' and '.join(map(str, written))}.")
    return writer


@dataclass(frozen=True)
class _Stages:
    resumable: ResumableScorer
    writer: ScoresWriter
    show: Show | None

    def read(self, case: Case) -> Work:
        work = self.resumable.look_up(case)
        if not work.earlier:
            # Only decoded here. The scorer reports a frame that cannot be read.
            with suppress(InputError, MemoryError):
                _ = case.image_sha256
        return work

    def predict(self, work: Work) -> Work:
        if not work.earlier:
            self.resumable.predictions(work)
        return work

    def write(self, work: Work) -> bool:
        """Returns whether the models ran for this frame."""
        scored = self.resumable.finish(work)
        alarm = self.writer.add(scored).alarm

        def draw() -> Frame | None:
            with suppress(InputError, MemoryError):
                return annotate(self.resumable.predictions(work), scored.judgement, alarm)
            return None

        if self.show:
            shown = (
                work.input_hash,
                scored.key.image,
                bool(scored.failures),
                scored.judgement and scored.judgement.reason,
            )
            self.show(work.case, json_sha256(shown, alarm), draw, bool(work.earlier))
        return bool(scored.rows and not work.earlier)
