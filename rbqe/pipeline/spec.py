"""The spec: one immutable record of all that determines a frame's rows. `build_scorer` makes the scorer from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from rbqe.core.cache import cache_key
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Model
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.signals.catalog import SIGNALS, Needs, Signal, signal_named
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, require_boundary_tolerance

StoredMasks: TypeAlias = Mapping[str, Path | MaskSet]
"""For each data set, its masks."""
_SCORING_CODE = (
    *("core", "data", "predictors", "signals", "scores"),
    *("pipeline/spec.py", "pipeline/scorer.py", "pipeline/assembly.py", "pipeline/sources", "pipeline/cases"),
)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    model: Path | StoredMasks | Model
    """A path may hold a model, or the masks of the only data set."""
    identity: ModelIdentity | None = None
    """In place of the model's own."""
    depends_on: tuple[object, ...] = ()
    """Whatever decides its masks and is not part of its identity."""


@dataclass(frozen=True)
class ScoringSpec:
    """What the user leaves open is taken from the gate, so that scores are made as they were in its calibration."""

    models: tuple[ModelSpec, ...]
    """The primary, and then the referees."""
    truth: Path | StoredMasks | None = None
    options: MaskOptions = field(default_factory=MaskOptions)
    """As the user gave them."""
    gate: Gate | None = None
    boundary_tolerance: float | None = None
    backend: str | None = None
    views: bool = False
    """Also run the primary under test-time augmentation."""
    dropout: bool = False
    """Also run it under MC dropout."""
    signal_weights: Mapping[str, str] = field(default_factory=dict)
    """What each fitted signal has learnt."""
    folds: str = ""
    """Where a cross-fitted referee stands in for the deployed one, a hash of what each of its folds learns from."""
    sample_to: int | None = None
    """The `sampled_side` of `Conditions`, where there is no gate."""
    verdict_only: bool = False
    """Measure the gate's signal alone, which often spares the models their probabilities."""
    cache_dir: Path | None = None
    """Where the networks' masks are kept, for other specs that have the same network."""

    def __post_init__(self) -> None:
        if self.boundary_tolerance is not None:
            require_boundary_tolerance(self.boundary_tolerance)
        if self.gate:
            self.gate.require_referees([referee.name for referee in self.models[1:]])
            if self.tolerance != self.gate.boundary_tolerance:
                raise InputError(
                    f"The gate was calibrated with --boundary-tolerance {self.gate.boundary_tolerance:g}. Leave it out."
                )

    @property
    def tolerance(self) -> float:
        usual = self.gate.boundary_tolerance if self.gate else BOUNDARY_TOLERANCE
        return usual if self.boundary_tolerance is None else self.boundary_tolerance

    @property
    def sampled_side(self) -> int | None:
        return self.gate.conditions.sampled_side if self.gate and self.gate.conditions else self.sample_to

    @property
    def signals(self) -> list[Signal]:
        own = {signal.name: signal for signal in self.gate.signals} if self.gate else {}
        fitted = {name: replace(SIGNALS[name], weights=weights) for name, weights in self.signal_weights.items()}
        return list((own if own and self.verdict_only else SIGNALS | fitted | own).values())

    @property
    def repeats(self) -> list[Needs]:
        """The ways in which the primary is run again."""
        asked: dict[Needs, bool] = {"views": self.views, "dropout": self.dropout}
        of_gate = self.gate and signal_named(self.gate.signal).needs
        return [needs for needs, wanted in asked.items() if wanted or needs == of_gate]

    @property
    def model_options(self) -> MaskOptions:
        """How the models' masks are read. Under a gate, the user's `ignore` is for the truth alone."""
        sealed = self.gate.conditions.options if self.gate and self.gate.conditions else {}
        ignore = sealed.get("ignore", self.options.ignore)
        return self.options.with_defaults(sealed).model_copy(update={"ignore": ignore})

    @property
    def truth_options(self) -> MaskOptions:
        return self.model_options.model_copy(update={"ignore": self.options.ignore})

    @property
    def function_classes(self) -> Classes:
        """The classes in a function's answer. Unless the user names it, one mask stands for a gate's lone class."""
        classes = self.model_options.classes
        if self.options.classes or not self.gate:
            return classes
        if self.gate.class_name:
            return {self.gate.class_name: []}
        return classes if len(classes) > 1 else {name: [] for name in classes}

    def key(self, identities: Sequence[ModelIdentity]) -> str:
        """The hash that keys every cache of rows. It needs the models' identities, which only loading them tells.

        The truth and the gate are not in it. Neither changes a signal, so a later run may bring others.
        """
        models = [(model.name, own.key, model.depends_on) for model, own in zip(self.models, identities, strict=True)]
        signals = [(signal.name, signal.source_sha256, signal.weights) for signal in self.signals]
        settings = [self.model_options.model_dump(), self.tolerance, self.repeats, self.folds, self.sampled_side]
        return cache_key(models, signals, settings, code=_SCORING_CODE)
