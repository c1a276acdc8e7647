"""A gate around the user's own models, in the user's own loop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Frame, Prediction
from rbqe.gate.gate import UNVERIFIED, Gate
from rbqe.gate.verdicts import ERROR_JUDGEMENT, Judgement
from rbqe.pipeline.scorer import Asker, FrameError, Model, require_independent
from rbqe.pipeline.stream.alarm import Alarm, Event
from rbqe.pipeline.stream.drift import DriftWatch


@dataclass(frozen=True)
class Observation(Judgement):
    """One frame's raw judgement, with the state of the stream."""

    alarm: bool = False
    """Smoothed over the latest frames."""
    primary: Prediction | None = field(default=None, repr=False)
    referees: Mapping[str, Prediction] = field(default_factory=dict, repr=False)
    error: str | None = None
    """What failed, where the reason is `error`."""
    drift: str | None = None
    """A warning, on the frame at which the scores are found to have drifted from the calibration's."""


class Monitor:
    """Call it with each RGB uint8 frame of one stream, in order. A model is any function from a frame to its mask.

    A frame on which a model fails goes to review, and raises nothing. `fps` sizes the alarm's window, and dates the
    frames that come without a time.
    """

    def __init__(self, primary: Model, referees: Model | Mapping[str, Model], gate: Gate, *, fps: float = 25) -> None:
        if not isinstance(gate, Gate):
            raise InputError(f"gate must be a Gate, as from rbqe.Gate.load(path), but is {gate!r}.")
        named = referees if isinstance(referees, Mapping) else {gate.referees[0]: referees}
        for model in (primary, *named.values()):
            if not callable(model):
                raise InputError(f"A model must be callable, as from rbqe.load_predictor(path), but is {model!r}.")
        require_independent(primary, named)
        caveats = check_gate(gate, primary, named)
        for caveat in caveats:
            log.warning("%s", caveat)
        self.gate = gate
        self.verified = UNVERIFIED not in caveats
        """Whether the models are known to be those of the calibration."""
        self._primary, self._referees = primary, {name: named[name] for name in gate.referees}
        self._ask, self._fps = Asker(), fps
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far, before the next video or patient."""
        self._alarm, self._drift = Alarm(self._fps), DriftWatch(self.gate)
        self._frames = 0
        self._failing = False

    @property
    def events(self) -> list[Event]:
        """The stretches that raised the alarm. The last one still grows while the alarm is on."""
        return self._alarm.events

    def __call__(self, frame: Frame, time_s: float | None = None) -> Observation:
        try:
            answers = self._ask(frame, self._primary, self._referees)
        except FrameError as error:
            if not self._failing:
                log.warning("Frame %d: %s", self._frames, error)
            self._failing = True
            return Observation(**vars(ERROR_JUDGEMENT), alarm=self._advance(ERROR_JUDGEMENT, time_s), error=str(error))
        self._failing = False
        judgement = self.gate.judge(answers.primary, answers.referees)
        if drift := self._drift.update(judgement):
            log.warning("%s", drift)
        alarm = self._advance(judgement, time_s)
        return Observation(
            **vars(judgement), alarm=alarm, primary=answers.primary, referees=answers.referees, drift=drift
        )

    def _advance(self, judgement: Judgement, time_s: float | None) -> bool:
        index, self._frames = self._frames, self._frames + 1
        return self._alarm.update(judgement, index, index / self._fps if time_s is None else time_s)


def check_gate(gate: Gate, primary: object, referees: Mapping[str, object]) -> list[str]:
    """Refuse models that are not the gate's own, and return all that weakens its promise."""
    verified = gate.check_models(identity_of(primary), {name: identity_of(model) for name, model in referees.items()})
    return gate.caveats if verified else [UNVERIFIED, *gate.caveats]
