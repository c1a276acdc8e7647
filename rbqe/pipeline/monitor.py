"""A gate around the user's own models, in the user's own loop."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import SupportsFloat

from rbqe.core.console import log
from rbqe.core.errors import InputError, require_positive
from rbqe.core.prediction import Frame, Prediction, merge_classes
from rbqe.data.masks.label_maps import Classes
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import ERROR_JUDGEMENT, Judgement
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.parallel import Worker
from rbqe.pipeline.scorer import FramePredictions, ScoredFrame, Scorer
from rbqe.pipeline.sources.network import Model, NetworkSource
from rbqe.pipeline.stream.alarm import Event
from rbqe.pipeline.stream.state import StreamState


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


class Monitor:
    """Judges the frames of one stream. Call it with each RGB uint8 frame, in order.

    A frame on which anything fails goes to review, and raises nothing.

    Args:
        primary: Any function from a frame to its mask, its probabilities or a `Prediction`.
        referees: The gate's referees by name. A single one needs no name, and a gate may have none.
        gate: As from `Gate.load`.
        fps: Sizes the alarm's window, and dates the frames that come without a time.
        classes: For models that return label maps: each class's label or labels, as in `{"liver": 1}`.
        deadline: The seconds after which a frame goes to review without waiting for the models any longer.

    >>> import numpy as np
    >>> gate = Gate(cutoff=0.8, referees=["green"])
    >>> monitor = Monitor(lambda frame: frame[..., 0] > 0, lambda frame: frame[..., 1] > 0, gate)
    >>> monitor(np.full((8, 8, 3), (255, 0, 0), dtype=np.uint8)).reason
    'unconfirmed'
    """

    def __init__(
        self,
        primary: Model,
        referees: Model | Mapping[str, Model] | None,
        gate: Gate,
        *,
        fps: SupportsFloat = 25,
        classes: Mapping[str, int | Iterable[int | str]] | None = None,
        deadline: SupportsFloat | None = None,
    ) -> None:
        if not isinstance(gate, Gate):
            raise InputError(f"gate must be a Gate, as from rbqe.Gate.load(path), but is {gate!r}.")
        self.gate, self._fps = gate, require_positive("fps", fps, "the number of frames a second, such as 25")
        self._deadline = None if deadline is None else require_positive("deadline", deadline, "seconds, such as 0.2")
        self._scorer = live_scorer(primary, referees, gate, classes)
        for notice in self._scorer.notices:
            log.warning("%s", notice)
        self.verified = self._scorer.verified
        """Whether the models are known to be those of the calibration."""
        self._worker = Worker()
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
        """Open a bundle that `rbqe fit` wrote. Your own function may stand in for its primary."""
        opened = Bundle.open(bundle)
        own, referees = opened.load_models(primary, backend)
        return cls(own, referees, opened.gate, fps=fps, classes=opened.options.classes, deadline=deadline)

    def reset(self) -> None:
        """Forget the stream so far, before the next video or patient."""
        self._stream, self._failing = StreamState(self.gate, self._fps), False

    @property
    def events(self) -> list[Event]:
        """The stretches that raised the alarm. The last one still grows while the alarm is on."""
        return self._stream.events

    def __call__(self, frame: Frame, time_s: float | None = None) -> Observation:
        case = Case.of_array(frame)
        found, scored = self._score(case) if self._deadline is None else self._score_in_time(case, self._deadline)
        judgement, error = scored.judgement or ERROR_JUDGEMENT, " ".join(scored.failures) or None
        if error and not self._failing:
            log.warning("Frame %d: %s", self._stream.next_frame, error)
        self._failing = bool(error)
        update = self._stream.update(judgement, time_s)
        if update.drift:
            log.warning("%s", update.drift)
        primary = merge_classes(found.primary) if found.primary else None
        referees = {name: merge_classes(masks) for name, masks in found.referees.items()}
        return Observation(**vars(judgement), **vars(update), primary=primary, referees=referees, error=error)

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


def live_scorer(
    primary: Model,
    referees: Model | Mapping[str, Model] | None,
    gate: Gate,
    classes: Mapping[str, int | Iterable[int | str]] | None = None,
) -> Scorer:
    """A scorer that runs only the gate's own referees, and measures only its signal."""
    models = gate.own_referees(referees)
    labels: Classes = {
        name: list(each) if isinstance(each, Iterable) else [each] for name, each in (classes or {}).items()
    }
    if gate.class_name and not labels:
        # A model's one mask then stands for the class that the gate judges.
        labels = {gate.class_name: []}
    own = NetworkSource(gate.models.primary_name or "primary", primary, labels)
    others = [NetworkSource(name, model, labels) for name, model in models.items()]
    return Scorer(own, others, gate=gate, verdict_only=True)
