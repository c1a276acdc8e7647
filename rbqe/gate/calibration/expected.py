"""What a gate expects of frames that have no labels, and whether some frames differ from its calibration's."""

import math
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind_from_stats

from rbqe.gate.calibration.frames import gate_reasons
from rbqe.gate.gate import Gate
from rbqe.gate.record import Usual
from rbqe.gate.verdicts import ACCEPT, ERROR, MISSING_CLASS, NOTHING_FOUND, REVIEW, UNFAMILIAR, VERDICT_OF
from rbqe.signals.catalog import signal_named
from rbqe.signals.learned import UNFAMILIARITY

DICE, FAILURE_RATE = "estimated_dice", "estimated_failure_rate"
MEASURES = ("accepted", "reviewed", "nothing_found", "unfamiliar", UNFAMILIARITY, DICE, FAILURE_RATE)
FALSE_DIFFERENCES = 0.05
"""The chance that any of the measures of unchanged frames is called different."""
_LEAST_DIFFERENCE = 0.02
Difference = Literal["higher", "lower", "same", ""]
"""`same` is within chance, and the empty string is untested."""


def expected_values(frames: pd.DataFrame, gate: Gate) -> pd.DataFrame:
    """A column for each of `MEASURES`, whose mean is that measure. The estimates are NaN but for findings.

    An unfamiliar finding counts too. Its estimate is poor, but leaving it out would hide the very frames that changed.
    """
    reason, signal = gate_reasons(frames, gate), signal_named(gate.signal)
    verdict, found = reason.map(VERDICT_OF), ~frames["primary_empty"] & (reason != ERROR)
    # A finding that has no score, or lacks a class, is as bad as any can be.
    score = frames["score"].where(reason != MISSING_CLASS).fillna(signal.gate_score(-math.inf))
    dice = gate.dice_estimate.at(score)[0] if gate.dice_estimate else math.nan
    failing = gate.failure_estimate.at(score) if gate.failure_estimate else math.nan
    shares = (verdict == ACCEPT, verdict == REVIEW, verdict == NOTHING_FOUND)
    checked = gate.unfamiliar_above is not None
    strangeness = (reason == UNFAMILIAR, frames.get(UNFAMILIARITY, math.nan)) if checked else (math.nan, math.nan)
    values = (*shares, *strangeness, np.where(found, dice, math.nan), np.where(found, failing, math.nan))
    return pd.DataFrame(dict(zip(MEASURES, values, strict=True)), dtype=float).assign(found=found)


def usual_values(values: pd.DataFrame, group_id: pd.Series | None) -> dict[str, Usual]:
    """Of `expected_values`. Without groups there is no telling what chance can do."""
    usual = {}
    for name in (name for name in MEASURES if values[name].notna().any()):
        means = pd.Series([0.0]) if group_id is None else values[name].groupby(group_id).mean().dropna()
        usual[name] = Usual(
            mean=values[name].mean(),
            groups=0 if group_id is None else len(means),
            group_mean=means.mean(),
            group_deviation=means.std() if len(means) > 1 else 0,
        )
    return usual


def difference(own: Usual, usual: Usual) -> Difference:
    """By Student's test of the groups' means. Its pooled variance lets even a single new group be tested."""
    if own.groups < 1 or usual.groups < 2:
        return ""
    change = own.group_mean - usual.group_mean
    # Where pooling the frames tells another story, or the change is trifling, it is no news.
    if abs(own.mean - usual.mean) < _LEAST_DIFFERENCE or change * (own.mean - usual.mean) <= 0:
        return "same"
    sides = ((side.group_mean, side.group_deviation + 1e-9, side.groups) for side in (own, usual))
    p_value = ttest_ind_from_stats(*(figure for side in sides for figure in side)).pvalue
    return "same" if p_value >= FALSE_DIFFERENCES / len(MEASURES) else "higher" if change > 0 else "lower"
