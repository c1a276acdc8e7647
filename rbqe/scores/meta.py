"""`scores.meta.json`: what stands behind a scores table."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from rbqe.core.identity import ModelIdentity
from rbqe.core.stored import StoredRecord
from rbqe.data.masks.options import MaskOptions
from rbqe.scores.conditions import Conditions
from rbqe.signals.catalog import Better, Signal, declare_column
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE


class ModelRecord(BaseModel):
    """A model as the table's `primary` or `referee` column names it."""

    name: str
    role: Literal["primary", "referee"]
    seed: int | None = None
    coupled: bool = False
    scored_among: list[str] = []
    """For a referee, all those that were scored together, itself included."""
    identity: ModelIdentity = ModelIdentity()
    seconds_per_frame: float | None = None
    tta_seconds_per_frame: float | None = None
    dropout_seconds_per_frame: float | None = None
    signal_seconds: dict[str, float] = {}
    """What it takes to compute each signal once the masks are there."""
    masks: dict[str, str] = {}
    """For each data set, the folder of this model's masks, named after the images."""
    saved: bool = False
    """`rbqe run` saved those masks: they are plain, with a sub-folder for each class, whatever `reading` says."""
    cache: str | None = None
    """Or its folder in the prediction cache, named after `image_sha256`."""


class OwnSignal(BaseModel):
    """What it takes to read a user's own signal without its plug-in. A file never names code to run."""

    better: Better
    needs_referee: bool
    title: str
    source_sha256: str = ""
    """Of the file that defined it when the scores were made."""
    weights: str = ""
    """What a fitted signal has learnt, as safetensors in base64."""

    @classmethod
    def of(cls, signal: Signal) -> "OwnSignal":
        better: Better = "higher" if signal.higher_is_better else "lower"
        return cls(
            better=better,
            needs_referee=signal.needs_referee,
            title=signal.title,
            source_sha256=signal.source_sha256,
            weights=signal.weights,
        )

    def declare(self, name: str) -> Signal:
        return declare_column(name, self.better, needs_referee=self.needs_referee, title=self.title)


class JudgedBy(BaseModel):
    """What the table's verdicts rest on."""

    signal: str
    referees: list[str]
    class_name: str | None = None
    gate: dict[str, Any] | None = None
    """A copy of `gate.json`, for `rbqe estimate`. Tables of versions 1 and 2 have none."""


class ScoresMeta(StoredRecord):
    """Every location is relative to this file, so that a results folder can move."""

    format_version: int = 3
    synthetic: bool = False
    volumes: bool = False
    """Each row is a volume, and the boundary tolerance is in millimetres."""
    boundary_tolerance: float = BOUNDARY_TOLERANCE
    benchmark_referee: str | None = None
    models: list[ModelRecord] = []
    frames: dict[str, str] = {}
    """For each data set, the folder of its frames, or the video file."""
    truths: dict[str, str] = {}
    reading: MaskOptions = MaskOptions()
    """How the user's mask files were read."""
    conditions: Conditions | None = None
    """Tables of versions 1 and 2 have none. `known_conditions` serves all versions."""
    folds: int = 0
    """Where the referee was cross-fitted, the number of the referees that stood in for it."""
    shard: tuple[int, int] | None = None
    """Which part of how many the table is, counted from 1."""
    own_signals: dict[str, OwnSignal] = {}
    judged_by: JudgedBy | None = None
    notices: list[str] = []
    """What a reader of the results must know: a missing or partial data set, a stand-in."""
    versions: dict[str, str] = {}
    hardware: str | None = None

    @property
    def known_conditions(self) -> Conditions:
        sliced = self.volumes and any(model.identity.weights_sha256 for model in self.models)
        return self.conditions or Conditions.assumed_from(self.reading, self.volumes, sliced)

    @property
    def signal_weights(self) -> dict[str, str]:
        return {name: signal.weights for name, signal in self.own_signals.items() if signal.weights}

    def moved(self, old: Path, new: Path) -> Self:
        """Change its locations from those beside the table `old` to those beside `new`."""
        for places in (self.frames, self.truths, *(model.masks for model in self.models)):
            places.update({name: relative_location(old.parent / place, new) for name, place in places.items()})
        for model in self.models:
            model.cache = model.cache and relative_location(old.parent / model.cache, new)
        return self

    def model(self, name: str, seed: int | None = None) -> ModelRecord | None:
        named = (model for model in self.models if model.name == name)
        return next((model for model in named if seed is None or model.seed in (seed, None)), None)


def meta_path(scores_path: Path) -> Path:
    return scores_path.with_suffix(".meta.json")


def load_meta(scores_path: Path) -> ScoresMeta | None:
    """Also declares the table's own signals, so that their columns are read."""
    path = meta_path(scores_path)
    if not path.exists():
        return None
    meta = ScoresMeta.load(path)
    for name, signal in meta.own_signals.items():
        signal.declare(name)
    return meta


def relative_location(target: Path, scores_path: Path) -> str:
    """`target` as the meta file beside `scores_path` records it."""
    target, home = target.resolve(), scores_path.resolve().parent
    # No relative path leads to another Windows drive.
    return Path(os.path.relpath(target, home) if target.anchor == home.anchor else target).as_posix()
