"""`scores.review.json`: a reviewer's marks, and the audit that was drawn."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, TypeAlias

import pandas as pd
from pydantic import BaseModel, Field, model_validator

from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.stored import StoredRecord

Mark: TypeAlias = Literal["right", "wrong"]
FrameName: TypeAlias = tuple[str, str]
"""A frame's `dataset` and `image`."""
FORMAT_VERSION = 3
_MASK_TRAITS = ("primary_empty", "circularity", "solidity", "aspect_ratio")


class Note(BaseModel):
    """What a reviewer may add to a mark."""

    reviewer: str = Field(default="", max_length=100)
    cause: str = Field(default="", max_length=100)


class Decision(Note):
    """One mark, with what the reviewer saw when making it."""

    dataset: str
    image: str
    mark: Mark
    blind: bool | None = None
    """Made in the audit, with no verdict in view. Version 1 did not record this, so it is None until migrated."""
    verdict_seen: bool = False
    """The queue has shown the frame since this blind mark was made, so no later mark can be blind."""
    image_sha256: str = ""
    mask_sha256: str = ""
    fingerprint: str
    """Of the frame and the mask's shape. It ties the mark to the scores of a table that has no `mask_sha256`."""
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Review(BaseModel):
    """The review of one primary. Its decisions are in the order in which they were made."""

    primary: str
    seed: str
    audit_size: int = Field(default=0, ge=0)
    audit_salt: str = Field(default_factory=lambda: secrets.token_hex(8))
    decisions: list[Decision] = []
    set_aside: list[FrameName] = []
    """Frames of the queue that could not be shown."""

    def audit(self, frames: Sequence[FrameName], size: int) -> list[int]:
        """The positions of the audit's frames: the first in an order that the salt shuffles.

        So it is uniform over all frames, whatever the rows' order, and a larger audit contains the smaller.
        """
        if not size:
            return []
        lots = [json_sha256(self.audit_salt, *name) for name in frames]
        return sorted(range(len(lots)), key=lots.__getitem__)[:size]


class Reviews(StoredRecord):
    format_version: int = FORMAT_VERSION
    reviews: list[Review] = []

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        # What version 1 lacks can be found only with the table at hand, so `Marks` fills it in.
        self.format_version = FORMAT_VERSION
        return self

    def of(self, primary: str, seed: str) -> Review:
        """This primary's review, begun if there is none."""
        for review in self.reviews:
            if (review.primary, review.seed) == (primary, seed):
                return review
        self.reviews.append(Review(primary=primary, seed=seed))
        return self.reviews[-1]


def reviews_path(scores_path: Path) -> Path:
    return scores_path.with_suffix(".review.json")


def fingerprints(frames: pd.DataFrame) -> list[str]:
    traits = frames.reindex(columns=list(_MASK_TRAITS)).astype(float).round(4).to_numpy().tolist()
    return [short_hash(json_sha256(*frame)) for frame in zip(frames["image_sha256"], traits, strict=True)]
