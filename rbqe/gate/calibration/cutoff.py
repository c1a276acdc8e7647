"""The cutoff that meets a target, or the reason why there is none. A cutoff here is a gate score."""

import math

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.gate.calibration.frames import group_numbers
from rbqe.gate.calibration.misses import absence_limit, review_order
from rbqe.gate.record import Promise
from rbqe.signals.soft import ABSENCE
from rbqe.stats.bounds import fewest_groups
from rbqe.stats.losses import LossCurve, candidate_cutoffs, miss_curve, risk_curve
from rbqe.stats.risk_control import Method, controlled_cutoff, growth_needed, lowest_level


class TargetError(InputError):
    """These frames give no gate for this target. The message's first line says why, and the rest what to do."""


def choose_cutoff(frames: pd.DataFrame, promise: Promise, error_share: float = 1.0) -> float:
    """The most lenient cutoff that keeps the promise.

    Where several signals are tried on the same frames, each gets an `error_share` of the chance that the promise
    breaks. If the shares add up to 1, the promise holds for whichever signal is then chosen.
    """
    if not frames["cutoff_applies"].any():
        at_odds = (frames.get("at_odds", False) & ~frames["primary_empty"]).any()
        check = "no two classes are swapped" if at_odds else "the masks are not all empty"
        raise TargetError(f"No frame has a finding that a gate could accept. Check that {check}.")
    if promise.confidence is None:
        return _within_budget(frames, promise.level)
    curve = _loss_curve(frames, promise)
    confidence = promise.confidence if error_share == 1 else 1 - (1 - promise.confidence) * error_share
    cutoff = controlled_cutoff(curve, promise.loss_limit, confidence, method_for(frames, promise.bound))
    if needless := _why_needless(frames, promise, cutoff):
        raise TargetError(needless)
    if cutoff is None:
        raise TargetError(_refusal(frames, curve, promise, confidence))
    return cutoff


def method_for(frames: pd.DataFrame, bound: str | None) -> Method:
    if bound == "approximate":
        return "korn_graubard"
    return "binomial" if (frames["group"] == "").all() else "hoeffding_bentkus"


def in_sensitivity(frames: pd.DataFrame, counts_misses: bool) -> pd.Series:
    """The frames whose failures a sensitivity is about."""
    return (~frames["primary_empty"] & frames["score"].notna()) | (counts_misses & frames["primary_empty"])


def target_option(promise: Promise) -> str:
    """The target as it is typed, such as `--max-risk 0.1`."""
    option = f"--{promise.kind.replace('_', '-')} {promise.level:g}"
    return f"{option} --count-misses" if promise.counts_misses else option


def _loss_curve(frames: pd.DataFrame, promise: Promise) -> LossCurve:
    if promise.kind == "max_risk":
        judged = frames[frames["cutoff_applies"] & frames["failed"].notna()]
        if judged.empty:
            raise TargetError("No labelled frame has a finding that a gate could accept. Label more frames.")
        return risk_curve(judged["gate_score"].to_numpy(), judged["failed"].to_numpy(), group_numbers(judged))
    failures = frames[(frames["failed"] == 1) & in_sensitivity(frames, promise.counts_misses)]
    if failures.empty:
        kind = "" if promise.counts_misses else " with a non-empty mask"
        raise TargetError(
            f"The labelled frames hold no failure{kind}, so a sensitivity cannot be measured. "
            "Add harder frames, or use --review-share."
        )
    worst = frames["gate_score"][frames["cutoff_applies"]].min()
    return miss_curve(review_order(failures), group_numbers(failures), worst)


def _within_budget(frames: pd.DataFrame, share: float) -> float:
    order = np.sort(review_order(frames, absence_limit(frames)))
    cutoffs = candidate_cutoffs(order[np.isfinite(order)])
    reviewed = np.searchsorted(order, cutoffs, side="right")
    affordable = cutoffs[reviewed <= share * len(frames) + 1e-9]
    if not affordable.size:
        lone = "" if frames["graded"].all() else "only one model found something, "
        graded = ", or --signal soft_agreement, which ranks those frames too" if lone and ABSENCE in frames else ""
        raise TargetError(
            f"{reviewed[-1] / len(frames):.1%} of the frames go to review at any cutoff, because {lone}"
            "the masks do not touch, or the frame could not be checked.\n"
            f"Use --review-share {math.ceil(1000 * reviewed[-1] / len(frames)) / 1000:g} or more{graded}."
        )
    return float(affordable[0])


def _why_needless(frames: pd.DataFrame, promise: Promise, cutoff: float | None) -> str | None:
    """Says so if the target is met as well with no gate: by accepting every frame, or by reviewing a random sample."""
    measure = ", averaged over groups" if method_for(frames, promise.bound) == "hoeffding_bentkus" else ""
    if promise.kind == "max_risk":
        if (rate := _ungated_risk(frames, by_group=bool(measure))) > promise.level:
            return None
        found = f"With no gate, only {rate:.1%} of these frames are failures{measure}."
        groups, noun = _labelled_groups(frames)
        if groups < fewest_groups(promise.level, 1 - (promise.confidence or 0)):
            return (
                f"With {counted(groups, f'labelled {noun}')}, it cannot be told whether {target_option(promise)} "
                f"needs a gate. {found}\nAdd more {noun}s, or use --review-share."
            )
        remedy = "Ask for a lower risk, or use" if rate else "Add harder frames, or use"
        return f"No gate is needed for {target_option(promise)} on these frames. {found}\n{remedy} --review-share."
    if cutoff is None:
        return None
    reviewed = float(np.mean(review_order(frames[in_sensitivity(frames, promise.counts_misses)]) <= cutoff))
    if reviewed < promise.level:
        return None
    whole = "all frames" if promise.counts_misses else "the primary's findings"
    return (
        f"To promise {target_option(promise)}, a gate would send {reviewed:.1%} of {whole} to review. "
        f"Reviewing a random {100 * promise.level:g}% of them catches the promised share for no more work. "
        "A gate that does better needs more labelled groups, or a better referee or signal."
    )


def _ungated_risk(frames: pd.DataFrame, by_group: bool) -> float:
    """The failure rate among all frames or among the findings, whichever is higher.

    Many frames with nothing in them dilute the first, and objects that were missed outright are absent from the second.
    """
    labelled = frames[frames["failed"].notna()]
    parts = (labelled, labelled[~labelled["primary_empty"]])
    return max(
        float((part.groupby("group_id")["failed"].mean() if by_group else part["failed"]).mean()) for part in parts
    )


def _labelled_groups(frames: pd.DataFrame) -> tuple[int, str]:
    return frames["group_id"][frames["failed"].notna()].nunique(), "frame" if (frames["group"] == "").all() else "group"


def _refusal(frames: pd.DataFrame, curve: LossCurve, promise: Promise, confidence: float) -> str:
    groups, noun = _labelled_groups(frames)
    verb = "certify" if promise.bound == "certified" else "promise"
    goal = f"{verb} a {'risk' if promise.kind == 'max_risk' else 'sensitivity'} of {100 * promise.level:g}%"
    growth = growth_needed(curve, promise.loss_limit, confidence, method_for(frames, promise.bound))
    if growth is None:
        lines = [
            f"No cutoff can {goal} on these frames, and more {noun}s like these would not help.",
            "It needs a better primary, referee or signal.",
        ]
    else:
        more = max(2, math.ceil(groups * (growth - 1) - 0.5))
        lines = [
            f"{counted(groups, f'labelled {noun}')} {'is' if groups == 1 else 'are'} too few to {goal}. "
            f"It needs about {more} more {noun}s like these."
        ]
        if promise.bound == "certified":
            useful = "a finding that could be accepted" if promise.kind == "max_risk" else "a failure to catch"
            lines.append(
                f"Only {noun}s with {useful} count, and there are {curve.groups[-1]:.0f}. "
                f"Even a gate that makes no mistake needs {fewest_groups(promise.loss_limit, 1 - confidence)}."
            )
    offers = [_best_offer(frames, curve, promise, confidence, bound) for bound in ("certified", "approximate")]
    offers.append("--review-share needs no more labels, and promises no risk.")
    return "\n".join([*lines, "What these frames allow now:", *(f"  {offer}" for offer in offers)])


def _best_offer(frames: pd.DataFrame, curve: LossCurve, promise: Promise, confidence: float, bound: str) -> str:
    method = method_for(frames, bound)
    lowest = lowest_level(curve, promise.loss_limit, confidence, method)
    if lowest is None:
        return f"--bound {bound} could promise nothing."
    level = lowest if promise.kind == "max_risk" else round(1 - lowest, 2)
    offer = promise.model_copy(update={"level": level, "bound": bound})
    if _why_needless(frames, offer, controlled_cutoff(curve, lowest, confidence, method)):
        return f"--bound {bound} could promise only what holds with no gate too."
    return f"--bound {bound} could promise {target_option(offer)}."
