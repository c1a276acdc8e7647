"""The cutoff that keeps a promise, or why there is none. Cutoffs here are qualities: higher is stricter."""

import math

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.gate.calibration.frames import group_numbers, reasons
from rbqe.gate.record import Promise
from rbqe.gate.verdicts import REVIEW, VERDICT_OF
from rbqe.stats.bounds import fewest_groups
from rbqe.stats.losses import LossCurve, candidate_cutoffs, miss_curve, risk_curve
from rbqe.stats.risk_control import Method, controlled_cutoff, growth_needed, lowest_level


def choose_cutoff(frames: pd.DataFrame, promise: Promise) -> float:
    if not frames["cutoff_applies"].any():
        raise InputError("In no frame did both the primary and a referee find something. Check the masks' folders.")
    if promise.confidence is None:
        return _within_budget(frames, promise.level)
    curve = _loss_curve(frames, promise)
    cutoff = controlled_cutoff(curve, promise.loss_limit, promise.confidence, method_for(frames, promise.bound))
    if cutoff is None:
        raise InputError(_refusal(frames, curve, promise, promise.confidence))
    return cutoff


def method_for(frames: pd.DataFrame, bound: str | None) -> Method:
    if bound == "approximate":
        return "korn_graubard"
    return "binomial" if (frames["group"] == "").all() else "hoeffding_bentkus"


def nonempty_failures(frames: pd.DataFrame) -> pd.DataFrame:
    """The failures that a sensitivity is about: those where the primary drew something."""
    return frames[(frames["failed"] == 1) & ~frames["primary_empty"] & frames["score"].notna()]


def _loss_curve(frames: pd.DataFrame, promise: Promise) -> LossCurve:
    if promise.kind == "max_risk":
        free = frames[frames["cutoff_applies"] & frames["failed"].notna()]
        if free.empty:
            raise InputError("No labelled frame has a finding of both the primary and a referee. Label more frames.")
        return risk_curve(free["quality"].to_numpy(), free["failed"].to_numpy(), group_numbers(free))
    failures = nonempty_failures(frames)
    if failures.empty:
        raise InputError(
            "The table holds no failure with a non-empty mask, so no sensitivity can be shown. "
            "Add harder frames, or use --max-risk."
        )
    quality = failures["quality"].where(failures["cutoff_applies"], -np.inf).to_numpy()
    return miss_curve(quality, group_numbers(failures), frames["quality"][frames["cutoff_applies"]].min())


def _within_budget(frames: pd.DataFrame, share: float) -> float:
    forced = int((reasons(frames, -np.inf).map(VERDICT_OF) == REVIEW).sum())
    quality = np.sort(frames["quality"][frames["cutoff_applies"]].to_numpy())
    cutoffs = candidate_cutoffs(quality)
    reviewed = forced + np.searchsorted(quality, cutoffs, side="right")
    affordable = cutoffs[reviewed <= share * len(frames) + 1e-9]
    if not affordable.size:
        raise InputError(
            f"{reviewed[-1] / len(frames):.1%} of the frames go to review at any cutoff, because only one side found "
            "something, the masks do not touch, or the frame failed. No gate was written. "
            f"Use --review-share {math.ceil(1000 * reviewed[-1] / len(frames)) / 1000:g} or more."
        )
    return float(affordable[0])


def _refusal(frames: pd.DataFrame, curve: LossCurve, promise: Promise, confidence: float) -> str:
    option, limit = f"--{promise.kind.replace('_', '-')}", promise.loss_limit
    groups = frames["group_id"][frames["failed"].notna()].nunique()
    unit = "frames" if (frames["group"] == "").all() else "groups"
    useful = "a finding that could be accepted" if promise.kind == "max_risk" else "a failure with a non-empty mask"
    lines = [
        f"The data cannot carry {option} {promise.level:g} at confidence {confidence:g}, so no gate was written.",
        f"Of {groups} labelled {unit}, {curve.groups[-1]:.0f} hold {useful}. "
        f"Even with no mistake of the gate, certifying it takes {fewest_groups(limit, 1 - confidence)}.",
    ]
    for bound in ("certified", "approximate"):
        method = method_for(frames, bound)
        lowest = lowest_level(curve, limit, confidence, method)
        best = "nothing" if lowest is None else f"{option} {lowest if promise.kind == 'max_risk' else 1 - lowest:g}"
        lines.append(f"  --bound {bound} could promise {best}.")
    growth = growth_needed(curve, limit, confidence, method_for(frames, promise.bound))
    if growth is None:
        lines.append(f"More {unit} like these would not help. It takes a better primary, referee or signal.")
    else:
        more = max(2, math.ceil(groups * (growth - 1) - 0.5))
        lines.append(f"{option} {promise.level:g} needs about {more} more {unit} like these.")
    return "\n".join(lines)
