"""`rbqe review`: the queue, the audit and the reviewer's decisions."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256
from rbqe.gate.calibration.selection import Selection
from rbqe.gate.decisions import Decision, Mark, Reviews, fingerprints, reviews_path
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import ESTIMATE_COLUMNS, IN_WORDS
from rbqe.review.pictures import Pictures
from rbqe.review.queue import flagged, review_frames, shown_referees, shown_signal
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.write import write_csv

EXPORT_COLUMNS = ("dataset", "image", "group", "primary", "seed", "verdict", "reason", "decision", "audit", "time")


class ReviewSession:
    """One primary's frames, known by their position. Each change is on disk before it is acknowledged."""

    def __init__(self, selection: Selection, images: Path | None = None, gate: Gate | None = None) -> None:
        self.path = reviews_path(selection.path)
        self._selection, self._gate, self._lock = selection, gate, threading.Lock()
        self.frames = review_frames(selection, gate)
        sources = FrameLookup(selection.path, images, gate.class_name if gate else None)
        self.pictures = Pictures(sources, self.frames, shown_referees(selection, gate))
        self._fingerprints = fingerprints(self.frames)
        self.edition = json_sha256(list(self.frames["dataset"]), list(self.frames["image"]), self._fingerprints)
        self._reviews = Reviews.beside(selection.path)
        self._review = self._reviews.of(selection)
        self._decided, self._audit = self._review.current(self.frames), self._review.audit(self.frames)
        if stale := len(self._review.decisions) - len(self._decided):
            log.warning("%d decisions in %s are about other frames or masks, and do not count.", stale, self.path)

    def state(self) -> dict[str, Any]:
        """All that the page needs but the pictures."""
        signal, frames = shown_signal(self._selection, self._gate), self.frames
        several = frames["dataset"].nunique() > 1
        names = frames["dataset"] + " / " + frames["image"] if several else frames["image"]
        numbers = frames.reindex(columns=["score", *ESTIMATE_COLUMNS, "time_s"]).round(4)
        shown = pd.concat([names, frames[["verdict", "reason"]], numbers], axis=1).astype(object)
        with self._lock:
            return {
                "edition": self.edition,
                "table": self._selection.path.name,
                "primary": self._selection.primary,
                "referees": shown_referees(self._selection, self._gate),
                "signal": signal.title,
                "notices": self._notices(),
                "reasons": IN_WORDS,
                "frames": shown.where(shown.notna(), None).to_numpy().tolist(),
                "flagged": flagged(frames, signal),
                "audit": self._audit,
                "marks": {position: decision.mark for position, decision in self._decided.items()},
            }

    def mark(self, position: int, mark: Mark | None) -> None:
        """None takes a decision back."""
        dataset, image = self.frames.at[position, "dataset"], self.frames.at[position, "image"]
        new = mark and Decision(dataset=dataset, image=image, mark=mark, fingerprint=self._fingerprints[position])
        with self._lock:
            old = self._decided.get(position)
            kept = [decision for decision in self._review.decisions if decision is not old]
            self._save(decisions=[*kept, new] if new else kept)
            self._decided.pop(position, None)
            if new:
                self._decided[position] = new

    def draw_audit(self, size: int) -> None:
        """An audit can grow, but not shrink: dropping frames once they have been seen would bias it."""
        size = min(size, len(self.frames))
        with self._lock:
            if size < len(self._audit):
                raise InputError(f"The audit already has {len(self._audit)} frames. It can grow, but not shrink.")
            self._save(audit_size=size)
            self._audit = self._review.audit(self.frames)

    def decisions(self) -> list[dict[str, Any]]:
        """The rows of the exported CSV."""
        with self._lock:
            audit, decided = set(self._audit), dict(sorted(self._decided.items()))
        rows = self.frames.loc[list(decided)].to_dict("records")
        return [
            row | {"decision": decision.mark, "audit": position in audit, "time": decision.time}
            for row, (position, decision) in zip(rows, decided.items(), strict=True)
        ]

    def export(self, out: Path) -> int:
        """Write the decisions, and return their number. Only an earlier export is ever replaced."""
        if out.is_file() and not out.read_bytes().startswith(",".join(EXPORT_COLUMNS).encode()):
            raise InputError(f"{out} exists, and is not an earlier export. Give a new name, such as decisions.csv.")
        rows = self.decisions()
        write_csv(out, EXPORT_COLUMNS, rows)
        return len(rows)

    def _save(self, **changes: Any) -> None:
        changed = self._review.model_copy(update=changes)
        reviews = Reviews(reviews=[changed if review is self._review else review for review in self._reviews.reviews])
        reviews.save(self.path)
        self._reviews, self._review = reviews, changed

    def _notices(self) -> list[str]:
        meta, notices = self._selection.meta, list(self._gate.caveats if self._gate else [])
        if meta and meta.synthetic:
            notices.append("These frames are SYNTHETIC.")
        if (self.frames["verdict"] == "").any():
            notices.append("No gate has judged these frames, so all with a finding are listed, worst first.")
        return notices + (meta.notices if meta else [])


@contextmanager
def sole_reviewer(scores_path: Path) -> Iterator[None]:
    """Two reviews of one table would overwrite each other's decisions."""
    path = reviews_path(scores_path)
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another `rbqe review` has {scores_path} open. Use its page, or stop it first.") from None
    except OSError as error:
        raise InputError(f"Cannot keep decisions in {path}: {error.strerror}. Make its folder writable.") from error
    try:
        yield
    finally:
        lock.release()
