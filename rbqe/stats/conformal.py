"""An estimate of true Dice from a signal, with a split-conformal interval over groups."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

MOST_BINS = 12


class Band(NamedTuple):
    """Curves over the gate score, given at ascending knots. The ends are not yet cut to [0, 1]."""

    knots: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray


def conformal_band(gate_score: np.ndarray, dice: np.ndarray, group: np.ndarray, coverage: float) -> Band | None:
    """A random frame of a new group lies in the band with probability `coverage` or more. None with too few groups.

    `group` counts from 0, in an order that has nothing to do with the data. The first third of the groups shape the
    band, and the others widen it. The middle is the median of all frames, since the guarantee does not rest on it.
    """
    fitting = group < (group.max(initial=-1) + 1) // 3
    if not fitting.any():
        return None
    tail = (1 - coverage) / 2
    low, high = (_quantile_curve(gate_score[fitting], dice[fitting], level) for level in (tail, 1 - tail))
    outside = np.maximum(np.interp(gate_score, *low) - dice, dice - np.interp(gate_score, *high))
    margin = max(0.0, group_quantile(outside[~fitting], group[~fitting], coverage))
    if math.isinf(margin):
        return None
    median = _quantile_curve(gate_score, dice, 0.5)
    knots = np.union1d(low[0], median[0])
    middle, lowest, highest = (np.interp(knots, *curve) for curve in (median, low, high))
    # Widening the band to hold its middle can only raise its coverage.
    return Band(knots, middle, np.minimum(lowest - margin, middle), np.maximum(highest + margin, middle))


def widest_band(gate_score: np.ndarray, dice: np.ndarray) -> Band:
    """The middle alone, between 0 and 1."""
    knots, middle = _quantile_curve(gate_score, dice, 0.5)
    return Band(knots, middle, np.zeros_like(middle), np.ones_like(middle))


def group_quantile(values: np.ndarray, group: np.ndarray, coverage: float) -> float:
    """The quantile where each of K groups weighs 1/(K+1), and the group yet to come puts its weight at infinity.

    >>> group_quantile(np.arange(9.0), np.arange(9), 0.9), group_quantile(np.arange(8.0), np.arange(8), 0.9)
    (8.0, inf)
    """
    _, index, sizes = np.unique(group, return_inverse=True, return_counts=True)
    order = np.argsort(values)
    weight = np.cumsum(1 / sizes[index[order]]) / (sizes.size + 1)
    return float(np.append(values[order], np.inf)[np.searchsorted(weight, coverage - 1e-9)])


def _quantile_curve(gate_score: np.ndarray, dice: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The knots and values of a quantile of Dice in bins of the gate score, made to rise.

    Beyond the middles of the outer bins it keeps its slope, as far as the scores and the Dice that were seen.
    """
    count = int(np.clip(np.cbrt(gate_score.size), 2, MOST_BINS))
    # Tied scores go by their middle rank, so that even a tie of most frames leaves the others a bin of their own.
    _, score_index, ties = np.unique(gate_score, return_inverse=True, return_counts=True)
    bins = ((np.cumsum(ties) - ties / 2) * count // gate_score.size)[score_index]
    members = [bins == label for label in np.unique(bins)]
    middles = np.array([np.median(gate_score[member]) for member in members])
    quantiles = [np.quantile(dice[member], level) for member in members]
    rising = isotonic_regression(quantiles, weights=[member.sum() for member in members]).x
    knots = np.union1d(middles, [gate_score.min(), gate_score.max()])
    slopes = np.diff(rising) / np.diff(middles) if middles.size > 1 else [0]
    beyond = slopes[0] * np.minimum(knots - middles[0], 0) + slopes[-1] * np.maximum(knots - middles[-1], 0)
    return knots, np.clip(np.interp(knots, middles, rising) + beyond, dice.min(), dice.max())
