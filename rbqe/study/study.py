"""The whole study of a scores table, under the command's choices or any others."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from rbqe.scores.classes import class_names, select_class
from rbqe.scores.rows import Row
from rbqe.study.choices import checked_dataset, checked_signal, checked_subset
from rbqe.study.comparisons import COMPARISONS_COLUMNS
from rbqe.study.conclusions import Choices, LeftOutError, StudyConclusions, Table
from rbqe.study.metrics import RunMetrics, checked_thresholds, main_threshold, metrics_frame
from rbqe.study.notices import study_notices, weights_notices
from rbqe.study.provenance import Provenance
from rbqe.study.runs import NO_REFEREE, Run, is_scored, runs_of
from rbqe.study.samples import StatisticsCache
from rbqe.study.tables import across_runs, costs, many_referees, methods, primaries, review, selections, tallies
from rbqe.study.tables.published import published

RUN_TABLES: dict[str, Table] = {
    build.__name__: build
    for build in (
        *(selections.referees, selections.subsets, selections.tests, selections.signal_tests, selections.descriptors),
        *(selections.best_descriptor, selections.youden, selections.thresholds, selections.baselines),
        *(selections.datasets, selections.sizes, selections.distinct, costs.cost, published),
        *(tallies.primary_quality, tallies.emptiness, tallies.polyp_free, tallies.distribution),
        *(review.workload, review.risk_coverage, review.worst_first, methods.method_tests),
    )
}
"""Each is built for one run."""
PAIR_TABLES = {build.__name__: build for build in (primaries.primaries, primaries.primary_groups, primaries.got_worse)}
"""Each sets the later primaries against the first."""
_ACROSS_RUNS: dict[str, Callable[["Study"], list[Row]]] = {
    "methods": lambda study: methods.methods(study.conclusions),
    "seeds": lambda study: across_runs.seeds(study.conclusions),
    "classes": lambda study: across_runs.classes(
        {name: study.under(class_name=name).conclusions for name in study.scores.runs}
    ),
    "best_referees": lambda study: across_runs.best_referees(list(study.primaries.values())),
    "all_referees": lambda study: study.scores.all_referees,
}
TABLES = (*RUN_TABLES, *PAIR_TABLES, *_ACROSS_RUNS)
_SELECTIONS_KEPT = 32


class StudiedScores:
    """A scores table as runs, with all that its studies share whatever the choices."""

    def __init__(self, table: pd.DataFrame, provenance: Provenance, class_name: str | None) -> None:
        classes = class_names(table) if class_name is None else []
        self.provenance, self._statistics = provenance, StatisticsCache()
        self.runs: dict[str | None, list[Run]] = {class_name: list(runs_of(table))}
        """Those of each class, over all data sets."""
        self.runs |= {name: list(runs_of(select_class(table, name))) for name in classes}
        self.unscored = table.loc[~is_scored(table), "dataset"].tolist()
        """The data set of each row that has no signal."""
        pairs, self.unpaired = primaries.primary_pairs(self.runs[class_name])
        self.pairs_within = cache(lambda dataset: [pair.within(dataset) for pair in pairs])
        self.all_referees: list[Row] = []
        self.selection, self.pair_rows = lru_cache(_SELECTIONS_KEPT)(self._selection), cache(self._pair_rows)

    def keep_best_referees(self, crowded: Iterable[StudyConclusions]) -> None:
        """Rank every referee of these runs, and from then on study only the best."""
        for each in crowded:
            self.all_referees += each.labelled(many_referees.all_referees(each))
            best = many_referees.best_names(each)
            for runs in self.runs.values():
                runs[:] = [run.with_referees(best) if run.key == each.run.key else run for run in runs]
        self.selection.cache_clear()

    def _selection(self, class_name: str | None, dataset: str | None) -> list[tuple[RunMetrics, dict[str, Row]]]:
        """Each run that has the data set, with the descriptions of its models."""
        runs = (run.within(dataset) for run in self.runs[class_name])
        return [
            (
                RunMetrics(run, self.provenance.benchmark_referee, self._statistics),
                {name: self.provenance.describe(run, name) for name in (*run.referees, NO_REFEREE)},
            )
            for run in runs
            if len(run.cases)
        ]

    def _pair_rows(self, name: str, dataset: str | None, threshold: float) -> list[Row]:
        rows = PAIR_TABLES[name](self.pairs_within(dataset), threshold)
        return [row | {"synthetic": self.provenance.synthetic} for row in rows]


@dataclass(eq=False)
class Study:
    """Each of its parts is computed when it is first asked for."""

    scores: StudiedScores
    choices: Choices
    out: Path | None = None
    """The folder that it was written to."""

    def under(self, **changes: Any) -> "Study":
        """The same scores under other choices."""
        return Study(self.scores, replace(self.choices, **changes))

    @property
    def provenance(self) -> Provenance:
        return self.scores.provenance

    @property
    def pairs(self) -> list[primaries.PrimaryPair]:
        return self.scores.pairs_within(self.choices.dataset)

    @cached_property
    def conclusions(self) -> list[StudyConclusions]:
        """One for each primary and seed."""
        return [
            StudyConclusions(**vars(self.choices), metrics=metrics, provenance=self.provenance, descriptions=described)
            for metrics, described in self.scores.selection(self.choices.class_name, self.choices.dataset)
        ]

    @property
    def primaries(self) -> dict[str, StudyConclusions]:
        """Each primary at its first seed."""
        firsts: dict[str, StudyConclusions] = {}
        for conclusions in self.conclusions:
            firsts.setdefault(conclusions.run.primary, conclusions)
        return firsts

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return metrics_frame([row for each in self.conclusions for row in each.all_metrics()])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        rows = [row for each in self.conclusions for row in each.comparisons(each.subset_names, each.thresholds)]
        return pd.DataFrame(rows, columns=None if rows else COMPARISONS_COLUMNS)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that were not left out. Each holds the rows of every primary and seed."""
        return {name: pd.DataFrame(rows) for name in TABLES if (rows := self.rows(name))}

    @cached_property
    def notices(self) -> list[str]:
        scores = self.scores
        return study_notices(self.conclusions, scores.runs, scores.unscored) + scores.unpaired

    @cached_property
    def remark(self) -> str:
        """What is not real, for the caption of a table or a figure that is pasted elsewhere."""
        return " ".join(weights_notices(self.provenance))

    def rows(self, name: str, **key: str) -> list[Row]:
        """A table's rows, or those that have the values of `key`. There are none where it was left out."""
        rows: list[Row] = []
        if name in PAIR_TABLES:
            rows = self.scores.pair_rows(name, self.choices.dataset, self.choices.threshold)
        elif name in _ACROSS_RUNS:
            rows = _ACROSS_RUNS[name](self)
        else:
            for conclusions in self.conclusions:
                with suppress(LeftOutError):
                    rows += conclusions.table(RUN_TABLES[name])
        return [row for row in rows if all(row.get(column, value) == value for column, value in key.items())]


def build_study(
    table: pd.DataFrame,
    provenance: Provenance,
    thresholds: Sequence[float],
    signal: str | None = None,
    class_name: str | None = None,
    *,
    subset: str | None = None,
    dataset: str | None = None,
    leading_threshold: float | None = None,
    other_signals: Sequence[str] = (),
) -> Study:
    """Check the choices, and return the study of a scores table as `read_scores` gives it."""
    thresholds = checked_thresholds(thresholds)
    many_referees.require_few_enough(table)
    if class_name is not None:
        table = select_class(table, class_name)
    signal, scores = checked_signal(table, signal), StudiedScores(table, provenance, class_name)
    runs = scores.runs[class_name]
    subset, dataset = checked_subset(runs, provenance, signal, subset), checked_dataset(runs, dataset)
    threshold, others = leading_threshold or main_threshold(thresholds), tuple(other_signals)
    choices = Choices(thresholds, threshold, signal, subset, dataset, class_name, others)
    scores.keep_best_referees(each for each in Study(scores, choices).conclusions if many_referees.has_too_many(each))
    return Study(scores, choices)
