"""`comparisons.csv`: paired DeLong tests, each on the images that both scores cover."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rbqe.scores.rows import Row
from rbqe.stats.delong import delong_test, holm
from rbqe.stats.ranking import Codes, Ranking
from rbqe.stats.roc import Roc
from rbqe.study.evidence import too_few_groups, too_few_images
from rbqe.study.runs import Score
from rbqe.study.subsets import Subsets

COMPARISONS_COLUMNS = (
    *("primary", "seed", "first", "second", "first_signal", "second_signal", "subset", "threshold", "n"),
    *("auc_difference", "p_delong", "p_clustered", "p_holm", "holm_of", "first_auc", "second_auc", "failures", "note"),
)


def paired_tests(
    subsets: Subsets,
    pairs: Sequence[tuple[Score, Score]],
    subset_names: Sequence[str],
    thresholds: Sequence[float],
    possible_pairs: int = 0,
) -> pd.DataFrame:
    """Test each pair of scores. The tests of one subset and threshold are a family for Holm's correction.

    Where the pairs were picked from `possible_pairs` after a look at their AUCs, each p-value is multiplied by that
    number instead. This is Bonferroni's correction, which is never smaller than Holm's over all of them would be.
    """
    rows = []
    for subset in subset_names if subsets.run.judged.any() else ():
        tests = [test for pair in pairs for test in _tests(subsets, subset, thresholds, *pair)]
        for threshold in sorted(thresholds):
            rows += _corrected([test for test in tests if test["threshold"] == threshold], possible_pairs)
    return pd.DataFrame(rows, columns=COMPARISONS_COLUMNS)


def _tests(subsets: Subsets, subset: str, thresholds: Sequence[float], first: Score, second: Score) -> Iterator[Row]:
    run = subsets.run
    chosen, others = subsets.images(subset, first), subsets.images(subset, second)
    if chosen is None:
        return
    chosen &= run.has(second) if others is None else others
    dice, groups = run.true_dice[chosen], run.groups_of(chosen)
    risks = [Ranking.of(run.risk(score)[chosen]) for score in (first, second)]
    names = {"first": first.referee, "second": second.referee}
    names |= {"first_signal": first.signal, "second_signal": second.signal}
    for threshold in thresholds:
        test = _test(Roc(dice < threshold, risks[0]), Roc(dice < threshold, risks[1]), groups)
        yield run.key | names | {"subset": subset, "threshold": threshold, "n": len(dice)} | test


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
    p_values = [test.get(column, float("nan")) for test in family]
    adjusted = [min(p_value * possible_pairs, 1.0) for p_value in p_values] if possible_pairs else holm(p_values)
    return [
        test | {"p_holm": p_value, "holm_of": column if column in test else ""}
        for test, p_value in zip(family, adjusted, strict=True)
    ]
