"""What an audit of a given size can certify, said before it is drawn."""

from collections.abc import Sequence

import pandas as pd

from rbqe.core.words import counted
from rbqe.review.queue import DECIDED_BY_SCORE
from rbqe.stats.bounds import fewest_groups

CONFIDENCE = 0.9


def describe_audit(frames: pd.DataFrame, sample: Sequence[int]) -> list[str]:
    """The best that `calibrate --max-risk` could promise from these frames. No label and no score plays a part."""
    grouped = (frames["group"] != "").all()
    found, available = _units(frames.iloc[list(sample)]), _units(frames)
    unit = "patient" if grouped else "frame"
    needed = {percent: fewest_groups(percent / 100, 1 - CONFIDENCE) for percent in range(1, 100)}
    lowest = next((percent for percent, groups in needed.items() if groups <= found), None)
    held = f"come from {counted(found, 'patient')} or other groups with" if grouped else f"include {found:,} with"
    lines = [f"These {counted(len(sample), 'frame')} {held} a finding that a gate could accept."]
    if lowest is None:
        lines.append("That is too few to certify any risk.")
    else:
        lines.append(
            f"At best, if every accepted mask is right, they certify that no more than {lowest}% of accepted frames "
            f"are wrong, with {CONFIDENCE:.0%} confidence. Each wrong mask among them weakens that."
        )
    lines.append(f"A risk of 10% takes at least {needed[10]} such {unit}s, and 5% takes {needed[5]}.")
    if available < needed[10]:
        lines.append(f"The whole table has only {available:,}, so a larger audit cannot reach 10% either.")
    if not grouped:
        lines.append("This holds only if each frame is from a different patient. If not, score again with --groups.")
    return lines


def _units(frames: pd.DataFrame) -> int:
    """The number of independent groups in which the cutoff decides at least one frame."""
    frames = frames[frames["reason"].isin(DECIDED_BY_SCORE)]
    picture = frames["image_sha256"].where(frames["image_sha256"] != "", frames["dataset"] + "/" + frames["image"])
    return int(frames["group"].where(frames["group"] != "", picture).nunique())
