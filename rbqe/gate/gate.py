"""A calibrated cutoff, and the verdict that it gives a frame."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, ValidationError, model_validator

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity, compare_models
from rbqe.core.prediction import Prediction, as_prediction
from rbqe.core.stored import StoredRecord, describe_invalid
from rbqe.gate.record import Calibration, DiceEstimate, DriftLimit, Models, Promise
from rbqe.gate.seal import seal_of
from rbqe.gate.verdicts import ERROR, ERROR_JUDGEMENT, VERDICT_OF, Judgement, reason_for
from rbqe.scores.columns import NO_REFEREE
from rbqe.scores.meta import OwnSignal
from rbqe.scores.rows import FrameKey, frame_rows
from rbqe.signals.catalog import DEFAULT_SIGNAL, signal_named
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, MAX_BOUNDARY_TOLERANCE

UNVERIFIED = "The gate is unverified: rbqe cannot confirm that these are the models that it was calibrated with."
MaskLike: TypeAlias = Prediction | ArrayLike
Referee = TypeVar("Referee")


class Gate(StoredRecord):
    """Accepts a frame where every side found something and the signal is strictly better than the cutoff.

    `rbqe fit` and `rbqe calibrate` make one. One built by hand promises nothing.

    >>> import numpy as np
    >>> mask = np.ones((4, 4), dtype=bool)
    >>> Gate(cutoff=0.8, referees=["mine"]).judge(mask, mask).verdict
    'accept'
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    format_version: int = 2
    signal: str = DEFAULT_SIGNAL
    own_signal: OwnSignal | None = None
    """How a user's own signal is read. It is filled in from the plug-in or the table."""
    cutoff: float
    referees: list[str]
    """Two or more form a panel. With none, the signal must be one of the primary alone."""
    boundary_tolerance: Annotated[float, Field(ge=0, le=MAX_BOUNDARY_TOLERANCE)] = BOUNDARY_TOLERANCE
    class_name: str | None = None
    """Of a table with several classes, the one that is judged. None is the worst class."""
    promise: Promise | None = None
    void_promise: Promise | None = None
    """The promise that the gate had before it was edited."""
    seal: str = ""
    """A hash of all that the promise rests on. It shows an edit, and is no defence against forgery."""
    sealed_late: bool = False
    """The gate comes from format version 1, which had no seal."""
    calibrated_on: Calibration = Calibration()
    models: Models = Models()
    drift: list[DriftLimit] = []
    dice_estimate: DiceEstimate | None = None

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        """The record is frozen for its users, and is completed here once."""
        signal = self.own_signal.declare(self.signal) if self.own_signal else signal_named(self.signal)
        if signal.needs_referee and not self.referees:
            raise ValueError(f"the signal {signal.name} needs a referee, but `referees` is empty")
        fields = vars(self)
        fields["own_signal"] = None if signal.built_in else OwnSignal.of(signal)
        is_new = not {"seal", "format_version"} & self.model_fields_set
        if is_new or (self.format_version == 1 and not self.seal):
            fields |= {"seal": seal_of(self), "sealed_late": not is_new}
        elif self.promise and self.seal != seal_of(self):
            fields |= {"promise": None, "void_promise": self.promise}
        fields["format_version"] = 2
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A changed copy is checked as an edited file is."""
        return type(self)(**dict(super().model_copy(deep=deep)) | dict(update or {}))

    def judge(self, primary: MaskLike, referee: MaskLike | Mapping[str, MaskLike] | None = None) -> Judgement:
        """Judge one frame from its masks or `Prediction`s. Several referees are given by name."""
        given: dict[str, MaskLike] = self.own_referees(referee)
        own, referees = as_prediction(primary), {name: as_prediction(masks) for name, masks in given.items()}
        if any(prediction.fault for prediction in (own, *referees.values())):
            return ERROR_JUDGEMENT
        # Measuring no other signal spares the models from making their probabilities.
        wanted, tolerance = [signal_named(self.signal)], self.boundary_tolerance
        rows = frame_rows(FrameKey("", ""), "", own, referees, boundary_tolerance=tolerance, signals=wanted)
        return self._judge(rows, "")

    def judge_rows(self, rows: Iterable[Mapping[str, Any]]) -> Judgement:
        """Judge one frame from its rows of a scores table, measured with this gate's `boundary_tolerance`."""
        named = {row["referee"]: row for row in rows}
        self.require_referees(named)
        own = [named[name] for name in self.referees] or list(named.values())[:1]
        if not own or any(row.get("reason") == ERROR for row in own):
            return ERROR_JUDGEMENT
        suffix = "" if self.class_name is None else f":{self.class_name}"
        if f"primary_empty{suffix}" not in own[0]:
            raise InputError(f"This gate judges the class {self.class_name!r}. Score label maps that have it.")
        return self._judge(own, suffix)

    def decide(self, score: float | None, primary_empty: bool, referees_empty: bool) -> Judgement:
        """Judge one frame from its signal. Where a side is empty, the verdict does not need it."""
        others_empty = referees_empty if self.referees else None
        if score is None:
            if not (primary_empty or others_empty):
                raise self._missing_signal()
            reason = reason_for(primary_empty, others_empty, passes=False)
            return Judgement(VERDICT_OF[reason], reason)
        if not math.isfinite(score):
            return ERROR_JUDGEMENT
        gate_score = signal_named(self.signal).gate_score
        reason = reason_for(primary_empty, others_empty, gate_score(score) > gate_score(self.cutoff))
        estimate = self.dice_estimate.at(score).tolist() if self.dice_estimate and not primary_empty else ()
        return Judgement(VERDICT_OF[reason], reason, score, *estimate, gate_score=gate_score(score))

    def own_referees(self, given: Referee | Mapping[str, Referee] | None) -> dict[str, Referee]:
        """Pick this gate's referees, or their masks, by name. A single one needs no name."""
        if not isinstance(given, Mapping):
            given = {} if given is None else dict.fromkeys(self.referees[:1], given)
        self.require_referees(given)
        return {name: given[name] for name in self.referees}

    def require_referees(self, names: Collection[str]) -> None:
        if missing := [name for name in self.referees if name not in names]:
            raise InputError(
                f"This gate was calibrated with the referees {self.referees}, but {missing[0]!r} is not among "
                f"{[name for name in names if name != NO_REFEREE]}. "
                "Give each under its name: --referee NAME=PATH, or a dict of names in Python."
            )

    def check_models(self, primary: ModelIdentity, referees: Mapping[str, ModelIdentity]) -> bool:
        """Refuse models that are known to differ from the calibration's. False where that cannot be verified."""
        self.require_referees(referees)
        pairs = {"The primary": (self.models.primary, primary)} | {
            f"The referee {name!r}": (self.models.referees.get(name, ModelIdentity()), referees[name])
            for name in self.referees
        }
        comparisons = [compare_models(calibrated, given, role) for role, (calibrated, given) in pairs.items()]
        for comparison in comparisons:
            if comparison.status == "different":
                raise InputError(comparison.message)
            if comparison.status == "equivalent":
                log.info("%s", comparison.message)
        return all(comparison.status != "unverified" for comparison in comparisons)

    @property
    def caveats(self) -> list[str]:
        """What anyone who sees this gate's verdicts must be told."""
        models = {self.models.primary_name or "The primary": self.models.primary} | self.models.referees
        caveats = [f"{name} had stand-in weights: {model.origin}." for name, model in models.items() if model.stand_in]
        applies = {
            "This gate was calibrated on SYNTHETIC data. It promises nothing about real frames.": (
                self.calibrated_on.synthetic
            ),
            "This gate was edited after its calibration, so its promise is void. Calibrate again to get a new one.": (
                self.void_promise
            ),
            "This gate comes from a release that did not seal its gates. Its promise holds only if nobody edited it.": (
                self.promise and self.sealed_late
            ),
            f"The referee was cross-fitted: the cutoff comes from {self.calibrated_on.folds} referees that each saw "
            "part of the frames. So the promise is close, but not exact. Check it with `rbqe verify`.": (
                self.promise and self.calibrated_on.folds
            ),
        }
        return caveats + [caveat for caveat, holds in applies.items() if holds]

    def _judge(self, rows: list[Any], suffix: str) -> Judgement:
        values = [row.get(self.signal + suffix) for row in rows]
        if any(value is None for value in values):
            score = None
        elif signal_named(self.signal).needs_referee:
            # From Python 3.12 `sum` compensates its rounding, and so differs in the last bit from the table's panel.
            score = float(reduce(operator.add, values) / len(values))
        else:
            score = float(values[0])
        referees_empty = all(row.get(f"referee_empty{suffix}") for row in rows)
        return self.decide(score, bool(rows[0][f"primary_empty{suffix}"]), referees_empty)

    def _missing_signal(self) -> InputError:
        signal = signal_named(self.signal)
        if not signal.built_in:
            return InputError(f"This gate's signal, {self.signal}, gave no value. Check that its plug-in is loaded.")
        needs = "the primary's augmented views" if signal.needs == "views" else "the models' probabilities"
        return InputError(
            f"This gate's signal, {self.signal}, needs {needs}, but a model gave only a mask. "
            f"Provide them, or calibrate with --signal {DEFAULT_SIGNAL}, which needs masks only."
        )
