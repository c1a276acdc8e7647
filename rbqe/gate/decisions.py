"""`scores.review.json`: what a reviewer said about each frame, and the audit that was drawn."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd
from pydantic import BaseModel, Field

from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.stored import StoredRecord
from rbqe.gate.calibration.selection import FRAME, Selection

Mark: TypeAlias = Literal["right", "wrong"]
_MASK_TRAITS = ("primary_empty", "circularity", "solidity", "aspect_ratio")


class Decision(BaseModel):
    dataset: str
    image: str
    mark: Mark
    fingerprint: str
    """Of the frame and the primary's mask. A decision about another mask does not count."""
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Review(BaseModel):
    """The review of one primary."""

    primary: str
    seed: str
    audit_size: int = Field(default=0, ge=0)
    audit_salt: str = Field(default_factory=lambda: secrets.token_hex(8))
    decisions: list[Decision] = []

    def audit(self, frames: pd.DataFrame) -> list[int]:
        """The positions of the audit's frames: the first in an order that the salt shuffles.

        So it is uniform over all frames, whatever the rows' order, and a larger audit contains the smaller.
        """
        if not self.audit_size:
            return []
        lots = [json_sha256(self.audit_salt, *key) for key in _keys(frames)]
        return sorted(range(len(lots)), key=lots.__getitem__)[: self.audit_size]

    def current(self, frames: pd.DataFrame) -> dict[int, Decision]:
        """The decisions that are about these frames and masks, by position."""
        made = {(decision.dataset, decision.image, decision.fingerprint): decision for decision in self.decisions}
        keys = ((*key, mask) for key, mask in zip(_keys(frames), fingerprints(frames), strict=True))
        return {position: made[key] for position, key in enumerate(keys) if key in made}


class Reviews(StoredRecord):
    reviews: list[Review] = []

    @classmethod
    def beside(cls, scores_path: Path) -> "Reviews":
        path = reviews_path(scores_path)
        return cls.load(path) if path.exists() else cls()

    def of(self, selection: Selection) -> Review:
        """This primary's review, begun if there is none."""
        for review in self.reviews:
            if (review.primary, review.seed) == (selection.primary, selection.seed):
                return review
        self.reviews.append(Review(primary=selection.primary, seed=selection.seed))
        return self.reviews[-1]


def reviews_path(scores_path: Path) -> Path:
    return scores_path.with_suffix(".review.json")


def fingerprints(frames: pd.DataFrame) -> list[str]:
    traits = frames.reindex(columns=list(_MASK_TRAITS)).astype(float).round(4).to_numpy().tolist()
    return [short_hash(json_sha256(*frame)) for frame in zip(frames["image_sha256"], traits, strict=True)]


def audit_failures(selection: Selection) -> dict[tuple[str, str], bool]:
    """Whether each frame of the completed audit was marked wrong. No other decision is ever a label."""
    review, frames = Reviews.beside(selection.path).of(selection), selection.rows.drop_duplicates(FRAME)
    audit, decided, keys = review.audit(frames), review.current(frames), _keys(frames)
    if not audit:
        raise InputError(
            f"{selection.path} has no true_dice and no audit, so its failures are unknown. Score it with --truth, or "
            "label a random sample with `rbqe review --audit 300`. Marks on flagged frames alone would bias a gate."
        )
    if waiting := sum(position not in decided for position in audit):
        raise InputError(
            f"The audit of {selection.path} is incomplete: {waiting} of its {len(audit)} frames have no mark, and "
            "leaving them out could bias the result. Finish it with `rbqe review`."
        )
    return {keys[position]: decided[position].mark == "wrong" for position in audit}


def _keys(frames: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(frames["dataset"], frames["image"], strict=True))
