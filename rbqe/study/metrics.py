"""`metrics.csv`: how well each score predicts failure, on each subset and stratum and at each threshold."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError, require_fraction
from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL
from rbqe.stats.bootstrap import RESAMPLES, Bootstrap, Interval
from rbqe.stats.delong import delong_interval
from rbqe.stats.ranking import Codes, Flags, Floats
from rbqe.stats.roc import Roc
from rbqe.stats.youden import held_out_youden, youden
from rbqe.study.evidence import too_few_groups, too_few_images
from rbqe.study.runs import Run, Score, runs_of
from rbqe.study.samples import Sample, StatisticsCache
from rbqe.study.subsets import BENCHMARK_REFEREE, Subsets

METRICS_COLUMNS = (
    *("primary", "referee", "seed", "signal", "subset", "stratum", "threshold", "n", "groups", "failures"),
    *("roc_auc", "ci_low", "ci_high", "group_ci_low", "group_ci_high"),
    *("cutoff", "accuracy", "precision", "recall", "f1", "spearman", "aurc", "augrc", "note", "tp", "fp", "fn", "tn"),
    *("held_out_accuracy", "held_out_precision", "held_out_recall", "held_out_f1"),
    *("primary_dice", "referee_dice", "shared_failures", "coupled"),
)
_BLANK_ROW = dict.fromkeys(METRICS_COLUMNS, np.nan)
_COUNTS = ("groups", "tp", "fp", "fn", "tn")
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
BOOTSTRAP_LIMIT, HEADLINE_BOOTSTRAP_LIMIT = 2_500, 150_000
"""On more images than this, an interval comes from DeLong's variance, which then agrees with the bootstrap.
The headline is the chosen signal at the main threshold, over all data sets. Only its groups are resampled for longer,
since they may be few."""
_IMAGES_KEPT_SORTED = 2_000_000


class RunMetrics:
    """The metrics of one run. A row is computed when it is first asked for."""

    def __init__(self, run: Run, benchmark_referee: str | None, statistics: StatisticsCache) -> None:
        self.run, self.subsets, self.statistics = run, Subsets(run, benchmark_referee), statistics
        self._samples = lru_cache(max(8, _IMAGES_KEPT_SORTED // len(run.cases)))(self._new_sample)
        self._row, self._context = cache(self._new_row), cache(self._new_context)
        self.areas = cache(self._areas)

    def sample(self, score: Score, chosen: Flags) -> Sample:
        return self._samples(score, chosen.tobytes())

    def rows(
        self,
        scores: Collection[Score],
        subsets: Sequence[str],
        strata: Sequence[str],
        thresholds: Sequence[float],
        headline: tuple[str, float],
    ) -> Iterator[Row]:
        """`headline` is the chosen signal and the main threshold."""
        ordered = [score for score in self.run.scores if score in scores]
        for stratum, subset, score, threshold in product(strata, subsets, ordered, sorted(thresholds)):
            leading = (score.signal, threshold) == headline and stratum in self.subsets.whole_strata
            limit = HEADLINE_BOOTSTRAP_LIMIT if leading else BOOTSTRAP_LIMIT
            if row := self._row(score, subset, stratum, threshold, min(limit, len(self.run.cases))):
                yield row

    def all_rows(self, subsets: Sequence[str], thresholds: Sequence[float], headline: tuple[str, float]) -> list[Row]:
        """The parts of a run, such as its data sets, are studied at the main threshold only."""
        if not self.run.judged.any():
            return []
        whole = self.rows(self.run.scores, subsets, [*self.subsets.whole_strata], thresholds, headline)
        parts = self.rows(self.run.scores, subsets, [*self.subsets.part_strata], [headline[1]], headline)
        return [*whole, *parts]

    def _areas(self, score: Score, subset: str, stratum: str, threshold: float) -> Row:
        """AUC and AURC with no interval, on those of the stratum's images that are fair to rank on."""
        chosen = self.subsets.images(subset, score, stratum)
        assert chosen is not None
        sample = self.sample(score, chosen & self.subsets.strata[self.subsets.fair_stratum])
        roc = sample.roc(threshold)
        return {"aurc": np.nan, "augrc": np.nan} | sample.summary | {"failures": roc.failures, "roc_auc": roc.auc}

    def _new_sample(self, score: Score, chosen: bytes) -> Sample:
        return Sample(self.run, score, np.frombuffer(chosen, dtype=bool))

    def _new_row(self, score: Score, subset: str, stratum: str, threshold: float, limit: int) -> Row | None:
        if (chosen := self.subsets.images(subset, score, stratum)) is None:
            return None
        sample = self.sample(score, chosen)
        bootstrap = self.statistics.bootstrap(sample) if len(sample.dice) <= limit else None
        # Two thresholds with no image between them have the same failures.
        key = sample.content, sample.roc(threshold).failures, bootstrap is None
        row = _BLANK_ROW | self._context(score, stratum) | sample.summary
        row |= self.statistics.row(key, lambda: _statistics(sample, threshold, bootstrap))
        if score.referee:
            own = self.run.referees[score.referee].dice[chosen][sample.roc(threshold).failed]
            row["shared_failures"] = known_mean(own[~np.isnan(own)] < threshold)
        return row | {"subset": subset, "stratum": stratum, "threshold": threshold}

    def _new_context(self, score: Score, stratum: str) -> Row:
        """The models' own Dice is over the frames with an object, empty masks included, whatever the subset."""
        run = self.run
        covered, referee = run.judged & run.has(score) & self.subsets.strata[stratum], run.referees.get(score.referee)
        return (run.key | score._asdict()) | {
            "primary_dice": known_mean(run.true_dice[covered]),
            "referee_dice": known_mean(referee.dice[covered]) if referee else np.nan,
            "coupled": bool(referee and referee.coupled),
        }


def metrics_table(
    table: pd.DataFrame,
    thresholds: Sequence[float],
    *,
    benchmark_referee: str | None = BENCHMARK_REFEREE,
    resamples: int = RESAMPLES,
) -> pd.DataFrame:
    """The columns of `metrics.csv` for a table from `read_scores`. It has no rows where there is no truth."""
    thresholds, statistics = checked_thresholds(thresholds), StatisticsCache(resamples)
    headline = DEFAULT_SIGNAL, main_threshold(thresholds)
    runs = (RunMetrics(run, benchmark_referee, statistics) for run in runs_of(table))
    return metrics_frame([row for run in runs for row in run.all_rows(run.subsets.names, thresholds, headline)])


def metrics_frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=None if rows else METRICS_COLUMNS).astype(dict.fromkeys(_COUNTS, "Int64"))


def checked_thresholds(thresholds: Sequence[float]) -> tuple[float, ...]:
    if not len(thresholds):
        raise InputError("Give at least one threshold, such as 0.5.")
    return tuple(dict.fromkeys(require_fraction("threshold", threshold) for threshold in thresholds))


def main_threshold(thresholds: Sequence[float]) -> float:
    """The one that the report leads with, and that the data sets and size classes are studied at."""
    return 0.5 if 0.5 in thresholds else thresholds[0]


def known_mean(values: Floats | Flags) -> float:
    known = values[~np.isnan(values)]
    return float(known.sum() / len(known)) if len(known) else np.nan


def _statistics(sample: Sample, threshold: float, bootstrap: Bootstrap | None) -> Row:
    roc = sample.roc(threshold)
    row: Row = {"failures": roc.failures, "roc_auc": roc.auc}
    if roc.failures and roc.successes:
        cutoff, confusion = youden(roc)
        row |= {"cutoff": sample.signal.gate_score(-cutoff)} | confusion._asdict() | confusion.rates()
    return row | _uncertainty(roc, sample.groups, bootstrap)


def _uncertainty(roc: Roc, groups: Codes | None, bootstrap: Bootstrap | None) -> Row:
    if reason := too_few_images(roc.failures, roc.successes):
        return {"note": reason}
    row: Row = {}
    few_groups = too_few_groups(roc.failed, groups)
    notes, by_variance = [few_groups], []
    for prefix, resampled_by in ({"": None} if few_groups else {"": None, "group_": groups}).items():
        if bootstrap and (len(roc.failed) if resampled_by is None else resampled_by.max() + 1) <= BOOTSTRAP_LIMIT:
            interval = bootstrap.interval(roc, resampled_by)
        else:
            interval = Interval(*delong_interval(roc, resampled_by))
            by_variance.append(prefix)
        row |= {f"{prefix}ci_low": interval.low, f"{prefix}ci_high": interval.high}
        if interval.dropped:
            notes.append(f"{interval.dropped} one-class resamples of {'groups' if prefix else 'images'} dropped")
    if by_variance:
        notes.append(f"{'intervals' if by_variance[1:] or few_groups else 'image interval'} from DeLong's variance")
    if groups is not None and not few_groups and (confusion := held_out_youden(roc, groups)):
        row |= {f"held_out_{name}": value for name, value in confusion.rates().items()}
    return row | {"note": "; ".join(filter(None, notes))}
