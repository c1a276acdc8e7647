"""The reader's choices of signal, subset and data set, checked against the scores."""

from collections.abc import Sequence

import pandas as pd

from rbqe.core.errors import InputError
from rbqe.signals.catalog import SIGNALS, signal_named
from rbqe.study.conclusions import FREE_BASELINES
from rbqe.study.provenance import Provenance
from rbqe.study.runs import Run
from rbqe.study.subsets import BOTH_NONEMPTY, SUBSETS, Subsets

NAMES_LISTED = 20


def checked_signal(table: pd.DataFrame, wanted: str | None) -> str:
    """By default it is the referees' first signal, or with no referee the primary's own confidence."""
    present = [
        name for name, own in SIGNALS.items() if own.judges_masks and name in table and table[name].notna().any()
    ]
    if not present:
        raise InputError("Every signal cell of the scores is empty. Look for errors in the run that wrote them.")
    if wanted is None:
        preferred = [*(name for name in present if SIGNALS[name].needs_referee), *FREE_BASELINES, *present]
        return next(name for name in preferred if name in present)
    if signal_named(wanted).name not in present:
        raise InputError(f"These scores have no values of {wanted}. Choose from: {', '.join(present)}.")
    return wanted


def checked_dataset(runs: Sequence[Run], wanted: str | None) -> str | None:
    names = sorted({name for run in runs for name in run.datasets})
    if wanted is not None and wanted not in names:
        remedy = f"Choose from: {', '.join(names[:NAMES_LISTED])}." if any(names) else "They have no dataset column."
        raise InputError(f"The scores have no data set {wanted!r}. {remedy}")
    return wanted


def checked_subset(runs: Sequence[Run], provenance: Provenance, signal: str, wanted: str | None) -> str | None:
    """One run that has the subset is enough. The others fall back on their default, with a notice."""
    if wanted is None:
        return None
    if wanted not in SUBSETS:
        raise InputError(f"There is no subset {wanted!r}. Choose from: {', '.join(SUBSETS)}.")
    subsets = [Subsets(run, provenance.benchmark_referee) for run in runs]
    reasons = [each.why_absent(wanted) for each in subsets]
    if not any(run.judged.any() for run in runs):
        raise InputError("A subset holds frames whose truth is known, and these scores have none. Leave out --subset.")
    if all(reasons):
        names = ", ".join(subsets[0].names)
        raise InputError(f"These scores have no subset {wanted}, because {reasons[0]}. Choose from: {names}.")
    if wanted == BOTH_NONEMPTY and not SIGNALS[signal].needs_referee:
        raise InputError(f"The subset {wanted} depends on a referee, and {signal} has none. Choose another.")
    return wanted
