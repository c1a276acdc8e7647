"""How much evidence a number needs, and the words that stand in its place where there is less."""

import numpy as np

from rbqe.scores.rows import Row
from rbqe.stats.ranking import Codes, Flags

MIN_PER_CLASS = 5
MIN_GROUPS_PER_CLASS = 10


def too_few_images(failures: int, successes: int) -> str | None:
    if not failures + successes:
        return "no images"
    count, kind = min((failures, "failures"), (successes, "successes"))
    if count >= MIN_PER_CLASS:
        return None
    return f"too few {kind} ({count})" if count else f"no {kind}"


def too_few(row: Row) -> str | None:
    """Why a row's AUC means nothing, if that is so."""
    return too_few_images(row["failures"], row["n"] - row["failures"]) if "failures" in row else None


def too_few_groups(failed: Flags, groups: Codes | None) -> str | None:
    if groups is None:
        return "no groups"
    count, kind = min(
        (np.count_nonzero(np.bincount(groups[failed])), "failure"),
        (np.count_nonzero(np.bincount(groups[~failed])), "success"),
    )
    return f"too few groups with a {kind} ({count})" if count < MIN_GROUPS_PER_CLASS else None
