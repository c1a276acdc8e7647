"""The mean of paired differences, with an interval and a test that allow for groups of similar items."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from rbqe.stats.ranking import Codes, Floats


class PairedDifference(NamedTuple):
    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def paired_difference(differences: Floats, groups: Codes | None = None) -> PairedDifference:
    """Estimate the mean difference, with its 95% interval and its two-sided p-value against zero.

    The standard error is the jackknife's, which leaves out one group at a time, and the reference is Student's t with
    one degree of freedom less than there are groups. Without `groups` this is exactly the paired t-test. `groups` are
    numbered from 0 without gaps. A single group gives no interval and no p-value.

    >>> [round(value, 3) for value in paired_difference(np.array([0.1, 0.2, 0.3]))]
    [0.2, -0.048, 0.448, 0.074]
    """
    groups = np.arange(len(differences)) if groups is None else groups
    sums, sizes = np.bincount(groups, differences), np.bincount(groups)
    mean, count = float(differences.mean()), len(sizes)
    if count < 2:
        return PairedDifference(mean, np.nan, np.nan, np.nan)
    without_each = (sums.sum() - sums) / (len(differences) - sizes)
    error = float(np.sqrt((count - 1) * without_each.var()))
    if error < 1e-12:
        return PairedDifference(mean, mean, mean, 1.0 if abs(mean) < 1e-12 else np.nan)
    margin = float(stdtrit(count - 1, 0.975)) * error
    return PairedDifference(mean, mean - margin, mean + margin, float(2 * stdtr(count - 1, -abs(mean) / error)))
