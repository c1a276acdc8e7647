"""A review's decisions, matched against the table as it is today."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from rbqe.core.console import log, progress
from rbqe.core.words import counted
from rbqe.gate.decisions.migration import made_in_audit_order
from rbqe.gate.decisions.record import Decision, Mark, Reviews, fingerprints, reviews_path
from rbqe.gate.verdicts import ERROR
from rbqe.scores.columns import MASK_HASH
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.primary import FRAME, PrimaryScores

Item = TypeVar("Item")


class Marks:
    """The marks that hold for one primary's frames, which are known by their position in `frames`.

    A frame can have two: an `informed` one from the queue, where its verdict was in view, and a `blind` one from the
    audit. A decision about another mask stays in the file, and holds again if that mask comes back.
    """

    def __init__(self, table: PrimaryScores) -> None:
        self.path = reviews_path(table.path)
        self.frames = table.rows.drop_duplicates(FRAME).reset_index(drop=True)
        self.names = list(zip(self.frames["dataset"], self.frames["image"], strict=True))
        self.informed: dict[int, Decision] = {}
        self.blind: dict[int, Decision] = {}
        self._lookup = FrameLookup(table.path)
        self._shapes = fingerprints(self.frames)
        columns = self.frames.reindex(columns=[MASK_HASH, "reason", "primary_empty"])
        self._pixel_hashes: list[str] = self.frames["image_sha256"].tolist()
        self._scored_masks: list[str] = columns[MASK_HASH].astype(object).fillna("").tolist()
        self._empty, self._failed = columns["primary_empty"].eq(True).tolist(), columns["reason"].eq(ERROR).tolist()
        self._masks_on_disk: dict[int, str] = {}
        self._reviews = Reviews.load(self.path) if self.path.exists() else Reviews()
        self._review = self._reviews.of(table.primary, table.seed)
        self._outdated: list[tuple[int, Decision]] = []
        self._unproven = 0
        self._draw()
        self._migrated = self._migrate()
        self._match()

    @property
    def audit_size(self) -> int:
        return self._review.audit_size

    def sample(self, size: int) -> list[int]:
        """The frames that an audit of this size asks about.

        A frame that could not be scored goes to review at any cutoff, so a gate needs no label for it.
        """
        return [position for position in self._review.audit(self.names, size) if not self._failed[position]]

    def audit_marks(self) -> dict[int, Mark]:
        """The audit's labels so far. Copies of a picture share their mark, and have none while they conflict."""
        marks = ((position, self._blind_marks(position)) for position in self.audit)
        return {position: said.pop() for position, said in marks if len(said) == 1}

    def conflicts(self) -> list[int]:
        """The audit's frames whose copies were marked both right and wrong."""
        return [position for position in self.audit if len(self._blind_marks(position)) > 1]

    def copies(self, position: int) -> list[int]:
        """The audit's frames that have this one's pixels and mask, itself among them."""
        return self._copies.get(position, [position])

    def current(self) -> dict[int, Mark]:
        """Each frame's mark from the queue, or else from the audit."""
        return self.audit_marks() | {position: decision.mark for position, decision in self.informed.items()}

    def mask_sha256(self, position: int) -> str:
        """The hash of the mask that was scored or, where the table has none, of the mask on disk. It may be unknown."""
        if not self._scored_masks[position] and position not in self._masks_on_disk:
            self._masks_on_disk[position] = self._lookup.mask_sha256(self.frames.iloc[position].to_dict()) or ""
        return self._scored_masks[position] or self._masks_on_disk[position]

    def image_sha256(self, position: int) -> str:
        """The hash of the picture that was scored or, where the table has none, of the one that was marked."""
        marked = (held[position].image_sha256 for held in (self.blind, self.informed) if position in held)
        return self._pixel_hashes[position] or next(filter(None, marked), "")

    def verdict_seen(self, position: int) -> bool:
        """Whether its blind mark is final. Marks that conflict are not, or the audit could never be finished."""
        said = [self.blind[copy] for copy in self.copies(position) if copy in self.blind]
        return len(self._blind_marks(position)) == 1 and any(decision.verdict_seen for decision in said)

    def note_verdict_seen(self, position: int) -> None:
        if position in self.blind and not self.blind[position].verdict_seen:
            self.blind[position].verdict_seen = True
            self._save()

    @property
    def set_aside(self) -> list[int]:
        names = set(self._review.set_aside)
        return [position for position, name in enumerate(self.names) if name in names] if names else []

    def put_aside(self, position: int, aside: bool) -> None:
        others = [name for name in self._review.set_aside if name != self.names[position]]
        self._save(set_aside=[*others, self.names[position]] if aside else others)

    def record(
        self,
        marks: Mapping[int, Mark | None],
        seen: Mapping[int, str],
        *,
        blind: bool,
        details: Mapping[int, Mapping[str, str]] | None = None,
    ) -> None:
        """Save marks by position, where None clears one.

        `seen` holds the hash of each mask that was shown, and `details` further fields of each `Decision`.
        """
        held = self.blind if blind else self.informed
        made = {
            copy: mark and self._decision(copy, mark, blind, seen[position], (details or {}).get(position, {}))
            for position, mark in marks.items()
            for copy in (self.copies(position) if blind else [position])
        }
        replaced = {id(held[position]) for position in made if position in held}
        kept = [decision for decision in self._review.decisions if id(decision) not in replaced]
        self._save(decisions=[*kept, *filter(None, made.values())])
        for position, decision in made.items():
            held.pop(position, None)
            if decision:
                held[position] = decision

    def enlarge_audit(self, size: int) -> None:
        self._save(audit_size=size)
        self._draw()

    def save_migration(self) -> None:
        """Keep what was learnt about marks of version 1, while their masks are still the ones that were seen."""
        if self._migrated:
            self._save()

    def notices(self) -> list[str]:
        """Tell which marks do not count, and why."""
        notices = []
        if changed := {at for at, old in self._outdated if at not in (self.blind if old.blind else self.informed)}:
            notices.append(
                f"The frame or the mask has changed for {counted(len(changed), 'marked frame')}. A mark counts only "
                "for the mask that was seen, so these are asked again."
            )
        if self._migrated:
            blind = sum(bool(decision.blind) for decision in self._migrated) + self._unproven
            notices.append(
                f"An earlier release saved {counted(len(self._migrated), 'mark')} without noting whether the verdict "
                f"was in view. The order in which they were made shows that {blind:,} of them were blind, and only "
                "those can be audit labels. That release knew a mask only by its shape, so a mask that has been moved "
                "or mirrored since keeps its mark."
            )
        if self._unproven:
            notices.append(
                f"The table has been scored again since then, so {self._unproven:,} of the blind marks may be about "
                "other masks. They are kept as marks of the queue."
            )
        if informed := len(set(self.audit) & set(self.informed) - set(self.audit_marks())):
            notices.append(
                f"The audit holds {counted(informed, 'frame')} marked only in the queue, where the verdict is in view. "
                "Only blind marks are audit labels, so the audit asks about these again."
            )
        return notices

    def warn(self) -> None:
        for notice in self.notices():
            log.warning("%s: %s", self.path.name, notice)

    def _draw(self) -> None:
        self.audit = self.sample(self.audit_size)
        same_pixels = repeats((self._pixel_hashes[at], at) for at in self.audit if self._pixel_hashes[at])
        same_mask = repeats(((self._pixel_hashes[at], self.mask_sha256(at)), at) for same in same_pixels for at in same)
        self._copies = {position: copies for copies in same_mask for position in copies}

    def _migrate(self) -> list[Decision]:
        earlier = [decision for decision in self._review.decisions if decision.blind is None]
        drawn = self._review.audit(self.names, self.audit_size) if earlier else []
        blind = made_in_audit_order([(old.dataset, old.image) for old in earlier], [self.names[at] for at in drawn])
        for index, decision in enumerate(earlier):
            decision.blind = index in blind
        return earlier

    def _match(self) -> None:
        positions = {name: position for position, name in enumerate(self.names)}
        for decision in progress(self._review.decisions, "Checking the marks", len(self._review.decisions)):
            if (position := positions.get((decision.dataset, decision.image))) is None:
                continue
            if not self._holds(decision, position):
                self._outdated.append((position, decision))
                continue
            if not decision.mask_sha256:
                self._tie_to_mask(decision, position)
            (self.blind if decision.blind else self.informed)[position] = decision

    def _tie_to_mask(self, decision: Decision, position: int) -> None:
        # A table with hashes is newer than a mark without one. A moved mask keeps its shape, unless it is empty.
        if decision.blind and self._scored_masks[position] and not self._empty[position]:
            decision.blind = False
            self._unproven += 1
        decision.image_sha256, decision.mask_sha256 = self._pixel_hashes[position], self.mask_sha256(position)

    def _holds(self, decision: Decision, position: int) -> bool:
        same_shape = decision.fingerprint == self._shapes[position]
        if not (self._scored_masks[position] and decision.mask_sha256):
            return same_shape and _may_equal(decision.mask_sha256, self.mask_sha256(position))
        same_frame = _may_equal(decision.image_sha256, self._pixel_hashes[position])
        return same_frame and decision.mask_sha256 == self._scored_masks[position]

    def _blind_marks(self, position: int) -> set[Mark]:
        return {self.blind[copy].mark for copy in self.copies(position) if copy in self.blind}

    def _decision(
        self, position: int, mark: Mark, blind: bool, mask_sha256: str, details: Mapping[str, Any]
    ) -> Decision:
        dataset, image = self.names[position]
        return Decision(
            dataset=dataset,
            image=image,
            mark=mark,
            blind=blind,
            mask_sha256=mask_sha256,
            fingerprint=self._shapes[position],
            **{**details, "image_sha256": self._pixel_hashes[position] or details.get("image_sha256", "")},
        )

    def _save(self, **changes: Any) -> None:
        """Nothing changes in memory unless it is on disk."""
        changed = self._review.model_copy(update=changes)
        reviews = Reviews(reviews=[changed if review is self._review else review for review in self._reviews.reviews])
        reviews.save(self.path)
        self._reviews, self._review = reviews, changed


def _may_equal(one: str, other: str) -> bool:
    """Whether two hashes are equal, or either is unknown."""
    return not one or not other or one == other


def repeats(keyed: Iterable[tuple[object, Item]]) -> list[list[Item]]:
    """The items of each key that has more than one."""
    by_key = defaultdict(list)
    for key, item in keyed:
        by_key[key].append(item)
    return [items for items in by_key.values() if len(items) > 1]
