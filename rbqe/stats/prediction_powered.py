"""A mean from a few labels and a prediction for every item (Angelopoulos et al., PPI++), with groups as the units."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rbqe.stats.bounds import FEWEST_APPROXIMATE_GROUPS
from rbqe.stats.ranking import Codes, Floats

FEWEST_TO_TUNE = 10
"""With fewer labelled groups, a weight that is fitted on them would only fit their luck."""
_SURPRISE, _SURPRISE_IN_A_RATE = 0.1, 0.3
"""The variance allows for one group that is off by this much. A few groups often show none of a rare fault."""


class PoweredMean(NamedTuple):
    mean: float
    low: float
    high: float
    """The ends are NaN with too few labelled groups."""
    weight: float
    """Of the predictions, from 0 where they are useless to 1."""


def powered_mean(
    truth: Floats, predicted: Floats, groups: Codes, coverage: float = 0.95, weight: float | None = None
) -> PoweredMean:
    """The mean of `truth`, which lies in [0, 1] and is NaN where unlabelled, over the source that the groups come from.

    The labelled items must be a random sample, or the items of a random sample of groups. The variance is the
    jackknife's over groups. The interval is Clopper and Pearson's at the effective sample size, which keeps its
    coverage near 0 and 1. `groups` are numbered from 0 without gaps. With a `weight` of 0, only the labels count.

    >>> truth = np.array([0.4, 0.6, np.nan, np.nan])
    >>> round(powered_mean(truth, np.array([0.5, 0.7, 0.9, 0.9]), np.arange(4)).mean, 2)
    0.65
    """
    known = ~np.isnan(truth)
    labelled_groups = len(np.unique(groups[known]))
    of_truth = _means(truth, known, groups)
    surplus = _means(predicted, np.ones_like(known), groups) - _means(predicted, known, groups)
    if labelled_groups < FEWEST_APPROXIMATE_GROUPS:
        weight = 1 if weight is None else weight
        return PoweredMean(float(np.clip(of_truth[0] + weight * surplus[0], 0, 1)), math.nan, math.nan, weight)
    (_, covariance), (_, spread) = np.cov(of_truth[1:], surplus[1:])
    tuned = weight is None and labelled_groups >= FEWEST_TO_TUNE and spread > 1e-18
    weight = float(np.clip(-covariance / spread, 0, 1)) if tuned else 1 if weight is None else weight
    means = of_truth + weight * surplus
    mean, variance = float(np.clip(means[0], 0, 1)), float((len(means) - 2) * means[1:].var())
    tail, freedom = (1 - coverage) / 2, labelled_groups - 1 - tuned
    surprise = _SURPRISE_IN_A_RATE if np.isin(truth[known], (0, 1)).all() else _SURPRISE
    guarded = (variance + (surprise / labelled_groups) ** 2) * (
        special.stdtrit(freedom, tail) / special.ndtri(tail)
    ) ** 2
    # A mean of 0 or 1 shows no spread, so each group counts as one draw.
    effective = mean * (1 - mean) / guarded or labelled_groups
    good, bad = effective * mean, effective * (1 - mean)
    low = special.betaincinv(good, bad + 1, tail) if good else 0
    high = special.betaincinv(good + 1, bad, 1 - tail) if bad else 1
    return PoweredMean(mean, float(low), float(high), weight)


def _means(values: Floats, among: np.ndarray, groups: Codes) -> Floats:
    """The mean of the values `among`, and then that mean without each group in turn."""
    sums, sizes = (np.append(0, np.bincount(groups, each)) for each in (np.where(among, values, 0), among))
    with np.errstate(divide="ignore", invalid="ignore"):
        return (sums.sum() - sums) / (sizes.sum() - sizes)
