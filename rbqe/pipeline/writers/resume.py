"""A run's finished frames, and which of them still hold."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

from rbqe.core.console import log
from rbqe.gate.verdicts import REVIEW
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.scorer import FramePredictions, ScoredFrame, Scorer
from rbqe.pipeline.writers.journal import Journal
from rbqe.pipeline.writers.masks import Checksums, SavedMasks
from rbqe.pipeline.writers.results_folder import MASKS, RESUME

KeptMasks: TypeAlias = Literal["all", "flagged", "none"]


@dataclass(eq=False)
class Work:
    """One case on its way through a run."""

    case: Case
    input_hash: str
    truth_hash: str
    earlier: dict = field(default_factory=dict)
    """The journal's entry, where it still holds."""
    saved: Checksums = field(default_factory=dict)
    """The masks that are on disk for this case."""
    found: FramePredictions | None = None


class ResumableScorer:
    """Scores each frame once, however often the run is started.

    A frame's rows are kept without their verdict, so a later run may bring another gate, truth or groups.
    """

    def __init__(self, scorer: Scorer, cases: Cases, out: Path, keep: KeptMasks) -> None:
        self.scorer, self._cases, self._keep = scorer, cases, keep
        self.journal, self._masks = Journal(out / RESUME / "frames.jsonl"), SavedMasks(out / MASKS)

    def look_up(self, case: Case) -> Work:
        """Find an earlier run's work on this very frame, or else read the frame."""
        truth_hash = self.scorer.truth_key(case)
        # Saved masks do not hold a model's ignored pixels, which the cells of another truth would need.
        fingerprint = self._cases.fingerprint(case) + (truth_hash if self.scorer.conditions.ignore else "")
        entry = self.journal.get(case.image)
        work = Work(case, self.scorer.rows_key(case, fingerprint), truth_hash, saved=entry.get("saved", {}))
        if entry.get("input_hash") == work.input_hash:
            if self._masks.are_intact(case, work.saved):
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
            self._masks.remove(work.case, work.saved)
            work.saved = {}
        if wanted and not work.saved and (found := self.predictions(work)).primary is not None:
            work.saved = self._masks.save(work.case, {self.scorer.primary.name: found.primary} | found.referees)
            unchanged = False
        if not unchanged:
            self._record(work, scored)
        return scored

    def predictions(self, work: Work) -> FramePredictions:
        """From this run's pass, or from the saved masks, or else from a new pass."""
        if work.found is None and work.earlier and work.saved:
            saved = self._masks.load(work.case, work.saved)
            work.found = FramePredictions(work.case, saved.pop(self.scorer.primary.name), saved)
            self.scorer.add_truth(work.found)
        if work.found is None:
            work.found = self.scorer.predict(work.case)
        return work.found

    def _recall(self, work: Work) -> ScoredFrame:
        entry = work.earlier
        key = replace(work.case.key, image_sha256=entry["image_sha256"])
        rows = [row | vars(key) for row in entry["rows"]]
        scored = self.scorer.judged(ScoredFrame(key, work.case.time_s, rows, **entry["counts"]))
        if entry["truth_hash"] == work.truth_hash:
            scored.truth = entry["truth"]
        else:
            found = self.predictions(work)
            scored.failures += found.failures
            self.scorer.measure_truth(scored, found)
        return scored

    def _record(self, work: Work, scored: ScoredFrame) -> None:
        # A frame on which anything failed is recorded too, but is tried again by the next run.
        hashes = {"input_hash": "" if scored.failures else work.input_hash, "truth_hash": work.truth_hash}
        counts = {name: getattr(scored, name) for name in ("seconds", "resized", "merged_classes", "glimpse")}
        results = {"rows": scored.rows, "truth": scored.truth, "counts": counts, "saved": work.saved}
        time_s = None if scored.failures else scored.time_s
        self.journal.put(work.case.image, time_s=time_s, image_sha256=scored.key.image_sha256, **hashes, **results)
