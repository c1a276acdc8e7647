"""Whether a promise holds on new frames."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from rbqe.gate.calibration.rates import Rate
from rbqe.gate.record import Promise
from rbqe.stats.bounds import binomial_p, hoeffding_bentkus_p, korn_graubard_upper
from rbqe.stats.risk_control import Method

PromiseStatus: TypeAlias = Literal["kept", "missed", "broken", "untested"]
"""`missed` is on the wrong side of the promise by no more than chance explains, and `broken` by more."""
SIGNIFICANCE = 0.05


def promise_status(promise: Promise, rates: Mapping[str, Rate], method: Method) -> PromiseStatus:
    sensitivity = "sensitivity_with_misses" if promise.counts_misses else "sensitivity"
    rate = rates.get({"max_risk": "risk", "sensitivity": sensitivity}.get(promise.kind, ""))
    if rate is None:
        return "untested"
    # The bounds show that a mean is below a level, so they are put to the share of frames that went well.
    good = rate if promise.kind == "sensitivity" else rate._replace(happened=~rate.happened)
    shares, promised = good.by_group, 1 - promise.loss_limit
    if (good.pooled if method == "korn_graubard" else shares.mean()) >= promised - 1e-9:
        return "kept"
    if method == "korn_graubard":
        scatter = ((good.happened - good.pooled).groupby(good.group_id).sum() ** 2).sum()
        beyond_chance = korn_graubard_upper(good.pooled, good.frames, len(shares), scatter, SIGNIFICANCE) < promised
    else:
        p_value = binomial_p if method == "binomial" else hoeffding_bentkus_p
        beyond_chance = p_value(shares.mean(), len(shares), promised) <= SIGNIFICANCE
    return "broken" if beyond_chance else "missed"
