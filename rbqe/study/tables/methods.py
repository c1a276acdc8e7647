"""The benchmark's tables: each method of finding failures on each data set, and every two methods tested."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from rbqe.core.words import listed
from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS
from rbqe.signals.ensemble import ENSEMBLE_DICE
from rbqe.signals.learned import UNFAMILIARITY
from rbqe.signals.soft import CONSENSUS
from rbqe.study.comparisons import paired_tests
from rbqe.study.conclusions import FREE_BASELINES, StudyConclusions, some
from rbqe.study.evidence import too_few
from rbqe.study.provenance import SAME_ARCHITECTURE
from rbqe.study.runs import Score
from rbqe.study.subsets import ALL, BOTH_NONEMPTY, FINDINGS
from rbqe.study.tables.across_runs import mean_and_deviation
from rbqe.study.tables.costs import cost_of

MOST_TESTED = 24
_IN_THE_FIELD = {"learned_dice": "Quality regressor", UNFAMILIARITY: "Mahalanobis distance"}
_OF_A_REFEREE = (DEFAULT_SIGNAL, CONSENSUS, *_IN_THE_FIELD)
_OF_THE_PRIMARY = (
    *(*FREE_BASELINES, "mean_entropy", "mc_dropout_pairwise_dice", "mc_dropout_entropy"),
    *("tta_pairwise_dice", "tta_mean_entropy"),
)


def methods(conclusions: Sequence[StudyConclusions]) -> list[Row]:
    """A row for each primary, method and data set, over the seeds. The method with the best AUC comes first."""
    by_primary: dict[str, dict[Score, list[StudyConclusions]]] = {}
    for each in (each for each in conclusions if each.has_truth):
        for score in _methods_of(each):
            by_primary.setdefault(each.run.primary, {}).setdefault(score, []).append(each)
    rows = []
    for by_method in by_primary.values():
        lines = sorted((list(_over_seeds(*method)) for method in by_method.items()), key=_worse)
        rows += [row for line in lines for row in line]
        if len({line[-1]["n"] for line in lines}) > 1:
            for line in lines:
                for row in line:
                    row["covered"] = line[-1]["n"]
    return rows


def method_tests(conclusions: StudyConclusions) -> list[Row]:
    """Of too many methods, only the chosen signals and the best others are tested."""
    conclusions.require_truth()
    subset, threshold, referees = conclusions.headline_subset, conclusions.threshold, conclusions.run.referees
    aucs = {
        score: np.nan_to_num(conclusions.metrics.areas(score, subset, ALL, threshold)["roc_auc"])
        for score in _methods_of(conclusions)
        if not (score.referee and referees[score.referee].coupled)
    }
    tested = sorted(aucs, key=lambda score: (score.signal not in conclusions.named, -aucs[score]))[:MOST_TESTED]
    pairs = list(combinations(sorted(tested, key=lambda score: -aucs[score]), 2))
    picked_from = len(aucs) if len(aucs) > len(tested) else 0
    rows = paired_tests(conclusions.metrics, pairs, [subset], [threshold], picked_from)
    for row in rows:
        for side in ("first", "second"):
            method, second_model = _names(conclusions, Score(row[side], row[f"{side}_signal"]))
            row[f"{side}_method"] = f"{method} with {second_model}" if second_model else method
    return some(rows, "there are no two methods to compare")


def _methods_of(conclusions: StudyConclusions) -> list[Score]:
    """The field's baselines, the two agreements that rbqe leads with, the user's own signals, and any that is named."""
    run, described = conclusions.run, conclusions.descriptions
    ensembles = [members for members in run.ensembles if len(members) > 1]
    # Seeds or folds of the primary's own model are alike as referees, so the first stands for all.
    alike = {name for members in ensembles for name in members[1:] if described[name]["category"] == SAME_ARCHITECTURE}

    def counts(score: Score) -> bool:
        referee, signal = score
        is_wanted = signal in conclusions.named or not SIGNALS[signal].built_in
        if not referee:
            return (is_wanted or signal in _OF_THE_PRIMARY) and conclusions.headline_subset != BOTH_NONEMPTY
        if signal == ENSEMBLE_DICE and run.ensembles:
            return any(referee == members[0] for members in (run.ensembles if is_wanted else ensembles))
        return referee not in alike and (is_wanted or signal in _OF_A_REFEREE)

    return list(filter(counts, run.scores))


def _names(conclusions: StudyConclusions, score: Score) -> tuple[str, str]:
    """Those of the method, and of the models that it needs beside the primary."""
    method = _IN_THE_FIELD.get(score.signal, SIGNALS[score.signal].title)
    return method, listed(map(conclusions.label, conclusions.run.referees_behind(score)), most=1)


def _over_seeds(score: Score, seeds: Sequence[StudyConclusions]) -> Iterator[Row]:
    """One method's rows. The last is for all data sets together."""
    first, (method, second_model) = seeds[0], _names(seeds[0], score)
    # A seed without a false alarm has the same frames under another name.
    subset = FINDINGS if any(each.headline_subset == FINDINGS for each in seeds) else first.headline_subset
    shared = {"primary": first.run.primary, "method": method, "second_model": second_model} | score._asdict()
    shared |= {"subset": subset, "threshold": first.threshold, "seeds": len(seeds)}
    shared |= {} if first.dataset is None else {"dataset": first.dataset}
    cost = fmean(cost_of(each, score).milliseconds for each in seeds)
    stand_in = any(first.descriptions[name]["stand_in"] for name in ("", *first.run.referees_behind(score)))
    for stratum in (*dict.fromkeys(name for each in seeds for name in each.subsets.dataset_strata), ALL):
        having = (each for each in seeds if stratum in each.subsets.strata)
        cells = [each.metrics.areas(score, subset, stratum, each.threshold) for each in having]
        enough = [cell for cell in cells if not too_few(cell)]
        yield (
            shared
            | {"stratum": stratum, "roc_auc_seeds": len(enough)}
            | {count: fmean(cell[count] for cell in cells) for count in ("n", "failures")}
            | mean_and_deviation(enough, "roc_auc")
            | mean_and_deviation(cells, "aurc")
            | mean_and_deviation(cells, "augrc")
            | {"extra_ms": cost, "stand_in": stand_in, "synthetic": first.provenance.synthetic}
        )


def _worse(line: Sequence[Row]) -> tuple[float, float]:
    return -np.nan_to_num(line[-1]["roc_auc_mean"], nan=-1), np.nan_to_num(line[-1]["aurc_mean"], nan=2)
