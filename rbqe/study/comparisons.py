"""`comparisons.csv`: paired DeLong tests, each on the images that both scores cover."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import comb, nan

from rbqe.scores.rows import Row
from rbqe.stats.delong import delong_test, holm
from rbqe.stats.ranking import Codes
from rbqe.stats.roc import Roc
from rbqe.study.evidence import too_few_groups, too_few_images
from rbqe.study.metrics import RunMetrics
from rbqe.study.runs import Score

COMPARISONS_COLUMNS = (
    *("primary", "seed", "first", "second", "first_signal", "second_signal", "subset", "threshold", "n"),
    *("auc_difference", "p_delong", "p_clustered", "p_holm", "holm_of", "first_auc", "second_auc", "failures", "note"),
)
_BLANK_ROW = dict.fromkeys(COMPARISONS_COLUMNS, nan)


def paired_tests(
    metrics: RunMetrics,
    pairs: Sequence[tuple[Score, Score]],
    subsets: Sequence[str],
    thresholds: Sequence[float],
    picked_from: int = 0,
) -> list[Row]:
    """Test each pair of scores. The tests of one subset and threshold are a family for Holm's correction.

    Where the pairs were picked from so many scores after a look at their AUCs, each p-value is multiplied by the
    number of possible pairs instead. This is Bonferroni's correction, and Holm's over all pairs is never larger.
    """
    rows = []
    for subset in subsets if metrics.run.judged.any() else ():
        tests = [test for pair in pairs for test in _tests(metrics, subset, thresholds, *pair)]
        for threshold in sorted(thresholds):
            rows += _corrected([test for test in tests if test["threshold"] == threshold], comb(picked_from, 2))
    return rows


def _tests(metrics: RunMetrics, subset: str, thresholds: Sequence[float], first: Score, second: Score) -> Iterator[Row]:
    chosen, others = metrics.subsets.images(subset, first), metrics.subsets.images(subset, second)
    if chosen is None:
        return
    chosen &= metrics.run.has(second) if others is None else others
    one, other = metrics.sample(first, chosen), metrics.sample(second, chosen)
    names: Row = metrics.run.key | {"first": first.referee, "second": second.referee}
    names |= {"first_signal": first.signal, "second_signal": second.signal, "subset": subset, "n": len(one.dice)}
    for threshold in thresholds:
        compute = partial(_test, one.roc(threshold), other.roc(threshold), one.groups)
        test = metrics.statistics.row((one.content, other.content, one.roc(threshold).failures), compute)
        yield names | {"threshold": threshold} | test


def _test(first: Roc, second: Roc, groups: Codes | None) -> Row:
    row: Row = {"first_auc": first.auc, "second_auc": second.auc, "auc_difference": first.auc - second.auc}
    note = too_few_images(first.failures, first.successes)
    if not note:
        row["p_delong"] = delong_test(first, second)
        note = too_few_groups(first.failed, groups)
    if not note:
        row["p_clustered"] = delong_test(first, second, groups)
    return row | {"failures": first.failures, "note": note or ""}


def _corrected(family: list[Row], possible_pairs: int) -> list[Row]:
    """Correct the clustered p-values. Only a family that has none falls back on the image-level ones."""
    column = "p_clustered" if any("p_clustered" in test for test in family) else "p_delong"
    p_values = [test.get(column, nan) for test in family]
    adjusted = [min(p_value * possible_pairs, 1.0) for p_value in p_values] if possible_pairs else holm(p_values)
    return [
        _BLANK_ROW | test | {"p_holm": p_value, "holm_of": column if column in test else ""}
        for test, p_value in zip(family, adjusted, strict=True)
    ]
