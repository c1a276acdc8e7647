"""A run's finished frames, and which of them still hold."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

from rbqe.core.cache import cache_key
from rbqe.core.console import log
from rbqe.core.hashing import json_sha256
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.verdicts import REVIEW
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.scorer import SCORING_CODE, FramePredictions, ScoredFrame, Scorer
from rbqe.pipeline.writers.journal import Journal
from rbqe.pipeline.writers.masks import Receipt, SavedMasks
from rbqe.pipeline.writers.results_folder import MASKS, RESUME
from rbqe.scores.columns import TRUTH
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.plugins import own_signals_sha256

KeptMasks: TypeAlias = Literal["all", "flagged", "none"]


@dataclass(eq=False)
class Work:
    """One case on its way through a run."""

    case: Case
    input_hash: str
    truth_hash: str
    earlier: dict = field(default_factory=dict)
    """The journal's entry, where it still holds."""
    receipt: Receipt = field(default_factory=dict)
    """The masks that are on disk for this case."""
    found: FramePredictions | None = None


class ResumableScorer:
    """Scores each frame once, however often the run is started.

    A frame's rows are kept without their verdict, so a later run may bring another gate, truth or groups.
    """

    def __init__(self, scorer: Scorer, cases: Cases, out: Path, options: MaskOptions, keep: KeptMasks) -> None:
        self.scorer, self._cases, self._options, self._keep = scorer, cases, options, keep
        self.journal, self._masks = Journal(out / RESUME / "frames.jsonl"), SavedMasks(out / MASKS)

    def look_up(self, case: Case) -> Work:
        """Find an earlier run's work on this very frame, or else read the frame."""
        scorer = self.scorer
        truth_hash = scorer.truth.input_hash(case) if scorer.truth else ""
        inputs = [source.input_hash(case) for source in (scorer.primary, *scorer.referees)]
        # The truth's ignored pixels are left out of the signals too.
        inputs += [self._settings_hash, self._cases.fingerprint(case), truth_hash if self._options.ignore else ""]
        entry = self.journal.get(case.image)
        work = Work(case, json_sha256(inputs), truth_hash, receipt=entry.get("saved", {}))
        if entry.get("input_hash") == work.input_hash:
            if self._masks.are_intact(case, work.receipt):
                work.earlier = entry
            else:
                log.warning("A saved mask of %r is missing or damaged, so the frame is done again.", case.image)
        return work

    def finish(self, work: Work) -> ScoredFrame:
        """Measure the frame or recall its rows, save its masks, and record it."""
        scored = self._recall(work) if work.earlier else self.scorer.measure(self.predictions(work))
        flagged = scored.judgement is not None and scored.judgement.verdict == REVIEW
        wanted = self._keep == "all" or (self._keep == "flagged" and flagged)
        unchanged = work.earlier.get("truth_hash") == work.truth_hash
        if not work.earlier:
            # Masks from an earlier pass would no longer be the ones that were scored.
            self._masks.remove(work.case, work.receipt)
            work.receipt = {}
        if wanted and not work.receipt and (found := self.predictions(work)).primary is not None:
            work.receipt = self._masks.save(work.case, {self.scorer.primary.name: found.primary} | found.referees)
            unchanged = False
        if not unchanged:
            self._record(work, scored)
        return scored

    def predictions(self, work: Work) -> FramePredictions:
        """From this run's pass, or from the saved masks, or else from a new pass."""
        if work.found is None and work.earlier and work.receipt:
            saved = self._masks.load(work.case, work.receipt)
            work.found = FramePredictions(work.case, saved.pop(self.scorer.primary.name), saved)
            self.scorer.add_truth(work.found)
        if work.found is None:
            work.found = self.scorer.predict(work.case)
        return work.found

    @cached_property
    def _settings_hash(self) -> str:
        settings = [self.scorer.boundary_tolerance, self.scorer.views, self._options.model_dump()]
        return cache_key(settings, list(SIGNALS), own_signals_sha256(), code=SCORING_CODE)

    def _recall(self, work: Work) -> ScoredFrame:
        entry = work.earlier
        key = replace(work.case.key, image_sha256=entry["image_sha256"])
        rows, failures = [row | vars(key) for row in entry["rows"]], []
        if entry["truth_hash"] != work.truth_hash:
            # Signals from probabilities cannot be had from saved masks, so only the truth's columns are made anew.
            again = self.scorer.measure(self.predictions(work), signals=[])
            truths = {row["referee"]: _truth_cells(row, True) for row in again.rows}
            rows = [_truth_cells(row, False) | truths.get(row["referee"], {}) for row in rows]
            failures = again.failures if not again.rows else self.predictions(work).failures
        return self.scorer.judged(ScoredFrame(key, work.case.time_s, rows, failures=failures, **entry["counts"]))

    def _record(self, work: Work, scored: ScoredFrame) -> None:
        # A frame on which anything failed is recorded too, but is tried again by the next run.
        hashes = {"input_hash": "" if scored.failures else work.input_hash, "truth_hash": work.truth_hash}
        counts = {"seconds": scored.seconds, "resized": scored.resized, "merged_classes": scored.merged_classes}
        results = {"rows": scored.rows, "counts": counts, "saved": work.receipt}
        time_s = None if scored.failures else scored.time_s
        self.journal.put(work.case.image, time_s=time_s, image_sha256=scored.key.image_sha256, **hashes, **results)


def _truth_cells(row: dict, wanted: bool) -> dict:
    """The cells that depend on the truth, or all the others."""
    return {column: value for column, value in row.items() if (column.partition(":")[0] in TRUTH) == wanted}
