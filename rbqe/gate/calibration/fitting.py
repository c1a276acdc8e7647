"""What a gate learns from its calibration beside the cutoff: its classes, its Dice estimate, and its limits."""

import numpy as np
import pandas as pd

from rbqe.gate.calibration.frames import group_numbers, scored_classes, with_signal
from rbqe.gate.calibration.rates import estimable
from rbqe.gate.record import ClassRule, DiceEstimate, DriftLimit
from rbqe.scores.classes import class_names, select_class
from rbqe.scores.primary import FRAME
from rbqe.signals.catalog import DEFAULT_SIGNAL, Signal
from rbqe.signals.learned import UNFAMILIARITY
from rbqe.signals.soft import ABSENCE, CONSENSUS
from rbqe.stats.conformal import conformal_band
from rbqe.stats.losses import JUST_BELOW

NEARLY_ALWAYS = 0.95
LEAST_OVERLAP = 0.25
FAMILIAR_SHARE = 0.99
DICE_COVERAGE = 0.9
DRIFT_WINDOWS = (30, 100, 300)
DRIFT_RARITY = 0.002
DRIFT_STREAM_FRAMES = 200_000


def with_fitted_rule(
    frames: pd.DataFrame, signal: Signal, referees: int, rule: ClassRule | None = None
) -> pd.DataFrame:
    """The frames as a new gate would see them. A panel is not graded, since a mean would hide one member's finding."""
    # Such a signal has a meaning even where the referee's mask is empty.
    graded = referees == 1 and signal.needs_referee and signal.is_soft and ABSENCE in frames
    return with_signal(frames, signal, bool(referees), rule, fit_unfamiliarity_limit(frames, signal), graded)


def fit_class_rule(frames: pd.DataFrame, several: bool, signal: Signal) -> ClassRule:
    """A case holds a class where its truth does or, with no truth, where its primary does.

    Only a table of `several` classes expects anything. One object, such as a polyp, is absent from most frames in
    deployment, however the calibration's were picked.
    """
    if not several:
        return ClassRule()
    frames = frames[~frames["faulty"]]

    def holding(suffix: str) -> pd.Series:
        empty = frames[f"primary_empty{suffix}"]
        if f"true_dice{suffix}" in frames and f"truth_empty{suffix}" in frames:
            empty = frames[f"truth_empty{suffix}"].where(frames[f"true_dice{suffix}"].notna(), empty)
        return ~empty.astype(bool)

    anything, apart = holding(""), len(scored_classes(frames)) > 1
    # A soft score never reaches 0, so a lenient cutoff would pass a class that lies in the wrong place.
    is_soft = signal.needs_referee and signal.is_soft and DEFAULT_SIGNAL in frames
    return ClassRule(
        apart=apart,
        least_overlap=LEAST_OVERLAP if apart and is_soft else None,
        expected=[name for name in class_names(frames) if holding(f":{name}")[anything].mean() >= NEARLY_ALWAYS],
        expects_finding=anything.mean() >= NEARLY_ALWAYS,
    )


def fit_unfamiliarity_limit(frames: pd.DataFrame, signal: Signal) -> float | None:
    """A gate on another signal may be given plain masks, from which the unfamiliarity cannot be told."""
    of_fit = signal.needs == "grader" or signal.name == CONSENSUS
    if not of_fit or UNFAMILIARITY not in frames or frames[UNFAMILIARITY].isna().all():
        return None
    return max(float(frames[UNFAMILIARITY].quantile(FAMILIAR_SHARE, interpolation="higher")), 1.0)


def fit_class_estimates(frames: pd.DataFrame, signal: Signal) -> dict[str, DiceEstimate]:
    estimates, usable = {}, frames[~frames["faulty"] & ~frames["unfamiliar"]]
    for name in scored_classes(frames):
        own = select_class(usable, name).reindex(columns=["primary_empty", signal.name, "true_dice", "group_id"])
        own = own[own["primary_empty"].eq(False)].dropna()
        if estimate := _dice_estimate(own.assign(gate_score=signal.gate_score(own[signal.name])), signal):
            estimates[name] = estimate
    return estimates


def fit_dice_estimate(frames: pd.DataFrame, signal: Signal) -> DiceEstimate | None:
    return _dice_estimate(frames[estimable(frames)], signal)


def _dice_estimate(frames: pd.DataFrame, signal: Signal) -> DiceEstimate | None:
    """None with too few groups."""
    gate_score, dice = frames["gate_score"].to_numpy(), frames["true_dice"].to_numpy()
    band = conformal_band(gate_score, dice, group_numbers(frames), DICE_COVERAGE)
    if band is None:
        return None
    scores = signal.gate_score(band.knots)
    knots, middle, low, high = (curve[np.argsort(scores)].tolist() for curve in (scores, *band[1:]))
    if signal.higher_is_better and signal.bounds == (0, 1) and knots[0] > JUST_BELOW:
        # Nothing is known of a score below all that were seen, and it must not get the Dice of the worst mask there.
        knots, middle = [0, knots[0] - JUST_BELOW, *knots], [0, middle[0], *middle]
        low, high = [min(low[0], 0)] * 2 + low, [high[0]] * 2 + high
    return DiceEstimate(coverage=DICE_COVERAGE, knots=knots, dice=middle, low=low, high=high)


def fit_drift_limits(frames: pd.DataFrame, signal: Signal, independent: bool) -> list[DriftLimit]:
    """Play the calibration's groups in random order, and note how poor a window's mean score ever gets.

    `frames` are those that do not end in `nothing_found`. Where groups are unknown and frames may not be independent,
    runs of neighbouring rows stand for them.
    """
    found = frames[frames["score"].notna()]
    if len(found) < DRIFT_WINDOWS[0]:
        return []
    if independent or (found["group"] != "").all():
        found = found.sort_values(FRAME)
        group = group_numbers(found)
    else:
        group = np.arange(len(found)) // DRIFT_WINDOWS[0]
    gate_score = signal.gate_score(found["score"].to_numpy())
    runs = np.split(gate_score[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    picks = np.random.default_rng(0).integers(len(runs), size=len(runs) * (1 + DRIFT_STREAM_FRAMES // len(found)))
    totals = np.cumsum(np.concatenate([runs[pick] for pick in picks]))
    usual, limits = float(found["score"].mean()), []
    for window in DRIFT_WINDOWS:
        # A window as long as the calibration would take the calibration's own luck for drift.
        if window == DRIFT_WINDOWS[0] or 3 * window <= len(found):
            worst = float(np.quantile(totals[window:] - totals[:-window], DRIFT_RARITY)) / window - 1e-6
            limits.append(DriftLimit(frames=window, usual=usual, limit=signal.gate_score(worst)))
    return limits
