"""An estimate of true Dice from a signal, with a split-conformal interval over groups."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

FRAMES_PER_KNOT, MOST_KNOTS = 25, 12


class Band(NamedTuple):
    """Curves over the gate score, given at ascending knots. The ends are not yet cut to [0, 1]."""

    knots: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray


def conformal_band(gate_score: np.ndarray, dice: np.ndarray, group: np.ndarray, coverage: float) -> Band | None:
    """A random frame of a new group lies in the band with probability `coverage` or more. None with too few groups.

    `group` counts from 0, in an order that has nothing to do with the data. The first third of the groups shape the
    band, and the others widen it.
    """
    fitting = group < (group.max(initial=-1) + 1) // 3
    if not fitting.any():
        return None
    band = _quantile_band(gate_score[fitting], dice[fitting], coverage)
    gate_score, dice = gate_score[~fitting], dice[~fitting]
    outside = np.maximum(
        np.interp(gate_score, band.knots, band.low) - dice, dice - np.interp(gate_score, band.knots, band.high)
    )
    margin = max(0.0, group_quantile(outside, group[~fitting], coverage))
    return band._replace(low=band.low - margin, high=band.high + margin) if math.isfinite(margin) else None


def group_quantile(values: np.ndarray, group: np.ndarray, coverage: float) -> float:
    """The quantile where each of K groups weighs 1/(K+1), and the group yet to come puts its weight at infinity.

    >>> group_quantile(np.arange(9.0), np.arange(9), 0.9), group_quantile(np.arange(8.0), np.arange(8), 0.9)
    (8.0, inf)
    """
    _, index, sizes = np.unique(group, return_inverse=True, return_counts=True)
    order = np.argsort(values)
    weight = np.cumsum(1 / sizes[index[order]]) / (sizes.size + 1)
    return float(np.append(values[order], np.inf)[np.searchsorted(weight, coverage - 1e-9)])


def _quantile_band(gate_score: np.ndarray, dice: np.ndarray, coverage: float) -> Band:
    """The median and the tails of Dice in bins of the gate score, each made to rise."""
    count = int(np.clip(gate_score.size // FRAMES_PER_KNOT, 1, MOST_KNOTS))
    bins = np.searchsorted(np.quantile(gate_score, np.arange(1, count) / count), gate_score)
    members = [bins == label for label in np.unique(bins)]
    tail = (1 - coverage) / 2
    curves = np.array([np.quantile(dice[member], [0.5, tail, 1 - tail]) for member in members]).T
    weights = [member.sum() for member in members]
    knots = np.array([np.median(gate_score[member]) for member in members])
    return Band(knots, *(isotonic_regression(curve, weights=weights).x for curve in curves))
