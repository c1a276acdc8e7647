"""The bootstrap of an AUC, over items or over groups, without sorting any resample.

A resample is a count for each unit. In the order of risk, neighbours of one class are interchangeable, so they merge
into one step. One sparse product then gives every resample's failures and successes at every step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from rbqe.stats.ranking import Codes, Floats
from rbqe.stats.roc import Roc

RESAMPLES = 1000
SEED = 0
_DRAWS_AT_ONCE = 100
_TAILS = np.array([0.025, 0.975])


class Interval(NamedTuple):
    low: float
    high: float
    dropped: int = 0
    """Resamples that held one class only."""


class Bootstrap:
    """Keeps its latest draws, which depend only on the number of units, for the next score on the same sample."""

    def __init__(self, resamples: int = RESAMPLES) -> None:
        self.resamples = resamples
        self._latest: dict[bool, NDArray[np.float32]] = {}

    def interval(self, roc: Roc, groups: Codes | None = None) -> Interval:
        """The 95% percentile interval. `groups` are numbered from 0 without gaps."""
        aucs = self.aucs(roc, groups)
        if not len(kept := np.sort(aucs[~np.isnan(aucs)])):
            return Interval(np.nan, np.nan, len(aucs))
        low, high = np.interp(_TAILS * (len(kept) - 1), np.arange(len(kept)), kept)
        return Interval(float(low), float(high), len(aucs) - len(kept))

    def aucs(self, roc: Roc, groups: Codes | None = None) -> Floats:
        units = np.arange(len(roc.failed)) if groups is None else groups
        count, grouped = int(units.max()) + 1, groups is not None
        if len(self._latest.get(grouped, ())) != count:
            self._latest.pop(grouped, None)
            self._latest[grouped] = draw_counts(count, self.resamples)
        return weighted_aucs(roc, units, self._latest[grouped])


def draw_counts(units: int, resamples: int) -> NDArray[np.float32]:
    """Units × resamples: how often each unit is drawn."""
    random, counts = np.random.default_rng(SEED), np.empty((units, resamples), dtype=np.float32)
    for start in range(0, resamples, _DRAWS_AT_ONCE):
        drawn = random.integers(units, size=(min(_DRAWS_AT_ONCE, resamples - start), units), dtype=np.int32)
        block = np.array([np.bincount(resample, minlength=units) for resample in drawn], dtype=np.float32)
        counts[:, start : start + len(block)] = block.T
    return counts


def weighted_aucs(roc: Roc, units: Codes, counts: NDArray[np.float32]) -> Floats:
    """The AUC for each column of `counts`, where item i counts `counts[units[i]]` times. NaN with one class."""
    kind = np.sign(roc.failures_at) - np.sign(roc.successes_at)
    step = np.append(0, np.cumsum((kind[1:] != kind[:-1]) | (kind[1:] == 0)))
    steps = step[-1] + 1
    cells = step[roc.risk.level] + steps * roc.failed
    by_unit, ends = np.argsort(units, kind="stable"), np.cumsum(np.bincount(units, minlength=len(counts)))
    members = np.ones(len(units), dtype=np.float32), cells[by_unit], np.append(0, ends)
    totals = csc_array(members, shape=(2 * steps, len(counts))) @ counts
    successes, failures = totals[:steps], totals[steps:]
    # Counts and their halves are exact in float32; their products are not.
    below, passed = successes / 2, np.zeros(counts.shape[1], dtype=np.float32)
    # Row by row is several times as fast as a cumulative sum down the columns.
    for own, count in zip(below, successes, strict=True):
        own += passed
        passed += count
    pairs = failures.sum(axis=0).astype(np.float64) * passed
    right = np.einsum("sr,sr->r", failures, below, dtype=np.float64)
    return np.divide(right, pairs, out=np.full(len(pairs), np.nan), where=pairs > 0)
