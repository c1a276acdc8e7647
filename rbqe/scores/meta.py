"""`scores.meta.json`: what stands behind a scores table."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rbqe.core.identity import ModelIdentity
from rbqe.core.stored import StoredRecord
from rbqe.data.masks.folder import MaskOptions
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE


class ModelRecord(BaseModel):
    """A model as the table's `primary` or `referee` column names it."""

    name: str
    role: Literal["primary", "referee"]
    seed: int | None = None
    coupled: bool = False
    identity: ModelIdentity = ModelIdentity()
    seconds_per_frame: float | None = None
    tta_seconds_per_frame: float | None = None
    masks: dict[str, str] = {}
    """For each data set, the folder of this model's masks, named after the images."""
    cache: str | None = None
    """Or its folder in the prediction cache, named after `image_sha256`."""


class JudgedBy(BaseModel):
    """What the table's verdicts rest on."""

    signal: str
    referees: list[str]


class ScoresMeta(StoredRecord):
    """Every location is relative to this file, so that a results folder can move."""

    synthetic: bool = False
    boundary_tolerance: float = BOUNDARY_TOLERANCE
    benchmark_referee: str | None = None
    models: list[ModelRecord] = []
    frames: dict[str, str] = {}
    """For each data set, the folder of its frames, or the video file."""
    truths: dict[str, str] = {}
    reading: MaskOptions = MaskOptions()
    """How the user's mask files were read."""
    shard: tuple[int, int] | None = None
    """Which part of how many the table is, counted from 1."""
    judged_by: JudgedBy | None = None
    notices: list[str] = []
    """What a reader of the results must know: a missing or partial data set, a stand-in."""
    versions: dict[str, str] = {}
    hardware: str | None = None

    def model(self, name: str, seed: int | None = None) -> ModelRecord | None:
        named = (model for model in self.models if model.name == name)
        return next((model for model in named if seed is None or model.seed in (seed, None)), None)


def meta_path(scores_path: Path) -> Path:
    return scores_path.with_suffix(".meta.json")


def load_meta(scores_path: Path) -> ScoresMeta | None:
    path = meta_path(scores_path)
    return ScoresMeta.load(path) if path.exists() else None


def relative_location(target: Path, scores_path: Path) -> str:
    """`target` as the meta file beside `scores_path` records it."""
    target, home = target.resolve(), scores_path.resolve().parent
    # No relative path leads to another Windows drive.
    return Path(os.path.relpath(target, home) if target.anchor == home.anchor else target).as_posix()
