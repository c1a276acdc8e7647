"""Signals from a referee's grader, which has learnt to judge a mask from the frame."""

from rbqe.core.prediction import Prediction
from rbqe.signals.catalog import Signal, signals

UNFAMILIARITY = "unfamiliarity"


@signals(
    Signal("learned_dice", "Learned Dice", needs="grader"),
    Signal(UNFAMILIARITY, "Unfamiliarity", higher_is_better=False, bounds=(0, float("inf")), needs="grader"),
)
def learned_signals(primary: Prediction, referee: Prediction) -> dict[str, float]:
    if referee.grade is None:
        return {}
    grade = referee.grade(primary.mask)
    return {"learned_dice": grade.dice, UNFAMILIARITY: grade.unfamiliarity}
