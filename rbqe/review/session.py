"""`rbqe review`: the queue, the audit and the reviewer's marks."""

import secrets
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.data.datasets.dataset import spread
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.decisions.record import Mark, Note
from rbqe.gate.gate import Gate
from rbqe.review.audit import describe_audit
from rbqe.review.cards import Cards, Filter
from rbqe.review.pictures import Pictures, View
from rbqe.review.queue import class_scores, review_frames, shown_referees, shown_signal
from rbqe.review.terms import frame_facts, glossary
from rbqe.scores.classes import class_names
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.primary import PrimaryScores

_HELD_BACK = "This frame is waiting in the audit. Mark it there first, since an audit's marks must be blind."
_NOT_BLIND = "The queue has shown this frame's verdict, so the audit keeps its first mark."
_PICTURES_TRIED = 3


class ReviewSession:
    """One primary's frames, known by their position. Each change is on disk before it is acknowledged."""

    def __init__(self, table: PrimaryScores, images: Path | None = None, gate: Gate | None = None) -> None:
        self.frames = review_frames(table, gate)
        self.marks = Marks(table)
        self.edition = secrets.token_hex(8)
        """Tells this session's pages from those of an earlier one, whose pictures may be of other masks."""
        self._table, self._gate, self._lock = table, gate, threading.RLock()
        self._signal, self._referees = shown_signal(table, gate), shown_referees(table, gate)
        self._volumes = bool(table.meta and table.meta.volumes)
        self._pictures = Pictures(FrameLookup(table.path, images), self.frames, self._referees, self.marks.image_sha256)
        if images:
            for positions in ([*self.marks.blind, *self.marks.informed], range(len(self.frames))):
                self._pictures.require_same_pictures(spread(positions, _PICTURES_TRIED))
        self._class_scores = class_scores(table, gate)
        self._cards = Cards(self.frames, self._volumes)
        self._glossary = glossary(self.frames, self._signal, self._referees, self._volumes)

    def state(self) -> dict[str, Any]:
        """All that the page needs but the cards and the pictures."""
        with self._lock:
            hidden = self._held_back()
            flagged = self.frames[self.frames["flagged"]].sort_values("rank", kind="stable").index
            return {
                "edition": self.edition,
                "table": self._table.path.name,
                "frames": len(self.frames),
                "volumes": self._volumes,
                "primary": self._table.primary,
                "referees": self._referees,
                "classes": class_names(self.frames),
                "choices": self._cards.choices(),
                "glossary": self._glossary,
                "notices": self._notices(),
                "flagged": [position for position in flagged.tolist() if position not in hidden],
                "held_back": len(hidden),
                "audit_size": self.marks.audit_size,
                "marks": {"queue": self._marks(blind=False), "audit": self._marks(blind=True)},
                "notes": {"queue": _notes(self.marks.informed), "audit": _notes(self.marks.blind)},
                "set_aside": self.marks.set_aside,
            }

    @property
    def technical_notices(self) -> list[str]:
        """For whoever starts the review. The reviewer could do nothing about them."""
        return [*(self._gate.caveats if self._gate else []), *(self._table.meta.notices if self._table.meta else [])]

    def queue_cards(self, wanted: Filter) -> list[dict[str, Any]]:
        with self._lock:
            marks, hidden = self.marks.current(), self._held_back()
        return self._cards.matching(wanted, marks, hidden)

    def audit_cards(self) -> list[dict[str, Any]]:
        """They bear numbers, since a name would tell which stretch of the queue a frame lies in."""
        with self._lock:
            conflicts, noun = set(self.marks.conflicts()), "Volume" if self._volumes else "Frame"
            return [
                {"frames": [position], "opens_at": 0, "title": f"{noun} {number:,}"}
                | {"copies": self.marks.copies(position), "conflict": position in conflicts}
                for number, position in enumerate(self.marks.audit, 1)
            ]

    def show(self, position: int, view: View) -> dict[str, Any]:
        """A frame's picture and, outside the audit, what the gate said about it."""
        if view.blind:
            return self._pictures.show(position, view)
        with self._lock:
            if position in self._held_back():
                raise InputError(_HELD_BACK)
            self.marks.note_verdict_seen(position)
        row = self.frames.iloc[position].to_dict()
        view = view.model_copy(update={"class_name": view.class_name or row["class_name"]})
        if (own := self._class_scores.get(view.class_name or "")) is not None:
            row |= own.iloc[position].to_dict() | {"of_class": view.class_name}
        return self._pictures.show(position, view) | {
            "name": self._cards.frames.at[position, "name"],
            "class_name": view.class_name,
            "reason": row["reason"],
            "facts": frame_facts(row, self._signal),
        }

    def change(
        self,
        marks: Mapping[int, Mark | None],
        before: Mapping[int, Mark | None],
        *,
        blind: bool,
        notes: Mapping[int, Note] | None = None,
    ) -> str | None:
        """Save all of `marks` or none. `before` is what the page believes that they replace.

        Returns a notice where they were meant for the audit, and were saved as marks of the queue.
        """
        seen = {position: self._pictures.seen(position) for position, mark in marks.items() if mark}
        with self._lock:
            if blind and not set(marks) <= set(self.marks.audit):
                raise InputError("This frame is not in the audit.")
            if not blind and set(seen) & self._held_back():
                raise InputError(_HELD_BACK)
            saved = self._marks(blind)
            for position, mark in marks.items():
                if (other := saved.get(position)) not in (before[position], mark):
                    done = f"marked {other}" if other else "cleared"
                    raise InputError(f"This frame was {done} in another window. Mark it again to replace that.")
            informed = blind and any(map(self.marks.verdict_seen, marks))
            if informed and len(seen) < len(marks):
                raise InputError(_NOT_BLIND)
            masks = {at: shown.mask_sha256 for at, shown in seen.items()}
            details = {at: dict((notes or {}).get(at, Note()), image_sha256=seen[at].image_sha256) for at in seen}
            self.marks.record(marks, masks, blind=blind and not informed, details=details)
        return f"{_NOT_BLIND} Your new one is saved as a mark of the queue." if informed else None

    def put_aside(self, position: int, aside: bool) -> None:
        if aside and not self._pictures.refusal(position):
            raise InputError("This frame can be shown, so it needs a mark.")
        with self._lock:
            self.marks.put_aside(position, aside)

    def plan_audit(self, size: int) -> list[str]:
        """What an audit of this size can certify."""
        return describe_audit(self.frames, self.marks.sample(self._audit_size(size)))

    def check_audit(self, size: int) -> None:
        """Refuse an audit unless every one of its frames can be shown. This is slow only the first time."""
        sample = self.marks.sample(self._audit_size(size))
        positions = progress(sorted(sample), "Looking for the audit's pictures", len(sample))
        refusals = list(filter(None, map(self._pictures.refusal, positions)))
        if refusals:
            raise InputError(
                f"No audit was drawn, because {len(refusals):,} of its {len(sample):,} frames cannot be shown. "
                f"{refusals[0]}"
            )

    def draw_audit(self, size: int) -> None:
        """Begin or enlarge the audit."""
        self.check_audit(size)
        with self._lock:
            self.marks.enlarge_audit(self._audit_size(size))

    def decisions(self) -> list[dict[str, Any]]:
        """The rows of the exported CSV. A frame that was marked in the queue and in the audit has two."""
        with self._lock:
            made = sorted([*self.marks.informed.items(), *self.marks.blind.items()], key=lambda item: item[0])
        rows = self.frames.loc[[position for position, _ in made]].to_dict("records")
        return [
            row
            | {"decision": decision.mark, "audit": decision.blind, "time": decision.time}
            | {"marked_by": decision.reviewer, "mark_cause": decision.cause}
            for row, (_, decision) in zip(rows, made, strict=True)
        ]

    def _audit_size(self, size: int) -> int:
        """Dropping frames once they have been seen would bias an audit."""
        if size < (drawn := min(self.marks.audit_size, len(self.frames))):
            raise InputError(f"The audit already has {drawn:,} frames. It can grow, but not shrink.")
        return min(size, len(self.frames))

    def _marks(self, blind: bool) -> dict[int, Mark]:
        return self.marks.audit_marks() if blind else {at: made.mark for at, made in self.marks.informed.items()}

    def _held_back(self) -> set[int]:
        """The audit's frames whose verdicts the reviewer must not see yet."""
        return set(self.marks.audit) - set(self.marks.audit_marks()) - set(self.marks.informed)

    def _notices(self) -> list[str]:
        meta, notices = self._table.meta, self.marks.notices()
        if meta and meta.synthetic:
            notices.append("These frames are SYNTHETIC.")
        if (self.frames["verdict"] == "").any():
            notices.append("No gate has judged these frames, so all with a finding count as flagged, worst first.")
        return notices


def _notes(decisions: Mapping[int, Note]) -> dict[int, dict[str, str]]:
    noted = ((position, own) for position, own in decisions.items() if own.reviewer or own.cause)
    return {position: {"reviewer": own.reviewer, "cause": own.cause} for position, own in noted}
