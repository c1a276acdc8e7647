"""Frames where the primary found nothing: which of them go to review, and in what order among the findings."""

import numpy as np
import pandas as pd

from rbqe.gate.calibration.frames import reasons
from rbqe.gate.record import Promise
from rbqe.gate.verdicts import NOTHING_FOUND, REVIEW, VERDICT_OF

RIGHTLY_EMPTY_SHARE = 0.1
"""At most this share of the frames that are rightly empty go to review, unless a target needs more."""
FEWEST_RIGHTLY_EMPTY = 30
REFEREES_OWN_LIMIT = 0.5
"""At this absence, the referee's mask becomes empty."""


def absence_limit(frames: pd.DataFrame) -> float:
    """The highest absence worth a review. It passes the referee's own limit only as far as it finds misses."""
    empty = frames[frames["primary_empty"] & frames["gate_score"].notna()]
    right, missed = (np.sort(empty["gate_score"][empty["failed"] == failed]) for failed in (0, 1))
    if len(right) < FEWEST_RIGHTLY_EMPTY:
        return REFEREES_OWN_LIMIT
    first_spared = right[int(RIGHTLY_EMPTY_SHARE * len(right))]
    useful = [each for each in (REFEREES_OWN_LIMIT, *missed) if each < first_spared]
    return float(max(useful) if first_spared > REFEREES_OWN_LIMIT else max(first_spared - 1e-6, 0))


def absence_cutoff(frames: pd.DataFrame, promise: Promise, gate_cutoff: float) -> float | None:
    """Absence and the signal both estimate the Dice, so a target that is about all frames moves them together."""
    if not frames["graded"].all():
        return None
    limit = absence_limit(frames)
    if promise.kind == "review_share":
        return min(limit, gate_cutoff)
    return max(limit, gate_cutoff) if promise.counts_misses else limit


def review_order(frames: pd.DataFrame, limit: float) -> np.ndarray:
    """The cutoff from which each frame goes to review: -inf if it always does, and inf if it never does.

    `limit` is the highest absence that may be reviewed.
    """
    verdict, gate_score = reasons(frames, -np.inf).map(VERDICT_OF), frames["gate_score"]
    never = (verdict == NOTHING_FOUND) & ~(frames.get("graded", False) & (gate_score <= limit))
    return np.select([verdict == REVIEW, never], [-np.inf, np.inf], gate_score)
