"""From the options that set a gate's target to its promise."""

from typing import Any, get_args

from rbqe.core.errors import InputError, require_choice, require_fraction, require_positive
from rbqe.gate.record import USUAL_FAILURE, Measure, Promise


def parse_target(
    max_risk: float | None,
    sensitivity: float | None,
    review_share: float | None,
    *,
    failure: str,
    threshold: float | None,
    confidence: float,
    bound: str,
    count_misses: bool,
) -> Promise:
    levels = {"max_risk": max_risk, "sensitivity": sensitivity, "review_share": review_share}
    given = [kind for kind, level in levels.items() if level is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of --max-risk, --sensitivity and --review-share, such as --max-risk 0.1.")
    if (kind := given[0]) != "sensitivity" and count_misses:
        raise InputError("--count-misses goes with --sensitivity, as in --sensitivity 0.8 --count-misses.")
    terms: dict[str, Any] = {
        "kind": kind,
        "level": require_fraction(f"--{kind.replace('_', '-')}", levels[kind]),
        "measure": require_choice("--failure", failure, get_args(Measure)),
        "threshold": _threshold(failure, threshold),
        "counts_misses": count_misses,
    }
    if kind == "review_share":
        return Promise(**terms)
    if require_fraction("--confidence", confidence) <= 0.5:
        raise InputError(f"--confidence is the chance that the promise holds, such as 0.9, but is {confidence:g}.")
    terms["bound"] = require_choice("--bound", bound, ("certified", "approximate"))
    return Promise(**terms, confidence=confidence)


def _threshold(failure: str, threshold: float | None) -> float:
    if threshold is None and failure != "dice":
        example = "5, in millimetres" if failure == "hd95" else "0.8"
        raise InputError(f"--failure {failure} needs a --threshold, such as {example}.")
    if failure == "hd95":
        return require_positive("--threshold", threshold, "a distance in millimetres, such as 5")
    return require_fraction("--threshold", USUAL_FAILURE.threshold if threshold is None else threshold)
