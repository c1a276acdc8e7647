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
LIKE_A_FINDING = 0.5
"""Within a review budget, an empty frame at the limit is as urgent as a finding with this score."""


def absence_limit(frames: pd.DataFrame) -> float:
    """The highest absence worth a review. It passes the referee's own limit only as far as it finds misses."""
    empty = frames[frames["primary_empty"] & frames["gate_score"].notna()]
    right, missed = (empty[empty["failed"] == failed] for failed in (0, 1))
    if len(right) < FEWEST_RIGHTLY_EMPTY:
        return REFEREES_OWN_LIMIT
    allowed = int(RIGHTLY_EMPTY_SHARE * len(right))
    if (first_spared := np.sort(right["gate_score"])[allowed]) <= REFEREES_OWN_LIMIT:
        return max(float(first_spared) - 1e-6, 0)
    # Unfamiliar frames go to review anyway, and leave less room for a limit beyond the referee's own.
    first_spared = np.sort(right["gate_score"].mask(right["unfamiliar"], 0))[allowed]
    return float(max([REFEREES_OWN_LIMIT, *missed["gate_score"][missed["gate_score"] < first_spared]]))


def absence_cutoff(frames: pd.DataFrame, promise: Promise, gate_cutoff: float) -> float | None:
    """A target that is about all frames moves the two cutoffs together."""
    if not frames["graded"].all():
        return None
    limit = absence_limit(frames)
    if promise.kind == "review_share":
        # Rounding must not spare the very frame that set the cutoff.
        return min(limit, gate_cutoff * limit / LIKE_A_FINDING * (1 + 1e-12))
    return max(limit, gate_cutoff) if promise.counts_misses else limit


def review_order(frames: pd.DataFrame, limit: float | None = None) -> np.ndarray:
    """The cutoff from which each frame goes to review: -inf if it always does, and inf if it never does.

    `limit` is the highest absence that may be reviewed. It is read from the labels, so a promise must do without it.
    """
    verdict, gate_score = reasons(frames, -np.inf).map(VERDICT_OF), frames["gate_score"]
    reachable = frames.get("graded", False) & (gate_score <= (np.inf if limit is None else limit))
    if limit:
        gate_score = gate_score.mask(frames["primary_empty"], gate_score * LIKE_A_FINDING / limit)
    return np.select([verdict == REVIEW, (verdict == NOTHING_FOUND) & ~reachable], [-np.inf, np.inf], gate_score)
