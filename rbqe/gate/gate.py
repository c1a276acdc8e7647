"""A calibrated cutoff, and the verdict that it gives a frame."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, TypeAlias

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, field_validator

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Prediction, as_prediction
from rbqe.core.stored import StoredRecord
from rbqe.gate.record import Calibration, DiceEstimate, DriftLimit, Models, Promise
from rbqe.gate.verdicts import ERROR, ERROR_JUDGEMENT, VERDICT_OF, Judgement, reason_for
from rbqe.signals.catalog import DEFAULT_SIGNAL, DESCRIPTORS, signal_named
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, MAX_BOUNDARY_TOLERANCE, agreement, require_same_grid
from rbqe.signals.measure import primary_signals, referee_signals

UNVERIFIED = "The gate is unverified: it cannot be confirmed that these are the models that it was calibrated with."
Drawn: TypeAlias = Prediction | ArrayLike


class Gate(StoredRecord):
    """Accepts a frame where both sides found something and the signal is strictly better than the cutoff.

    `rbqe calibrate` makes one. One built by hand, as `Gate(cutoff=0.8, referees=["mine"])`, promises nothing.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    signal: str = DEFAULT_SIGNAL
    cutoff: float
    referees: Annotated[list[str], Field(min_length=1)]
    """Two or more form a panel."""
    boundary_tolerance: Annotated[float, Field(ge=0, le=MAX_BOUNDARY_TOLERANCE)] = BOUNDARY_TOLERANCE
    class_name: str | None = None
    """Of a table with several classes, the one that is judged. None is the worst class."""
    promise: Promise | None = None
    calibrated_on: Calibration = Calibration()
    models: Models = Models()
    drift: list[DriftLimit] = []
    dice_estimate: DiceEstimate | None = None

    @field_validator("signal")
    @classmethod
    def _check_signal(cls, name: str) -> str:
        return signal_named(name).name

    def judge(self, primary: Drawn, referee: Drawn | Mapping[str, Drawn]) -> Judgement:
        """Judge one frame from its masks or `Prediction`s. Several referees are given by name."""
        named = referee if isinstance(referee, Mapping) else {self.referees[0]: referee}
        self.require_referees(named)
        drawn, referees = as_prediction(primary), [as_prediction(named[name]) for name in self.referees]
        for other in referees:
            require_same_grid(drawn.mask, other.mask)
        signal = signal_named(self.signal)
        if signal in DESCRIPTORS:
            # Asking for no other signal spares the models from making their probabilities.
            measured = [vars(agreement(drawn, other, self.boundary_tolerance)) for other in referees]
        elif signal.needs_referee:
            measured = [referee_signals(drawn, other, self.boundary_tolerance) for other in referees]
        else:
            measured = [primary_signals(drawn)]
        score = self._score([signals.get(self.signal) for signals in measured])
        return self.decide(score, drawn.empty, all(other.empty for other in referees))

    def judge_rows(self, rows: Iterable[Mapping[str, Any]]) -> Judgement:
        """Judge one frame from its rows of a scores table, measured with this gate's `boundary_tolerance`."""
        named = {row["referee"]: row for row in rows}
        self.require_referees(named)
        own = [named[name] for name in self.referees]
        if any(row.get("reason") == ERROR for row in own):
            return ERROR_JUDGEMENT
        suffix = "" if self.class_name is None else f":{self.class_name}"
        if suffix and f"primary_empty{suffix}" not in own[0]:
            raise InputError(f"This gate judges the class {self.class_name!r}. Score label maps that have it.")
        return self.decide(
            self._score([row.get(self.signal + suffix) for row in own]),
            bool(own[0][f"primary_empty{suffix}"]),
            all(row[f"referee_empty{suffix}"] for row in own),
        )

    def decide(self, score: float | None, primary_empty: bool, referees_empty: bool) -> Judgement:
        """Judge one frame from its signal. Where a side is empty, the verdict does not need it."""
        if score is None:
            if not (primary_empty or referees_empty):
                raise self._missing_signal()
            reason = reason_for(primary_empty, referees_empty, passes=False)
            return Judgement(VERDICT_OF[reason], reason)
        if not math.isfinite(score):
            return ERROR_JUDGEMENT
        quality = signal_named(self.signal).quality
        reason = reason_for(primary_empty, referees_empty, quality(score) > quality(self.cutoff))
        estimate = self.dice_estimate.at(score).tolist() if self.dice_estimate and not primary_empty else ()
        return Judgement(VERDICT_OF[reason], reason, score, *estimate)

    def require_referees(self, names: Collection[str]) -> None:
        if missing := [name for name in self.referees if name not in names]:
            raise InputError(
                f"This gate was calibrated with the referees {self.referees}, but {missing[0]!r} is not among "
                f"{list(names)}. Give each under its name: --referee NAME=PATH, or a dict of names in Python."
            )

    def check_models(self, primary: ModelIdentity, referees: Mapping[str, ModelIdentity]) -> bool:
        """Refuse models that are known to differ from the calibration's. False where that cannot be verified."""
        self.require_referees(referees)
        pairs = {"The primary": (self.models.primary, primary)} | {
            f"The referee {name!r}": (self.models.referees.get(name, ModelIdentity()), referees[name])
            for name in self.referees
        }
        for role, (own, given) in pairs.items():
            if difference := _difference(own, given):
                raise InputError(
                    f"{role} differs from the one that this gate was calibrated with: {difference}. "
                    "Use the same models and backend, or score labelled frames with these and calibrate again."
                )
        return all(model.weights_sha256 and model.backend for pair in pairs.values() for model in pair)

    @property
    def caveats(self) -> list[str]:
        """What anyone who sees this gate's verdicts must be told."""
        models = {self.models.primary_name or "The primary": self.models.primary} | self.models.referees
        caveats = [f"{name} had stand-in weights: {model.origin}." for name, model in models.items() if model.stand_in]
        if self.calibrated_on.synthetic:
            caveats.append("This gate was calibrated on SYNTHETIC data. It promises nothing about real frames.")
        return caveats

    def _score(self, values: list[Any]) -> float | None:
        if any(value is None for value in values):
            return None
        if not signal_named(self.signal).needs_referee:
            return float(values[0])
        # From Python 3.12 `sum` compensates its rounding, and so differs in the last bit from the table's panel.
        return float(reduce(operator.add, values) / len(values))

    def _missing_signal(self) -> InputError:
        needs = "the primary's augmented views" if self.signal.startswith("tta_") else "the models' probabilities"
        return InputError(
            f"This gate's signal, {self.signal}, needs {needs}, which were not given. "
            f"Provide them, or calibrate with --signal {DEFAULT_SIGNAL}, which needs masks only."
        )


def _difference(own: ModelIdentity, given: ModelIdentity) -> str | None:
    for field in ("family", "backend", "weights_sha256", "settings"):
        then, now = getattr(own, field), getattr(given, field)
        if then and now and then != now:
            return f"its {field} is {now}, not {then}"
    return None
