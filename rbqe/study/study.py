"""The whole study of a scores table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from rbqe.scores.classes import class_names, select_class
from rbqe.study.choices import checked_dataset, checked_signal, checked_subset
from rbqe.study.findings import LeftOutError, StudyConclusions
from rbqe.study.metrics import checked_thresholds
from rbqe.study.notices import study_notices
from rbqe.study.provenance import Provenance
from rbqe.study.runs import Run, runs_of
from rbqe.study.tables import across_runs, many_referees, primaries, review, selections, tallies
from rbqe.study.tables.across_runs import WORST_CLASS, joined
from rbqe.study.tables.primaries import PrimaryPair
from rbqe.study.tables.published import published

BUILDERS: tuple[Callable[[StudyConclusions], pd.DataFrame], ...] = (
    *(selections.referees, selections.subsets, selections.tests, selections.signal_tests, selections.descriptors),
    *(selections.best_descriptor, selections.youden, selections.thresholds, selections.baselines),
    *(selections.datasets, selections.sizes, selections.distinct, selections.cost, published),
    *(tallies.primary_quality, tallies.emptiness, tallies.polyp_free, tallies.distribution),
    *(review.workload, review.risk_coverage, review.worst_first),
)
"""Each makes the table of its own name, for one run."""


@dataclass(eq=False)
class Study:
    findings: list[StudyConclusions]
    """One for each primary and seed."""
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    notices: list[str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each holds the rows of every primary and seed."""
    left_out: dict[tuple[str, str], str] = field(default_factory=dict)
    """For a primary and the name of a part, the reason."""
    runs: dict[str | None, list[Run]] = field(default_factory=dict)
    """The runs of each class over all data sets, from which the page computes other choices. The first were studied."""
    pairs: list[PrimaryPair] = field(default_factory=list)
    """Each later primary with the first, over all data sets."""
    out: Path | None = None
    """The folder that it was written to."""

    @property
    def provenance(self) -> Provenance:
        return self.findings[0].provenance

    @property
    def primaries(self) -> dict[str, StudyConclusions]:
        """Each primary at its first seed."""
        firsts: dict[str, StudyConclusions] = {}
        for findings in self.findings:
            firsts.setdefault(findings.run.primary, findings)
        return firsts

    def rows(self, name: str, **key: str) -> pd.DataFrame:
        """A table's rows for a primary, or for a primary and a seed. There are none where it was left out."""
        rows = self.tables.get(name, pd.DataFrame(columns=["primary", "seed"]))
        for column, value in key.items():
            rows = rows[rows[column] == value] if column in rows else rows
        return rows


def build_study(
    table: pd.DataFrame,
    provenance: Provenance,
    thresholds: Sequence[float],
    signal: str | None = None,
    class_name: str | None = None,
    *,
    subset: str | None = None,
    dataset: str | None = None,
) -> Study:
    """Compute every statistic and table of a scores table, as `read_scores` gives it."""
    thresholds, classes = checked_thresholds(thresholds), class_names(table) if class_name is None else []
    many_referees.require_few_enough(table)
    if class_name is not None:
        table = select_class(table, class_name)
    signal, runs = checked_signal(table, signal), list(runs_of(table))
    dataset = checked_dataset(runs, dataset)
    choices = StudyConclusions(runs[0], provenance, thresholds, signal, None, dataset, class_name)
    choices = replace(choices, subset=checked_subset(list(_findings(runs, choices)), subset))
    pairs, unpaired = _primary_pairs(runs)
    crowded = [each for each in _findings(runs, choices) if many_referees.has_too_many(each.run)]
    runs = _narrowed(runs, crowded)

    findings = list(_findings(runs, choices))
    metrics, comparisons = joined([each.metrics for each in findings]), joined([each.comparisons for each in findings])
    notices = study_notices(table, findings, classes) + unpaired
    study = Study(findings, metrics, comparisons, notices, runs={class_name: runs}, pairs=pairs)
    study.runs |= {name: _narrowed(runs_of(select_class(table, name)), crowded) for name in classes}
    for build in BUILDERS:
        if parts := list(_parts(study, build)):
            study.tables[build.__name__] = joined(parts)
    study.tables |= {name: rows for name, rows in _across_runs(study, choices, crowded).items() if len(rows)}
    return study


def _findings(runs: Iterable[Run], choices: StudyConclusions) -> Iterator[StudyConclusions]:
    """Each run under the same choices. A run that lacks the chosen data set is passed over."""
    for run in runs:
        if len((within := run.within(choices.dataset)).cases):
            yield replace(choices, run=within)


def _narrowed(runs: Iterable[Run], crowded: Sequence[StudyConclusions]) -> list[Run]:
    best = {(each.run.primary, each.run.seed): many_referees.best_names(each) for each in crowded}
    return [run.with_referees(names) if (names := best.get((run.primary, run.seed))) else run for run in runs]


def _primary_pairs(runs: Sequence[Run]) -> tuple[list[PrimaryPair], list[str]]:
    """The pairs, and a notice for each primary that cannot be paired with the first."""
    firsts: dict[str, Run] = {}
    for run in runs:
        firsts.setdefault(run.primary, run)
    (old, *later), pairs, notices = firsts.values(), [], []
    for new in later:
        try:
            pairs.append(PrimaryPair.of(old, new))
        except LeftOutError as reason:
            notices.append(f"{new.primary} is not compared with {old.primary}, because {reason}.")
    return pairs, notices


def _parts(study: Study, build: Callable[[StudyConclusions], pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for findings in study.findings:
        try:
            yield findings.labelled(build(findings))
        except LeftOutError as reason:
            study.left_out.setdefault((findings.run.primary, build.__name__), findings.worded(str(reason)))


def _across_runs(
    study: Study, choices: StudyConclusions, crowded: Sequence[StudyConclusions]
) -> dict[str, pd.DataFrame]:
    threshold, (_, *classes) = choices.threshold, study.runs
    at_threshold = replace(choices, thresholds=(threshold,))
    by_class = {
        str(name): list(_findings(study.runs[name], replace(at_threshold, class_name=name))) for name in classes
    }
    pairs = [pair.within(choices.dataset) for pair in study.pairs]
    ranked = [each for each in crowded if each.run.judged.any() and each.referee_scores]
    compared = {
        "primaries": primaries.primaries(pairs, threshold),
        "primary_groups": primaries.primary_groups(pairs),
        "got_worse": primaries.got_worse(pairs, threshold),
    }
    return {name: rows.assign(synthetic=study.provenance.synthetic) for name, rows in compared.items()} | {
        "seeds": across_runs.seeds(study.findings),
        "classes": across_runs.classes({WORST_CLASS: study.findings} | by_class if classes else {}),
        "best_referees": across_runs.best_referees(list(study.primaries.values())),
        "all_referees": joined([each.labelled(many_referees.all_referees(each)) for each in ranked]),
    }
