"""A calibrated cutoff, and the verdict that it gives a frame."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, ValidationError, model_validator

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity, compare_models
from rbqe.core.prediction import Frame, Prediction
from rbqe.core.stored import StoredRecord, describe_invalid
from rbqe.data.io.images import array_frame
from rbqe.data.masks.answers import as_masks
from rbqe.gate.record import (
    USUAL_FAILURE,
    Calibration,
    ClassRule,
    DiceEstimate,
    DriftLimit,
    Failure,
    FailureEstimate,
    Models,
    Promise,
    Usual,
)
from rbqe.gate.seal import seal_of
from rbqe.gate.summary import describe_calibration
from rbqe.gate.verdicts import (
    BOTH_EMPTY,
    EMPTY,
    ERROR,
    ERROR_JUDGEMENT,
    MISSING_CLASS,
    UNFAMILIAR,
    VERDICT_OF,
    WITH_AN_ESTIMATE,
    Judgement,
    reason_for,
)
from rbqe.scores.columns import NO_REFEREE
from rbqe.scores.conditions import Conditions
from rbqe.scores.meta import OwnSignal
from rbqe.scores.rows import signal_cells
from rbqe.signals.catalog import DEFAULT_SIGNAL, Signal, Values, signal_named
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, MAX_BOUNDARY_TOLERANCE
from rbqe.signals.learned import UNFAMILIARITY
from rbqe.signals.soft import ABSENCE

FORMAT_VERSION = 3
UNVERIFIED = "The gate is unverified: rbqe cannot confirm that these are the models that it was calibrated with."
MaskLike: TypeAlias = Prediction | ArrayLike | Mapping[str, Prediction | ArrayLike]
Rows: TypeAlias = Sequence[Mapping[str, Any]]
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

    format_version: int = FORMAT_VERSION
    signal: str = DEFAULT_SIGNAL
    own_signal: OwnSignal | None = None
    """How a user's own signal is read. It is filled in from the plug-in or the table."""
    cutoff: float
    referees: list[str]
    """Two or more form a panel. With none, the signal must be one of the primary alone."""
    boundary_tolerance: Annotated[float, Field(ge=0, le=MAX_BOUNDARY_TOLERANCE)] = BOUNDARY_TOLERANCE
    class_name: str | None = None
    """Of a table with several classes, the one that is judged. None is the worst class."""
    conditions: Conditions | None = None
    """How the calibration's scores were made. None where its table does not say."""
    classes: ClassRule | None = None
    unfamiliar_above: float | None = None
    """A frame whose `unfamiliarity` is above this goes to review."""
    absence_cutoff: float | None = None
    """A frame where the primary found nothing goes to review if its `absence` is not above this. Without it, a frame
    goes to review whenever only one side found something."""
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
    class_estimates: dict[str, DiceEstimate] = {}
    """Where it judges several classes, the same for each of them."""
    failure_estimate: FailureEstimate | None = None
    usual: dict[str, Usual] = {}
    """The calibration's own verdicts and estimates, with which `rbqe estimate` compares new frames."""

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
        fields["own_signal"] = None if signal.built_in else self.own_signal or OwnSignal.of(signal)
        is_new = not {"seal", "format_version"} & self.model_fields_set
        if self.format_version == 1 and not self.seal:
            fields["sealed_late"] = True
        elif not is_new and self.promise and self.seal != seal_of(self, self.format_version):
            fields |= {"promise": None, "void_promise": self.promise}
        if self.format_version < 3:
            fields |= {"conditions": None, "classes": None}
        if (is_new or self.format_version < 3) and self.calibrated_on.frames and not self.conditions:
            fields["conditions"] = Conditions(volumes=self.calibrated_on.volumes)
        fields |= {"seal": seal_of(self, FORMAT_VERSION), "format_version": FORMAT_VERSION}
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A changed copy is checked as an edited file is."""
        return type(self)(**dict(super().model_copy(deep=deep)) | dict(update or {}))

    def __str__(self) -> str:
        return "\n".join(describe_calibration(self))

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))

    def with_conditions(self, conditions: Conditions) -> Self:
        """For a gate of an earlier format, whose bundle knows how its scores were made."""
        fields = {name: value for name, value in self if name not in ("seal", "format_version")}
        return type(self)(**fields | {"conditions": conditions})

    @property
    def failure(self) -> Failure:
        """What counts as a wrong mask for this gate."""
        return self.promise.failure if self.promise else USUAL_FAILURE

    @property
    def signals(self) -> list[Signal]:
        """All that its verdict needs."""
        limits = {UNFAMILIARITY: self.unfamiliar_above, ABSENCE: self.absence_cutoff}
        limits |= {DEFAULT_SIGNAL: self.classes.least_overlap if self.classes else None, self.signal: self.cutoff}
        needed = [signal_named(name) for name, limit in limits.items() if limit is not None]
        return [replace(signal, weights=self.signal_weights) if signal.fit else signal for signal in needed]

    @property
    def signal_weights(self) -> str:
        return self.own_signal.weights if self.own_signal else ""

    def gate_score_of_empty(self, absence: Values) -> Values:
        """The absence, shifted so that the one cutoff decides on every frame."""
        return absence - (self.absence_cutoff or 0) + signal_named(self.signal).gate_score(self.cutoff)

    def judge(
        self,
        primary: MaskLike,
        referee: MaskLike | Mapping[str, MaskLike] | None = None,
        *,
        frame: Frame | None = None,
    ) -> Judgement:
        """Judge one frame from masks, probabilities, `Prediction`s, label maps, or dicts of masks by class.

        Several referees are given by name. `frame` is for a signal that asks for it.
        """
        given: Any = referee
        if isinstance(primary, Mapping) and isinstance(referee, Mapping) and not set(referee) & set(self.referees):
            # These are the classes of the only referee.
            given = dict.fromkeys(self.referees[:1], referee)
        known = self.conditions or Conditions(volumes=False)
        # Of one class, a user gives the mask itself.
        classes: Any = known.classes if len(known.classes or ()) > 1 else {}
        classes = {self.class_name: []} if self.class_name else classes
        own = as_masks(primary, classes, known.ignore or ())
        referees = {
            name: as_masks(masks, classes, known.ignore or ()) for name, masks in self.own_referees(given).items()
        }
        predictions = [prediction for masks in (own, *referees.values()) for prediction in masks.values()]
        if self.conditions:
            self.check_conditions(Conditions(volumes=predictions[0].mask.ndim == 3))
        try:
            # Measuring no other signal spares the models from making their probabilities.
            cells = signal_cells(
                own,
                referees,
                self.signals,
                boundary_tolerance=self.boundary_tolerance,
                frame=None if frame is None else array_frame(frame),
                sampled_side=known.sampled_side,
            )
        except InputError:
            if not any(map(_is_faulty, predictions)):
                raise
        if any(map(_is_faulty, predictions)):
            return ERROR_JUDGEMENT
        return self.judge_rows(row | {"referee": name} for name, row in cells.items())

    def judge_rows(self, rows: Iterable[Mapping[str, Any]]) -> Judgement:
        """Judge one frame from its rows of a scores table, measured with this gate's `boundary_tolerance`."""
        named = {row["referee"]: row for row in rows}
        self.require_referees(named)
        own = [named[name] for name in self.referees] or list(named.values())[:1]
        if not own or any(row.get("reason") == ERROR for row in own):
            return ERROR_JUDGEMENT
        names = [column.partition(":")[2] for column in own[0] if column.startswith("primary_empty:")]
        self.check_classes(names)
        suffix = "" if self.class_name is None else f":{self.class_name}"
        score, unfamiliar, unfamiliarity = _of_panel(own, signal_named(self.signal), suffix), False, None
        if self.unfamiliar_above is not None:
            if (unfamiliarity := _of_panel(own, signal_named(UNFAMILIARITY), suffix)) is None:
                raise self._missing_signal()
            unfamiliar = unfamiliarity > self.unfamiliar_above
        empty = bool(own[0][f"primary_empty{suffix}"])
        lacks_class = bool(self.classes and self.classes.lacks_class(own[0], empty))
        referees_empty = all(row.get(f"referee_empty{suffix}") for row in own)
        absence = _of_panel(own, signal_named(ABSENCE), suffix)
        at_odds = bool(self.classes and self.classes.at_odds(_of_panel(own, signal_named(DEFAULT_SIGNAL), suffix)))
        judgement = self.decide(score, empty, referees_empty, lacks_class, unfamiliar, absence, at_odds)
        if unfamiliarity is not None and judgement.reason != ERROR:
            judgement = replace(judgement, unfamiliarity=unfamiliarity)
        if len(names) < 2 or self.class_name or judgement.reason in (ERROR, UNFAMILIAR, BOTH_EMPTY, EMPTY):
            return judgement
        deciding = ABSENCE if empty and absence is not None else DEFAULT_SIGNAL if at_odds else self.signal
        worst = self._worst_class(own, names, signal_named(deciding), judgement.reason)
        return replace(judgement, worst_class=worst, class_dice=self._class_dice(own))

    def _worst_class(self, rows: Rows, names: Sequence[str], signal: Signal, reason: str) -> str:
        lacking = [name for name in names if rows[0][f"primary_empty:{name}"]]
        if reason == MISSING_CLASS and self.classes:
            return next((name for name in self.classes.expected if name in lacking or name not in names), names[0])

        def suspicion(name: str) -> tuple[bool, float]:
            seen = bool(self.referees) and not all(row.get(f"referee_empty:{name}") for row in rows)
            value = _of_panel(rows, signal, f":{name}")
            return seen or name not in lacking, math.inf if value is None else -signal.gate_score(value)

        return max(names, key=suspicion)

    def _class_dice(self, rows: Rows) -> dict[str, float]:
        found = (name for name in self.class_estimates if not rows[0].get(f"primary_empty:{name}", True))
        scores = {name: _of_panel(rows, signal_named(self.signal), f":{name}") for name in found}
        return {name: float(self.class_estimates[name].at(own)[0]) for name, own in scores.items() if own is not None}

    def decide(
        self,
        score: float | None,
        primary_empty: bool,
        referees_empty: bool,
        lacks_class: bool = False,
        unfamiliar: bool = False,
        absence: float | None = None,
        at_odds: bool = False,
    ) -> Judgement:
        """Judge one frame from its signal. Where a side is empty and a value is missing, the masks decide."""
        signal, graded = signal_named(self.signal), self.absence_cutoff is not None
        gate_score = math.nan if score is None else signal.gate_score(score)
        if graded and primary_empty:
            gate_score = math.nan if absence is None else self.gate_score_of_empty(absence)
        faulty = signal.repeats_primary if score is None else math.isnan(score)
        sides = primary_empty, referees_empty if self.referees else None
        flags = lacks_class, faulty, unfamiliar, graded, at_odds
        reason = reason_for(signal.gate_score(self.cutoff), gate_score, *sides, *flags)
        if reason == ERROR:
            if score is None:
                raise self._missing_signal()
            return ERROR_JUDGEMENT
        curves = self.dice_estimate if reason in WITH_AN_ESTIMATE else None
        estimate = curves.at(score).tolist() if curves and score is not None else ()
        known = None if math.isnan(gate_score) else gate_score
        return Judgement(VERDICT_OF[reason], reason, score, *estimate, gate_score=known)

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

    def check_conditions(self, given: Conditions) -> None:
        """Refuse scores that are known to be made otherwise than the calibration's."""
        if difference := self.conditions and self.conditions.difference(given, self.class_name):
            raise InputError(
                f"This gate was calibrated with {difference[0]}, so it cannot be used with {difference[1]}. "
                "Its cutoff holds only for scores that are made the same way. Keep to that, or calibrate another gate."
            )
        if signal_named(self.signal).takes("referees") and given.referees not in (None, len(self.referees)):
            raise InputError(
                f"The signal {self.signal} looks at all referees together, and this gate has {len(self.referees)} "
                f"where the scores have {given.referees}. Score and calibrate with exactly the referees of the gate."
            )

    def check_classes(self, scored: Collection[str]) -> None:
        """Refuse a frame or a table whose classes were not scored one by one, or as one, as in the calibration."""
        if self.class_name and self.class_name not in scored:
            raise InputError(f"This gate judges the class {self.class_name!r}. Score label maps that have it.")
        if self.classes and not self.class_name and self.classes.apart != (len(scored) > 1):
            then, now = ("several classes", "one mask") if self.classes.apart else ("one mask", "several classes")
            raise InputError(
                f"This gate was calibrated on {then} for each frame, but here the models give {now}. "
                "Give the masks as in the calibration, or calibrate another gate."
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
            "This gate does not record how its scores were made, so rbqe cannot refuse other classes or another "
            "window. Keep to those of the calibration, or calibrate again.": (
                self.promise and self.promise.bound and self.conditions and self.conditions.classes is None
            ),
            "This gate comes from a release that did not seal its gates. Its promise holds only if nobody edited it.": (
                self.promise and self.sealed_late
            ),
            f"The referee was cross-fitted: the cutoff comes from {self.calibrated_on.folds} referees that each saw "
            "part of the frames. So its figures are less sure than they say. Check it with `rbqe verify`.": (
                self.promise and self.calibrated_on.folds
            ),
        }
        return caveats + [caveat for caveat, holds in applies.items() if holds]

    def _missing_signal(self) -> InputError:
        signal = signal_named(self.signal)
        if not signal.built_in:
            asked = {"frame": "the frame", "features": "the referee's features"}
            needs = "".join(f", and that it gets {words}" for name, words in asked.items() if signal.takes(name))
            return InputError(
                f"This gate's signal, {self.signal}, gave no value. Check that its plug-in is loaded{needs}."
            )
        if signal.needs == "grader" or self.unfamiliar_above is not None:
            own = "" if signal.needs == "grader" else ", and the primary's probabilities"
            return InputError(
                f"This gate's signal, {self.signal}, needs the referee's own `Prediction`{own}. Run the referee "
                f"itself, or calibrate with --signal {DEFAULT_SIGNAL}, which needs masks only."
            )
        needs = "further passes of the primary" if signal.repeats_primary else "the models' probabilities"
        return InputError(
            f"This gate's signal, {self.signal}, needs {needs}, but a model gave only a mask. "
            f"Provide them, or calibrate with --signal {DEFAULT_SIGNAL}, which needs masks only."
        )


def _of_panel(rows: Rows, signal: Signal, suffix: str) -> float | None:
    values: list[Any] = [row.get(signal.name + suffix) for row in rows]
    if any(value is None for value in values):
        return None
    # From Python 3.12 `sum` compensates its rounding, and so differs in the last bit from the table's panel.
    return float(reduce(operator.add, values) / len(values) if signal.needs_referee else values[0])


def _is_faulty(prediction: Prediction) -> bool:
    if prediction.empty:
        # NaN is above no threshold, so an empty mask may hide it. Probabilities are checked only once they are made.
        _ = prediction.probabilities
    return prediction.fault is not None
