"""A gate around the user's own models, in the user's own loop."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, SupportsFloat, TypeAlias

from rbqe.core.console import log
from rbqe.core.errors import InputError, require_positive
from rbqe.core.prediction import Masks, Model, Prediction, has_classes, is_module, merge_classes
from rbqe.data.masks.label_maps import Label
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import ERROR_JUDGEMENT, Judgement
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.parallel import Worker
from rbqe.pipeline.scorer import FramePredictions, ScoredFrame
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.pipeline.stream.alarm import Event
from rbqe.pipeline.stream.state import StreamState

ModelOrPath: TypeAlias = Model | Path | str


@dataclass(frozen=True)
class Observation(Judgement):
    """One frame's raw judgement, with the state of the stream."""

    alarm: bool = False
    """Smoothed over the latest frames."""
    primary: Prediction | None = field(default=None, repr=False)
    """With all classes as one."""
    referees: Mapping[str, Prediction] = field(default_factory=dict, repr=False)
    error: str | None = None
    """What failed, where the reason is `error`."""
    drift: str | None = None
    """A warning, on the frame at which the scores are found to have drifted from the calibration's."""
    frozen: bool = False
    """The picture has not changed for two seconds or more."""
    classes: Masks = field(default_factory=dict, repr=False)
    """The primary's prediction of each class, where it has classes."""


class Monitor:
    """Judges the frames of one stream. Call it with each frame in order: RGB or grey, with 8 or 16 bits.

    A frame on which anything fails goes to review, and raises nothing.

    Args:
        primary: A model's path, or any function from a frame to its mask, its probabilities, a map for each class
            or a `Prediction`. It gets each frame as you gave it.
        referees: The gate's referees by name. A single one needs no name, and a gate may have none.
        gate: As from `Gate.load`.
        fps: Sizes the alarm's window, and dates the frames that come without a time.
        classes: For models that return label maps: each class's label or labels, as in `{"liver": 1}`. By default
            they are those of the gate's calibration.
        deadline: The seconds after which a frame goes to review without waiting for the models any longer.
        backend: For models that are given by their paths. By default it is the one that calibrated the gate.

    >>> import numpy as np
    >>> gate = Gate(cutoff=0.8, referees=["green"])
    >>> monitor = Monitor(lambda frame: frame[..., 0] > 0, lambda frame: frame[..., 1] > 0, gate)
    >>> monitor(np.full((8, 8, 3), (255, 0, 0), dtype=np.uint8)).reason
    'unconfirmed'
    """

    def __init__(
        self,
        primary: ModelOrPath,
        referees: ModelOrPath | Mapping[str, ModelOrPath] | None,
        gate: Gate,
        *,
        fps: SupportsFloat = 25,
        classes: Mapping[str, int | Iterable[int | str]] | None = None,
        deadline: SupportsFloat | None = None,
        backend: str | None = None,
    ) -> None:
        if not isinstance(gate, Gate):
            raise InputError(f"gate must be a Gate, as from rbqe.Gate.load(path), but is {gate!r}.")
        self.gate, self._fps = gate, require_positive("fps", fps, "the number of frames a second, such as 25")
        self._deadline = None if deadline is None else require_positive("deadline", deadline, "seconds, such as 0.2")
        self._scorer = build_scorer(live_spec(primary, referees, gate, classes, backend))
        for notice in self._scorer.notices:
            log.warning("%s", notice)
        self.verified = self._scorer.verified
        """Whether the models are known to be those of the calibration."""
        self._worker = Worker()
        self._bits: int | None = None
        self._pending: list[Future[tuple[FramePredictions, ScoredFrame]]] = []
        self.reset()

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        primary: Model | None = None,
        *,
        backend: str | None = None,
        fps: SupportsFloat = 25,
        deadline: SupportsFloat | None = None,
    ) -> "Monitor":
        """Open a bundle that `rbqe fit` wrote. Your function, or the module of the fit, may be its primary."""
        opened = Bundle.open(bundle)
        own, classes = opened.require_primary() if primary is None else primary, opened.live_classes
        if opened.module_shape and is_module(primary):
            from rbqe.predictors.formats.module import module_predictor

            own = module_predictor(primary, opened.module_shape, opened.options.classes)
        monitor = cls(own, opened.referees, opened.gate, fps=fps, classes=classes, deadline=deadline, backend=backend)
        monitor._bits = opened.options.bits
        return monitor

    def reset(self) -> None:
        """Forget the stream so far, before the next video or patient."""
        self._stream, self._failing = StreamState(self.gate, self._fps), False

    @property
    def events(self) -> list[Event]:
        """The stretches that raised the alarm. The last one still grows while the alarm is on."""
        return self._stream.events

    def __call__(self, frame: Any, time_s: float | None = None) -> Observation:
        case = Case.of_array(frame, self._bits)
        found, scored = self._score(case) if self._deadline is None else self._score_in_time(case, self._deadline)
        judgement, error = scored.judgement or ERROR_JUDGEMENT, " ".join(scored.failures) or None
        if error and not self._failing:
            log.warning("Frame %d: %s", self._stream.next_frame, error)
        self._failing = bool(error)
        update = self._stream.update(judgement, time_s, scored.glimpse)
        for warning in update.warnings:
            log.warning("%s", warning)
        primary = merge_classes(found.primary) if found.primary else None
        referees = {name: merge_classes(masks) for name, masks in found.referees.items()}
        stream = {name: getattr(update, name) for name in ("alarm", "drift", "frozen")}
        classes = found.primary if found.primary and has_classes(found.primary) else {}
        return Observation(
            **vars(judgement), **stream, primary=primary, referees=referees, error=error, classes=classes
        )

    def _score(self, case: Case) -> tuple[FramePredictions, ScoredFrame]:
        found = self._scorer.predict(case)
        return found, self._scorer.measure(found)

    def _score_in_time(self, case: Case, seconds: float) -> tuple[FramePredictions, ScoredFrame]:
        """A thread cannot be stopped, so the models get no new frame until they have finished the late one."""
        end = monotonic() + seconds
        if not wait(self._pending, seconds).not_done:
            self._pending = [self._worker.submit(self._score, case)]
            if wait(self._pending, end - monotonic()).done:
                return self._pending.pop().result()
        failure = f"The models did not answer within the deadline of {seconds:g} seconds."
        return FramePredictions(case), ScoredFrame(case.key, failures=[failure])


def live_spec(
    primary: ModelOrPath,
    referees: ModelOrPath | Mapping[str, ModelOrPath] | None,
    gate: Gate,
    classes: Mapping[str, int | Iterable[int | str]] | None = None,
    backend: str | None = None,
) -> ScoringSpec:
    """It runs only the gate's own referees, and measures only its signal."""
    named: list[tuple[str, Any]] = [
        (gate.models.primary_name or "primary", primary),
        *gate.own_referees(referees).items(),
    ]
    models = tuple(ModelSpec(name, Path(model) if isinstance(model, str) else model) for name, model in named)
    labels = {name: _as_labels(each) for name, each in (classes or {}).items()}
    options = MaskOptions(classes=labels) if labels else MaskOptions()
    return ScoringSpec(models, options=options, gate=gate, backend=backend, verdict_only=True)


def _as_labels(given: int | Iterable[int | str]) -> list[Label]:
    labels = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [label if isinstance(label, str) else int(label) for label in labels]
