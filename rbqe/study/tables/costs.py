"""What a score costs for each frame, beyond the primary's own pass."""

from math import nan
from typing import NamedTuple

from rbqe.scores.columns import PANEL
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.ensemble import DROPOUT_PASSES
from rbqe.study.conclusions import StudyConclusions
from rbqe.study.runs import NO_REFEREE, Score

TTA_EXTRA_PASSES = 8


class Cost(NamedTuple):
    passes: float
    milliseconds: float
    """Of those passes, and of computing the signal where that was timed."""


def cost(conclusions: StudyConclusions) -> list[Row]:
    rows = conclusions.select([*conclusions.referee_scores, *conclusions.run.baselines])
    costs = (cost_of(conclusions, Score.of(row)) for row in rows)
    return [row | {"extra_passes": passes, "extra_ms": time} for row, (passes, time) in zip(rows, costs, strict=True)]


def cost_of(conclusions: StudyConclusions, score: Score) -> Cost:
    run, record, signal = conclusions.run, conclusions.provenance.record, SIGNALS[score.signal]
    primary = record(run, NO_REFEREE)
    if signal.needs == "views":
        return Cost(TTA_EXTRA_PASSES, 1000 * (primary.tta_seconds_per_frame or nan))
    if signal.needs == "dropout":
        return Cost(DROPOUT_PASSES, 1000 * (primary.dropout_seconds_per_frame or nan))
    members = run.panel if score.referee == PANEL else run.referees_behind(score)
    measured = [record(run, name) for name in (run.panel if score.referee == PANEL else [score.referee])]
    if not (signal.function or signal.name in measured[0].signal_seconds):
        # Nothing is known of how a column of the user's own was computed.
        return Cost(len(members) or nan, nan)
    seconds = sum(record(run, name).seconds_per_frame or nan for name in members)
    return Cost(len(members), 1000 * (seconds + sum(each.signal_seconds.get(signal.name, 0) for each in measured)))
