"""What a gate says about a frame. `reason_for` derives it, for one frame and for each row of a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

ACCEPT, REVIEW, NOTHING_FOUND = "accept", "review", "nothing_found"
AGREE, DISAGREE, POSSIBLE_MISS, UNCONFIRMED = "agree", "disagree", "possible_miss", "unconfirmed"
MISSING_CLASS, UNFAMILIAR, ERROR, BOTH_EMPTY = "missing_class", "unfamiliar", "error", "both_empty"
CONFIDENT, UNSURE, EMPTY = "confident", "unsure", "empty"
"""The reasons of a gate that has no referee."""

VERDICT_OF = {
    AGREE: ACCEPT,
    CONFIDENT: ACCEPT,
    DISAGREE: REVIEW,
    UNSURE: REVIEW,
    POSSIBLE_MISS: REVIEW,
    UNCONFIRMED: REVIEW,
    MISSING_CLASS: REVIEW,
    UNFAMILIAR: REVIEW,
    ERROR: REVIEW,
    BOTH_EMPTY: NOTHING_FOUND,
    EMPTY: NOTHING_FOUND,
}
IN_WORDS = {
    AGREE: "The model and its referee agree closely enough.",
    CONFIDENT: "The model is confident enough of what it found. No referee checked it.",
    DISAGREE: "The model and its referee both found something, but do not agree closely enough.",
    UNSURE: "The model found something, but is not confident enough of it.",
    POSSIBLE_MISS: "The model found nothing, but a referee sees signs of an object. The model may have missed it.",
    UNCONFIRMED: "The model found something that no referee saw. It may be a false alarm.",
    MISSING_CLASS: "The model did not find a class that nearly every case in the calibration had.",
    UNFAMILIAR: "This frame is unlike those that the gate was fitted on, so neither model can be trusted with it.",
    ERROR: "This frame could not be checked, because the frame or a model failed.",
    BOTH_EMPTY: "The model found nothing, and no referee clearly did. That does not show that nothing is there.",
    EMPTY: "The model found nothing, and no referee checked it. That does not show that nothing is there.",
}
WITH_AN_ESTIMATE = (AGREE, DISAGREE, UNCONFIRMED, CONFIDENT, UNSURE)
"""The reasons at which the signal says something about the Dice."""
DRIFT_REASONS = {"unfamiliar": (UNFAMILIAR,), "empty": (POSSIBLE_MISS, BOTH_EMPTY, EMPTY)}
"""The kinds of frames whose share the drift warning follows."""
ESTIMATE_COLUMNS = ("estimated_dice", "estimated_dice_low", "estimated_dice_high")


@dataclass(frozen=True)
class Judgement:
    verdict: str
    reason: str
    score: float | None = None
    """The gate's signal, and its mean over a panel. None after an error."""
    estimated_dice: float | None = None
    """With its conformal interval. None where the primary is empty or the gate was calibrated without true Dice."""
    estimated_dice_low: float | None = None
    estimated_dice_high: float | None = None
    gate_score: float | None = field(default=None, kw_only=True)
    """What the gate compared with its cutoff. Higher is better, so a distance has its sign turned."""
    worst_class: str | None = field(default=None, kw_only=True)
    """Among several classes, the one that decided the verdict."""
    class_dice: Mapping[str, float] = field(default_factory=dict, kw_only=True, hash=False)
    """Among several classes, the estimated Dice of each that the primary found."""
    unfamiliarity: float | None = field(default=None, kw_only=True, compare=False)
    """For the drift warning, where the gate checks it."""

    def columns(self) -> dict[str, str | float]:
        """The verdict, its reason and any estimate of the Dice, under their names in a scores table."""
        cells = {name: getattr(self, name) for name in ("verdict", "reason", "worst_class", *ESTIMATE_COLUMNS)}
        cells |= {f"estimated_dice:{name}": dice for name, dice in self.class_dice.items()}
        return {name: value for name, value in cells.items() if value is not None}


ERROR_JUDGEMENT = Judgement(REVIEW, ERROR)


def reason_for(
    gate_cutoff: float,
    gate_score: float,
    primary_empty: bool,
    referees_empty: bool | None,
    lacks_class: bool = False,
    faulty: bool = False,
    unfamiliar: bool = False,
    graded: bool = False,
    at_odds: bool = False,
) -> str:
    """The cutoff decides where every side found something. If the gate is `graded`, it decides on the others too.

    `gate_score` is NaN where the signal has no value, and `referees_empty` is None where there is no referee.
    `at_odds` is as in `ClassRule`.

    >>> reason_for(0.8, 0.9, False, False), reason_for(0.8, math.nan, True, None)
    ('agree', 'empty')
    """
    refereed = referees_empty is not None
    if faulty or math.isinf(gate_score):
        return ERROR
    if unfamiliar:
        return UNFAMILIAR
    if graded and refereed and not math.isnan(gate_score):
        # The score tells better than the referee's mask whether the two are at odds.
        referees_empty = primary_empty if gate_score > gate_cutoff else referees_empty and not primary_empty
    if refereed and primary_empty != referees_empty:
        return POSSIBLE_MISS if primary_empty else UNCONFIRMED
    if lacks_class:
        return MISSING_CLASS
    if primary_empty:
        return BOTH_EMPTY if refereed else EMPTY
    if math.isnan(gate_score):
        return ERROR
    if gate_score > gate_cutoff and not at_odds:
        return AGREE if refereed else CONFIDENT
    return DISAGREE if refereed else UNSURE
