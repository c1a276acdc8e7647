"""Signals from a referee's grader, which has learnt to judge a mask from the frame."""

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals
from rbqe.signals.overlap import own_soft_overlap
from rbqe.signals.soft import pool

UNFAMILIARITY = "unfamiliarity"


@signals(
    Signal("learned_dice", "Learned Dice", needs="grader"),
    Signal("pooled_learned_dice", "Pooled learned Dice", needs="grader"),
    Signal(UNFAMILIARITY, "Unfamiliarity", higher_is_better=False, bounds=(0, float("inf")), needs="grader"),
)
def learned_signals(primary: Prediction, referee: Prediction) -> dict[str, object]:
    if referee.grade is None:
        return {}
    grade = referee.grade(primary.mask)

    def pooled() -> float | None:
        if (own := own_soft_overlap(primary)) is None:
            return None
        return 0.0 if primary.empty else pool(own.dice, grade.dice)

    return {"learned_dice": grade.dice, "pooled_learned_dice": pooled, UNFAMILIARITY: grade.unfamiliarity}
