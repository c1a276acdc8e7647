"""What a gate learns from its calibration beside the cutoff: its classes, its Dice estimate, and its limits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from rbqe.gate.calibration.frames import group_numbers, scored_classes, with_signal
from rbqe.gate.calibration.rates import estimable
from rbqe.gate.record import ClassRule, DiceEstimate, DriftLimit, Failure, FailureEstimate
from rbqe.gate.verdicts import DRIFT_REASONS, ERROR
from rbqe.scores.classes import class_names, select_class
from rbqe.scores.primary import FRAME
from rbqe.signals.catalog import DEFAULT_SIGNAL, Signal
from rbqe.signals.learned import UNFAMILIARITY
from rbqe.signals.soft import ABSENCE, CONSENSUS
from rbqe.stats.conformal import conformal_band, widest_band
from rbqe.stats.losses import JUST_BELOW

NEARLY_ALWAYS = 0.95
LEAST_OVERLAP = 0.25
FAMILIAR_SHARE = 0.99
DICE_COVERAGE = 0.9
GRADED, FEW_GROUPS = "learned_dice", 13
"""This signal is itself an estimate of the Dice. So few groups hold much luck, and it counts as much as their truth."""
DRIFT_WINDOWS = (30, 100, 300)
DRIFT_MARGINS = {"unfamiliar": 0.3, "empty": 0.5}
UNFAMILIARITY_MARGIN = 1.05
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


def fit_class_estimates(frames: pd.DataFrame, signal: Signal, grouped: bool = True) -> dict[str, DiceEstimate]:
    estimates, usable = {}, frames[~frames["faulty"] & ~frames["unfamiliar"]]
    for name in scored_classes(frames):
        own = select_class(usable, name).reindex(columns=["primary_empty", signal.name, "true_dice", "group_id"])
        own = own[own["primary_empty"].eq(False)].dropna()
        if estimate := _dice_estimate(own.assign(gate_score=signal.gate_score(own[signal.name])), signal, grouped):
            estimates[name] = estimate
    return estimates


def fit_dice_estimate(frames: pd.DataFrame, signal: Signal, grouped: bool = True) -> DiceEstimate | None:
    return _dice_estimate(frames[estimable(frames)], signal, grouped)


def fit_failure_estimate(frames: pd.DataFrame, signal: Signal, failure: Failure | None) -> FailureEstimate | None:
    """The share of failures, made to fall as the score gets better. `failure` is None for an audit's marks."""
    if (found := frames[estimable(frames, "failed")]).empty:
        return None
    failed = found["failed"]
    if failure and failure.measure == "dice" and signal.name == GRADED and found["group_id"].nunique() < FEW_GROUPS:
        failed = (failed + failure.among(found["score"])) / 2
    by_score = failed.groupby(found["score"]).agg(["mean", "size"])
    fit = isotonic_regression(by_score["mean"], weights=by_score["size"], increasing=not signal.higher_is_better)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return FailureEstimate(knots=by_score.index[ends].tolist(), chances=fit.x[ends].clip(0, 1).tolist())


def _dice_estimate(frames: pd.DataFrame, signal: Signal, grouped: bool) -> DiceEstimate | None:
    """None without a labelled finding."""
    if frames.empty:
        return None
    gate_score, dice = frames["gate_score"].to_numpy(), frames["true_dice"].to_numpy()
    band = conformal_band(gate_score, dice, group_numbers(frames), DICE_COVERAGE) if grouped else None
    band = band or widest_band(gate_score, (dice + gate_score) / 2 if signal.name == GRADED else dice)
    scores = signal.gate_score(band.knots)
    knots, middle, low, high = (curve[np.argsort(scores)].tolist() for curve in (scores, *band[1:]))
    if signal.higher_is_better and signal.bounds == (0, 1) and knots[0] > JUST_BELOW:
        # Nothing is known of a score below all that were seen, and it must not get the Dice of the worst mask there.
        knots, middle = [0, knots[0] - JUST_BELOW, *knots], [0, middle[0], *middle]
        low, high = [min(low[0], 0)] * 2 + low, [high[0]] * 2 + high
    return DiceEstimate(coverage=DICE_COVERAGE, knots=knots, dice=middle, low=low, high=high)


def fit_drift_limits(frames: pd.DataFrame, signal: Signal, independent: bool) -> list[DriftLimit]:
    """For the signal. `frames` are those that do not end in `nothing_found`."""
    found = frames[frames["score"].notna()]
    worst = _worst_means(found.assign(value=signal.gate_score(found["score"].to_numpy())), independent)
    usual = float(found["score"].mean())
    return [DriftLimit(frames=window, usual=usual, limit=signal.gate_score(mean - 1e-6)) for window, mean in worst]


def fit_unfamiliarity_drift(frames: pd.DataFrame, independent: bool) -> list[DriftLimit]:
    """A blur makes every frame a little unfamiliar, and hardly any enough to go to review."""
    known = frames[frames[UNFAMILIARITY].notna()]
    worst, usual = _worst_means(known.assign(value=-known[UNFAMILIARITY]), independent), known[UNFAMILIARITY].mean()
    return [
        DriftLimit(frames=window, usual=usual, limit=-mean * UNFAMILIARITY_MARGIN, of="unfamiliarity")
        for window, mean in worst
    ]


def fit_share_limits(frames: pd.DataFrame, reason: pd.Series, independent: bool) -> list[DriftLimit]:
    """For unfamiliar and for empty frames. A calibration with few of them says little, so each has a least margin."""
    limits = []
    for kind, reasons in DRIFT_REASONS.items():
        own = frames.assign(value=-reason.isin(reasons).astype(float))[reason != ERROR]
        usual = abs(float(own["value"].mean()))
        for window, mean in _worst_means(own, independent):
            if (limit := max(-mean, usual + DRIFT_MARGINS[kind])) < 1:
                limits.append(DriftLimit(frames=window, usual=usual, limit=limit, of=kind))  # type: ignore[arg-type]
    return limits


def _worst_means(frames: pd.DataFrame, independent: bool) -> Iterator[tuple[int, float]]:
    """Play the calibration's groups in random order, and note how low each window's mean `value` ever gets.

    Where groups are unknown and frames may not be independent, runs of neighbouring rows stand for them.
    """
    if len(frames) < DRIFT_WINDOWS[0]:
        return
    if independent or (frames["group"] != "").all():
        frames = frames.sort_values(FRAME)
        group = group_numbers(frames)
    else:
        group = np.arange(len(frames)) // DRIFT_WINDOWS[0]
    runs = np.split(frames["value"].to_numpy()[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    picks = np.random.default_rng(0).integers(len(runs), size=len(runs) * (1 + DRIFT_STREAM_FRAMES // len(frames)))
    totals = np.cumsum(np.concatenate([runs[pick] for pick in picks]))
    for window in DRIFT_WINDOWS:
        # A window as long as the calibration would take the calibration's own luck for drift.
        if window == DRIFT_WINDOWS[0] or 3 * window <= len(frames):
            yield window, float(np.quantile(totals[window:] - totals[:-window], DRIFT_RARITY)) / window
