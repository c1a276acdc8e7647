"""A gate's loss on labelled groups, at each of its candidate cutoffs. A frame passes where `gate_score > cutoff`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

FRAME_RUNGS, GROUP_RUNGS = 100, 200
JUST_BELOW = 1e-6


@dataclass(frozen=True)
class LossCurve:
    """One entry for each cutoff, from the strictest to the most lenient."""

    cutoffs: np.ndarray
    groups: np.ndarray
    """How many groups have a loss there."""
    frames: np.ndarray
    group_mean: np.ndarray
    pooled: np.ndarray
    scatter: np.ndarray
    """Σ (a group's lost frames − pooled · its frames)²."""
    monotone: bool

    def times(self, factor: float) -> "LossCurve":
        """As if there were `factor` times as many groups like these."""
        groups, frames = np.floor(self.groups * factor), np.floor(self.frames * factor)
        return replace(self, groups=groups, frames=frames, scatter=self.scatter * factor)


def risk_curve(gate_score: np.ndarray, failed: np.ndarray, group: np.ndarray) -> LossCurve:
    """The loss is the share of failures among a group's accepted frames. The cutoffs are chosen without the labels.

    >>> risk_curve(np.array([0.9, 0.8, 0.7]), np.array([0, 1, 0]), np.array([0, 0, 1])).group_mean
    array([0.  , 0.  , 0.5 , 0.25])
    """
    best = np.full(group.max() + 1, -np.inf)
    np.maximum.at(best, group, gate_score)
    rungs = np.append(_spread(gate_score, FRAME_RUNGS), _spread(best[np.isfinite(best)], GROUP_RUNGS))
    return _curve(candidate_cutoffs(rungs), gate_score, group, failed.astype(float), 1, np.zeros(best.size))


def miss_curve(gate_score: np.ndarray, group: np.ndarray, worst: float) -> LossCurve:
    """The frames are the failures, and the loss is the share of a group's that are accepted.

    A failure that goes to review at any cutoff has the score -inf. `worst` is the lowest score of any other frame.
    """
    cutoffs = candidate_cutoffs(np.append(gate_score[np.isfinite(gate_score)], worst))
    return _curve(cutoffs, gate_score, group, np.ones(gate_score.size), 0, np.bincount(group).astype(float))


def candidate_cutoffs(gate_score: np.ndarray) -> np.ndarray:
    """The distinct values, best first, and a cutoff that they all pass, unless the worst is no agreement at all."""
    values = np.unique(gate_score)[::-1]
    return np.append(values, values[-1] - JUST_BELOW) if values[-1] or values.size == 1 else values


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    return np.quantile(values, np.linspace(0, 1, count + 1), method="nearest")


def _curve(
    cutoffs: np.ndarray, gate_score: np.ndarray, group: np.ndarray, lost: np.ndarray, step: int, start: np.ndarray
) -> LossCurve:
    """Accept the frames one by one. Each adds `lost` and `step` to its group's counts, which begin at 0 and `start`."""
    order = np.argsort(-gate_score, kind="stable")
    group, lost = group[order], lost[order]
    accepted = np.searchsorted(-gate_score[order], -cutoffs, side="left")
    losses, sizes = _running(lost, group), start[group] + step * _running(np.ones(group.size), group)

    def total(term: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        changes = term(losses, sizes) - term(losses - lost, sizes - step)
        return np.cumsum(np.append(term(0 * start, start).sum(), changes))[accepted]

    groups, frames = total(lambda _, n: np.sign(n)), total(lambda _, n: n)
    pooled = total(lambda x, _: x) / np.maximum(frames, 1)
    group_mean = np.clip(total(lambda x, n: x / np.maximum(n, 1)) / np.maximum(groups, 1), 0, 1)
    scatter = total(lambda x, _: x * x) - 2 * pooled * total(np.multiply) + pooled**2 * total(lambda _, n: n * n)
    return LossCurve(cutoffs, groups, frames, group_mean, pooled, np.maximum(scatter, 0), monotone=step == 0)


def _running(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The cumulative sum within each group."""
    order = np.argsort(group, kind="stable")
    totals = np.bincount(group, values)
    running = np.empty(values.size)
    running[order] = np.cumsum(values[order]) - (np.cumsum(totals) - totals)[group[order]]
    return running
