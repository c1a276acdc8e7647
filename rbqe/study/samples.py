"""A score on some images, sorted once for every threshold, and the cache of what was computed from it."""

import hashlib
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache

import numpy as np

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.bootstrap import RESAMPLES, Bootstrap
from rbqe.stats.ranking import Flags, Floats, Ranking, spearman
from rbqe.stats.roc import Roc
from rbqe.stats.selective import risk_areas, risk_coverage
from rbqe.study.runs import Run, Score

KEPT_SHARES = np.arange(10, 101) / 100
_BOOTSTRAPS_KEPT, _MOST_IMAGES_KEPT = 64, 2_500


class Sample:
    def __init__(self, run: Run, score: Score, chosen: Flags) -> None:
        self.chosen, self.signal = chosen, SIGNALS[score.signal]
        self.dice, self.risk = run.true_dice[chosen], run.risk(score)[chosen]
        self.ranking, self.groups = Ranking.of(self.risk), run.groups_of(chosen)
        self._latest: tuple[float, Roc] | None = None

    @cached_property
    def content(self) -> Hashable:
        """Equal for equal samples, such as a data set by itself and as a stratum of the whole."""
        arrays = (self.dice, self.risk) if self.groups is None else (self.dice, self.risk, self.groups)
        return self.signal.name, len(self.dice), hashlib.sha256(b"".join(each.tobytes() for each in arrays)).digest()

    def roc(self, threshold: float) -> Roc:
        if self._latest is None or self._latest[0] != threshold:
            self._latest = threshold, Roc(self.dice < threshold, self.ranking)
        return self._latest[1]

    @cached_property
    def summary(self) -> Row:
        """The statistics that no threshold changes."""
        row: Row = {"n": len(self.dice), "groups": None if self.groups is None else len(np.bincount(self.groups))}
        if len(self.dice):
            row["aurc"], row["augrc"] = risk_areas(1 - self.dice, self.ranking)
            row["spearman"] = self.signal.gate_score(-spearman(self.ranking, Ranking.of(self.dice)))
        return row

    @cached_property
    def kept_dice(self) -> Floats:
        """The mean true Dice of each of `KEPT_SHARES` of the images, the most trusted first."""
        return risk_coverage(self.dice, self.risk, KEPT_SHARES)


class StatisticsCache:
    """Shared by all choices of one study, so that no interval or test is computed twice."""

    def __init__(self, resamples: int = RESAMPLES) -> None:
        self._rows: dict[Hashable, Row] = {}
        self._bootstraps = lru_cache(_BOOTSTRAPS_KEPT)(lambda _: Bootstrap(resamples))

    def row(self, key: Hashable, compute: Callable[[], Row]) -> Row:
        if key not in self._rows:
            self._rows[key] = compute()
        return self._rows[key]

    def bootstrap(self, sample: Sample) -> Bootstrap:
        """Small samples of one size share their draws. Those of large samples take too much memory to keep."""
        return self._bootstraps(min(len(sample.dice), _MOST_IMAGES_KEPT))
