"""The parts of `gate.json`."""

import operator
from functools import reduce
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from rbqe.core.identity import ModelIdentity

Fraction = Annotated[float, Field(gt=0, lt=1)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


Measure = Literal["dice", "surface_dice", "hd95"]


class Failure(NamedTuple):
    """What counts as a wrong mask. Its text completes "A failure is …"."""

    measure: Measure
    threshold: float

    @property
    def column(self) -> str:
        return f"true_{self.measure}"

    def among(self, values: Any) -> Any:
        return values > self.threshold if self.measure == "hd95" else values < self.threshold

    def __str__(self) -> str:
        words = {"dice": "a true Dice below {:g}", "surface_dice": "a surface Dice below {:g}"}
        return words.get(self.measure, "an HD95 above {:g} mm").format(self.threshold)


USUAL_FAILURE = Failure("dice", 0.5)


class Promise(_Part):
    kind: Literal["max_risk", "sensitivity", "review_share"]
    level: Fraction
    measure: Measure = USUAL_FAILURE.measure
    threshold: PositiveFloat = USUAL_FAILURE.threshold
    """A prediction is a failure where its `measure` against the truth is worse than this."""
    confidence: Fraction | None = None
    bound: Literal["certified", "approximate"] | None = None
    """None for a review share, which promises no risk."""
    counts_misses: bool = False
    """The sensitivity is also about objects that the primary missed outright."""

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if self.measure != "hd95" and self.threshold >= 1:
            raise ValueError("the threshold of a Dice must lie below 1")
        return self

    @property
    def failure(self) -> Failure:
        return Failure(self.measure, self.threshold)

    @property
    def loss_limit(self) -> float:
        """The level as a ceiling: on the failures among accepted frames, or on the accepted among failures."""
        return round(1 - self.level, 12) if self.kind == "sensitivity" else self.level

    def __str__(self) -> str:
        level = f"{100 * self.level:g}%"
        if self.kind == "review_share" or self.confidence is None:
            return f"The review budget is {level} of the frames. No risk is promised."
        sure = f"{100 * self.confidence:g}% confidence"
        lead = f"Certified with {sure}" if self.bound == "certified" else f"Approximate, at a nominal {sure}"
        scope = "averaged over groups" if self.bound == "certified" else "pooled over frames"
        if self.kind == "max_risk":
            return f"{lead}: at most {level} of accepted frames are failures, {scope}."
        failures = (
            "all failures, missed objects included," if self.counts_misses else "the failures with a non-empty mask"
        )
        return f"{lead}: at least {level} of {failures} go to review, {scope}."


class Count(_Part):
    """How often something happened, among the frames where it could."""

    happened: int
    frames: int
    groups: int
    group_mean: float


class Calibration(_Part):
    """What the gate was calibrated on, and how it did there."""

    table: str = ""
    datasets: list[str] = []
    frames: int = 0
    groups: int = 0
    independent_frames: bool = False
    labels: Literal["true_dice", "audit", "none"] = "none"
    synthetic: bool = False
    volumes: bool = False
    folds: int = 0
    """Where the referee was cross-fitted, the number of its folds."""
    signals_tried: list[str] = []
    rates: dict[str, float] = {}
    counts: dict[str, Count] = {}
    """What stands behind each of the rates."""
    group_hashes: list[str] = []
    """By these, `rbqe verify` tells new groups from those of the calibration."""


class Models(_Part):
    primary_name: str = ""
    primary: ModelIdentity = ModelIdentity()
    referees: dict[str, ModelIdentity] = {}


class ClassRule(_Part):
    """What the calibration showed of the classes. A class that no model found has no score, and so needs this rule."""

    apart: bool = False
    """Several classes were scored one by one. One mask for all of them would hide a small class's failure."""
    expected: list[str] = []
    """Nearly every case that held anything held these."""
    expects_finding: bool = False
    """Nearly every case held some class."""
    least_overlap: float | None = None
    """A case goes to review at any cutoff if a class's Agreement Dice is not above this, as after a swap."""

    def at_odds(self, agreement_dice: Any) -> Any:
        """For the worst class of one row, or of each row of a table."""
        return self.least_overlap is not None and agreement_dice is not None and agreement_dice <= self.least_overlap

    def lacks_class(self, cells: Any, primary_empty: Any) -> Any:
        """Whether the primary lacks an expected class. `cells` is one row, or a table for an answer on each row."""
        lacking = reduce(operator.or_, (cells.get(f"primary_empty:{name}", True) for name in self.expected), False)
        return np.where(primary_empty, self.expects_finding, lacking)


class DriftLimit(_Part):
    """A mean, or the share of a kind of frames, that a run from the calibration's groups rarely passes."""

    frames: Annotated[int, Field(gt=0)]
    usual: float
    limit: float
    of: Literal["signal", "unfamiliarity", "unfamiliar", "empty"] = "signal"


class Usual(_Part):
    """A measure's mean over frames, and how its groups' means scatter. There are 0 groups where they are unknown."""

    mean: float
    groups: int
    group_mean: float
    group_deviation: float


class FailureEstimate(_Part):
    """A finding's chance of being a failure: a curve over the gate's signal, straight between its knots."""

    knots: Annotated[list[float], Field(min_length=1)]
    chances: list[Annotated[float, Field(ge=0, le=1)]]

    @model_validator(mode="after")
    def _check_curve(self) -> Self:
        if self.knots != sorted(self.knots) or len(self.chances) != len(self.knots):
            raise ValueError("the knots must ascend, and each must have one chance")
        return self

    def at(self, scores: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(scores), self.knots, self.chances)


class DiceEstimate(_Part):
    """Three curves over the gate's signal, straight between the knots, level beyond them, and cut to [0, 1]."""

    coverage: Fraction
    knots: Annotated[list[float], Field(min_length=1)]
    dice: list[float]
    low: list[float]
    high: list[float]

    @model_validator(mode="after")
    def _check_curves(self) -> Self:
        if self.knots != sorted(self.knots) or {len(self.dice), len(self.low), len(self.high)} != {len(self.knots)}:
            raise ValueError("the knots must ascend, and each curve must have one value for each")
        return self

    @property
    def has_interval(self) -> bool:
        """With too few groups, the interval runs from 0 to 1."""
        return max(self.low) > 0 or min(self.high) < 1

    def at(self, scores: ArrayLike) -> np.ndarray:
        """The estimate, and the low and high ends of its interval, along the first axis."""
        return np.clip([np.interp(np.asarray(scores), self.knots, y) for y in (self.dice, self.low, self.high)], 0, 1)
