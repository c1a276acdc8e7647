"""The whole study of a scores table."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.scores.classes import class_names, select_class
from rbqe.signals.catalog import SIGNALS, signal_named
from rbqe.study import tallies, views
from rbqe.study.evidence import MIN_PER_CLASS
from rbqe.study.findings import Findings, LeftOutError
from rbqe.study.metrics import checked_thresholds
from rbqe.study.notices import study_notices
from rbqe.study.provenance import Provenance
from rbqe.study.published import published
from rbqe.study.runs import runs_of

WORST_CLASS = "worst class"
BUILDERS: tuple[Callable[[Findings], pd.DataFrame], ...] = (
    *(views.referees, views.subsets, views.tests, views.descriptors, views.best_descriptor, views.youden),
    *(views.thresholds, views.baselines, views.datasets, views.sizes, views.distinct, views.cost, published),
    *(tallies.primary_quality, tallies.emptiness, tallies.risk_coverage, tallies.polyp_free),
    *(tallies.distribution, tallies.worst_first),
)
"""Each makes the table of its own name."""


@dataclass(eq=False)
class Study:
    findings: list[Findings]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    notices: list[str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each holds the rows of every primary and seed."""
    left_out: dict[tuple[str, str], str] = field(default_factory=dict)
    """For a primary and the name of a part, the reason."""
    out: Path | None = None
    """The folder that it was written to."""

    @property
    def provenance(self) -> Provenance:
        return self.findings[0].provenance

    @property
    def primaries(self) -> dict[str, Findings]:
        """Each primary at its first seed."""
        firsts: dict[str, Findings] = {}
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
) -> Study:
    thresholds, classes = checked_thresholds(thresholds), class_names(table)
    if class_name is not None:
        table = select_class(table, class_name)
    signal = _main_signal(table, signal)
    findings = [Findings(run, provenance, thresholds, signal) for run in runs_of(table)]
    metrics = _joined([each.metrics for each in findings])
    comparisons = _joined([each.comparisons for each in findings])
    study = Study(findings, metrics, comparisons, study_notices(table, findings))
    for build in BUILDERS:
        if parts := list(_parts(study, build)):
            study.tables[build.__name__] = _joined(parts)
    judged = [each for each in findings if each.run.judged.any()]
    runs = Counter(each.run.primary for each in judged)
    if reseeded := [each for each in judged if runs[each.run.primary] > 1 and each.contenders]:
        study.tables["seeds"] = _over_seeds(reseeded)
    if class_name is not None:
        study.notices.insert(provenance.synthetic, f"Every figure is for the class {class_name}.")
    elif classes:
        study.notices.insert(
            provenance.synthetic,
            f"Unless a class is named, a figure is for each image's worst of {', '.join(classes)}.",
        )
        study.tables["classes"] = _joined(list(_by_class(table, classes, findings)))
    return study


def _main_signal(table: pd.DataFrame, wanted: str | None) -> str:
    present = [name for name in SIGNALS if name in table and table[name].notna().any()]
    if not present:
        raise InputError("Every signal cell of the scores is empty. Look for errors in the run that wrote them.")
    if wanted is None:
        return present[0]
    choices = [name for name in present if SIGNALS[name].needs_referee]
    if signal_named(wanted).name not in choices:
        raise InputError(f"{wanted} is not a referee's signal in these scores. Choose from: {', '.join(choices)}.")
    return wanted


def _parts(study: Study, build: Callable[[Findings], pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for findings in study.findings:
        try:
            yield findings.labelled(build(findings))
        except LeftOutError as reason:
            study.left_out.setdefault((findings.run.primary, build.__name__), str(reason))


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _over_seeds(findings: list[Findings]) -> pd.DataFrame:
    """The mean and the sample standard deviation, over the seeds that have enough failures and successes."""
    rows = _joined(
        [each.of_scores(each.contenders, subset=each.shown_subsets, threshold=each.thresholds) for each in findings]
    )
    enough = (rows["failures"] >= MIN_PER_CLASS) & (rows["n"] - rows["failures"] >= MIN_PER_CLASS)
    rows = rows.assign(roc_auc=rows["roc_auc"].where(enough))
    spread = {
        f"{column}_{name}": (column, statistic)
        for column in ("roc_auc", "augrc", "primary_dice", "referee_dice")
        for name, statistic in (("mean", "mean"), ("sd", "std"))
    }
    labels = {column: (column, "first") for column in ("category", "weights", "stand_in", "synthetic")}
    groups = rows.groupby(["primary", "referee", "signal", "subset", "threshold"], sort=False)
    return groups.agg(seeds=("roc_auc", "count"), **spread, **labels).reset_index()


def _by_class(table: pd.DataFrame, classes: Sequence[str], findings: list[Findings]) -> Iterator[pd.DataFrame]:
    """The headline of the worst class and of each class. Without truth, the distribution of their scores."""
    first = findings[0]
    studied = {WORST_CLASS: findings} | {
        name: [
            Findings(run, first.provenance, (first.threshold,), first.signal)
            for run in runs_of(select_class(table, name))
        ]
        for name in classes
    }
    for name, runs in studied.items():
        for each in runs:
            rows = tallies.distribution(each)[["referee", "signal", "p50"]].rename(columns={"p50": "median_score"})
            if each.run.judged.any():
                rows = each.of_scores(each.contenders).merge(rows)
            yield each.labelled(rows.assign(**{"class": name}))
