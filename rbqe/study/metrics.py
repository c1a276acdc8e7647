"""`metrics.csv`: how well each score predicts failure, on each subset and stratum and at each threshold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from rbqe.core.errors import InputError, require_fraction
from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.stats.bootstrap import RESAMPLES, Bootstrap, Interval
from rbqe.stats.delong import delong_interval
from rbqe.stats.ranking import Codes, Flags, Floats, Ranking, spearman
from rbqe.stats.roc import Roc
from rbqe.stats.selective import risk_areas
from rbqe.stats.youden import held_out_youden, youden
from rbqe.study.evidence import too_few_groups, too_few_images
from rbqe.study.runs import Run, Score, runs_of
from rbqe.study.subsets import BENCHMARK_REFEREE, Subsets, part_strata, whole_strata

METRICS_COLUMNS = (
    *("primary", "referee", "seed", "signal", "subset", "stratum", "threshold", "n", "groups", "failures"),
    *("roc_auc", "ci_low", "ci_high", "group_ci_low", "group_ci_high"),
    *("cutoff", "accuracy", "precision", "recall", "f1", "spearman", "aurc", "augrc", "note", "tp", "fp", "fn", "tn"),
    *("held_out_accuracy", "held_out_precision", "held_out_recall", "held_out_f1"),
    *("primary_dice", "referee_dice", "shared_failures", "coupled"),
)
_COUNTS = ("groups", "tp", "fp", "fn", "tn")
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
BOOTSTRAP_LIMIT, HEADLINE_BOOTSTRAP_LIMIT = 2_500, 150_000
"""On more images than this, an interval comes from DeLong's variance, which then agrees with the bootstrap.
The headline is the main signal at the main threshold, over all data sets."""


def metrics_table(
    table: pd.DataFrame,
    thresholds: Sequence[float],
    *,
    benchmark_referee: str | None = BENCHMARK_REFEREE,
    resamples: int = RESAMPLES,
) -> pd.DataFrame:
    """The columns of `metrics.csv` for a table from `read_scores`. It has no rows where there is no truth."""
    samples = [Subsets(run, benchmark_referee) for run in runs_of(table)]
    return study_metrics(samples, checked_thresholds(thresholds), DEFAULT_SIGNAL, resamples)


def study_metrics(
    samples: Iterable[Subsets], thresholds: Sequence[float], signal: str, resamples: int = RESAMPLES
) -> pd.DataFrame:
    bootstrap = Bootstrap(resamples)
    return metrics_frame([row for subsets in samples for row in _run_rows(subsets, thresholds, signal, bootstrap)])


def metrics_frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=METRICS_COLUMNS).astype(dict.fromkeys(_COUNTS, "Int64"))


def checked_thresholds(thresholds: Sequence[float]) -> tuple[float, ...]:
    if not len(thresholds):
        raise InputError("Give at least one threshold, such as 0.5.")
    return tuple(dict.fromkeys(require_fraction("threshold", threshold) for threshold in thresholds))


def main_threshold(thresholds: Sequence[float]) -> float:
    """The one that the report leads with, and that the data sets and size classes are studied at."""
    return 0.5 if 0.5 in thresholds else thresholds[0]


def known_mean(values: Floats | Flags) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _run_rows(subsets: Subsets, thresholds: Sequence[float], signal: str, bootstrap: Bootstrap) -> Iterator[Row]:
    run, main = subsets.run, main_threshold(thresholds)
    whole = whole_strata(run)
    for stratum, within in (whole | part_strata(run)).items() if run.judged.any() else ():
        context = {score: _context(run, score, within) for score in run.scores}
        for subset, score in product(subsets.names, run.scores):
            if (chosen := subsets.images(subset, score)) is None:
                continue
            chosen, leading = chosen & within, stratum in whole and score.signal == signal
            sample = _Sample(run, score, chosen)
            for threshold in sorted(thresholds) if stratum in whole else [main]:
                limit = HEADLINE_BOOTSTRAP_LIMIT if leading and threshold == main else BOOTSTRAP_LIMIT
                row = sample.row(threshold, bootstrap if len(sample.dice) <= limit else None)
                yield context[score] | {"subset": subset, "stratum": stratum} | row


def _context(run: Run, score: Score, within: Flags) -> Row:
    """The models' own Dice counts their empty masks too, whatever the subset."""
    covered, referee = run.judged & run.has(score) & within, run.referees.get(score.referee)
    return (run.key | score._asdict()) | {
        "primary_dice": known_mean(run.true_dice[covered]),
        "referee_dice": known_mean(referee.dice[covered]) if referee else np.nan,
        "coupled": bool(referee and referee.coupled),
    }


class _Sample:
    """A score on some of a run's images, sorted once for every threshold."""

    def __init__(self, run: Run, score: Score, chosen: Flags) -> None:
        self.dice, self.risk = run.true_dice[chosen], Ranking.of(run.risk(score)[chosen])
        self.groups, self.signal = run.groups_of(chosen), SIGNALS[score.signal]
        self.referee_dice = run.referees[score.referee].dice[chosen] if score.referee else None
        groups = None if self.groups is None else int(self.groups.max(initial=-1)) + 1
        self.shared: Row = {"n": len(self.dice), "groups": groups}
        if len(self.dice):
            self.shared["aurc"], self.shared["augrc"] = risk_areas(1 - self.dice, self.risk)
            self.shared["spearman"] = self.signal.gate_score(-spearman(self.risk, Ranking.of(self.dice)))

    def row(self, threshold: float, bootstrap: Bootstrap | None) -> Row:
        roc = Roc(self.dice < threshold, self.risk)
        row = self.shared | {"threshold": threshold, "failures": roc.failures, "roc_auc": roc.auc}
        if roc.failures and roc.successes:
            cutoff, confusion = youden(roc)
            row |= {"cutoff": self.signal.gate_score(-cutoff)} | confusion._asdict() | confusion.rates()
        if self.referee_dice is not None:
            own = self.referee_dice[roc.failed]
            row["shared_failures"] = known_mean(own[~np.isnan(own)] < threshold)
        return row | _uncertainty(roc, self.groups, bootstrap)


def _uncertainty(roc: Roc, groups: Codes | None, bootstrap: Bootstrap | None) -> Row:
    if reason := too_few_images(roc.failures, roc.successes):
        return {"note": reason}
    row: Row = {}
    few_groups = too_few_groups(roc.failed, groups)
    notes = [few_groups, None if bootstrap else "intervals from DeLong's variance"]
    for prefix, resampled_by in ({"": None} if few_groups else {"": None, "group_": groups}).items():
        interval = bootstrap.interval(roc, resampled_by) if bootstrap else Interval(*delong_interval(roc, resampled_by))
        row |= {f"{prefix}ci_low": interval.low, f"{prefix}ci_high": interval.high}
        if interval.dropped:
            notes.append(f"{interval.dropped} one-class resamples of {'groups' if prefix else 'images'} dropped")
    if groups is not None and not few_groups and (confusion := held_out_youden(roc, groups)):
        row |= {f"held_out_{name}": value for name, value in confusion.rates().items()}
    return row | {"note": "; ".join(filter(None, notes))}
