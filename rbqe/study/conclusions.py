"""One run with its statistics, under the reader's choices. Every table, figure and sentence starts from it."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations, product

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.study.comparisons import paired_tests
from rbqe.study.evidence import too_few
from rbqe.study.metrics import RunMetrics
from rbqe.study.provenance import Provenance, model_label
from rbqe.study.runs import NO_REFEREE, Run, Score
from rbqe.study.samples import Sample
from rbqe.study.subsets import ALL, BENCHMARK, FINDINGS, PRIMARY_NONEMPTY, SUBSETS, Subsets

FREE_BASELINES = ("soft_dice_confidence", "confidence")
"""The baselines that cost nothing, and that a referee has to beat."""


class LeftOutError(Exception):
    """A part of the study cannot be made from these scores. The message is the reason, as a clause."""


@dataclass(frozen=True)
class Choices:
    thresholds: tuple[float, ...]
    threshold: float
    """The main one."""
    signal: str
    subset: str | None = None
    """None stands for the default: our headline subset, with the paper's beside it."""
    dataset: str | None = None
    class_name: str | None = None
    """A class of a label map. It is None for plain masks, and for each frame's worst class."""
    other_signals: tuple[str, ...] = ()
    """Those that were named after the first."""

    @property
    def named(self) -> tuple[str, ...]:
        return self.signal, *self.other_signals


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyConclusions(Choices):
    metrics: RunMetrics
    """Those of the run on the chosen data set and class."""
    provenance: Provenance
    descriptions: dict[str, Row]
    """The category and the weights of each referee, and under `NO_REFEREE` of the primary."""
    _tables: dict[str, list[Row]] = field(default_factory=dict, init=False)

    @cached_property
    def run(self) -> Run:
        return self.metrics.run

    @property
    def subsets(self) -> Subsets:
        return self.metrics.subsets

    @cached_property
    def has_truth(self) -> bool:
        return bool(self.run.judged.any())

    @cached_property
    def headline_subset(self) -> str:
        return self.subset if self.subset and not self.subsets.why_absent(self.subset) else self.subsets.names[0]

    @cached_property
    def subset_names(self) -> list[str]:
        return [name for name in SUBSETS if name in self.subsets.names or name == self.headline_subset]

    @property
    def paper_subset(self) -> str:
        return BENCHMARK if BENCHMARK in self.subsets.names else ALL

    @cached_property
    def shown_subsets(self) -> list[str]:
        """The chosen subset. By default it is our headline, and those of the paper that hold other images."""
        shown = [self.headline_subset]
        if not self.subset and self.headline_subset == FINDINGS:
            shown.append(PRIMARY_NONEMPTY)
        if not self.subset and not self.never_empty:
            shown.append(self.paper_subset)
        return list(dict.fromkeys(shown))

    @property
    def never_empty(self) -> bool:
        empty = self.run.primary_empty
        return empty is not None and self.has_truth and not empty[self.run.judged].any()

    @cached_property
    def stratum(self) -> str:
        return self.subsets.fair_stratum

    @cached_property
    def main_scores(self) -> list[Score]:
        """The chosen signal: one score for each referee, or a single one if the signal needs no referee."""
        return [score for score in self.run.scores if score.signal == self.signal]

    @cached_property
    def referee_scores(self) -> list[Score]:
        """Each referee's chosen signal. Where a baseline was chosen, it is the referees' first signal."""
        scores = [score for score in self.run.scores if score.referee]
        signal = self.signal if SIGNALS[self.signal].needs_referee or not scores else scores[0].signal
        return [score for score in scores if score.signal == signal]

    @cached_property
    def rivals(self) -> list[Score]:
        """The baselines that the referees are tested against: those that were named, and the free ones."""
        scores = (Score(NO_REFEREE, name) for name in dict.fromkeys([*self.named, *FREE_BASELINES]))
        return [score for score in scores if score in self.run.scores]

    @property
    def contenders(self) -> list[Score]:
        return [*self.referee_scores, *self.rivals]

    @cached_property
    def candidates(self) -> list[Row]:
        """The chosen signal's rows, but for the panel and the coupled referees."""
        return self.select(
            [score for score in self.main_scores if score.referee in (*self.run.independent, NO_REFEREE)]
        )

    @cached_property
    def ranked(self) -> list[Row]:
        """The candidates that have enough failures and successes, best first."""
        return best_first(row for row in self.candidates if not too_few(row)) if self.has_truth else []

    @cached_property
    def lead(self) -> Score:
        """The score that a figure about one referee shows: the best, or the first where none can be ranked."""
        if self.ranked:
            return Score.of(self.ranked[0])
        if not self.main_scores:
            raise LeftOutError("no frame has a value of this signal")
        return self.main_scores[0]

    def sample(self, score: Score, subset: str | None = None) -> Sample | None:
        """The images behind a row of `select`. A baseline has none on a subset that depends on the referee."""
        chosen = self.subsets.images(subset or self.headline_subset, score, self.stratum)
        return None if chosen is None else self.metrics.sample(score, chosen)

    def select(
        self,
        scores: Collection[Score],
        subsets: Sequence[str] | None = None,
        strata: Sequence[str] | None = None,
        thresholds: Sequence[float] | None = None,
    ) -> list[Row]:
        """Rows of the metrics: by default of the headline subset, the fair stratum and the main threshold."""
        self.require_truth()
        subsets = [self.headline_subset] if subsets is None else subsets
        strata = [self.stratum] if strata is None else strata
        headline = self.signal, self.threshold
        return self.labelled(self.metrics.rows(scores, subsets, strata, thresholds or [self.threshold], headline))

    def all_metrics(self) -> list[Row]:
        return self.labelled(self.metrics.all_rows(self.subset_names, self.thresholds, (self.signal, self.threshold)))

    def comparisons(self, subsets: Sequence[str], thresholds: Sequence[float]) -> list[Row]:
        """Test every two uncoupled contenders. Of too many referees, test only the pairs that hold the best."""
        referees = [score for score in self.referee_scores if not self.run.referees[score.referee].coupled]
        referees.sort(key=lambda score: score.referee != self.subsets.benchmark_referee)
        named = [pair for pair in combinations(self.rivals, 2) if pair[0].signal in self.named]
        pairs = [*combinations(referees, 2), *product(referees, self.rivals), *named]
        if not (self.run.all_referees and self.main_scores):
            return self.labelled(paired_tests(self.metrics, pairs, subsets, thresholds))
        pairs, contenders = [pair for pair in pairs if self.lead in pair], self.run.all_referees + len(self.rivals)
        return self.labelled(paired_tests(self.metrics, pairs, subsets, thresholds, picked_from=contenders))

    def table(self, build: "Table") -> list[Row]:
        """The labelled rows of a table, built once."""
        if build.__name__ not in self._tables:
            self._tables[build.__name__] = self.labelled(build(self))
        return self._tables[build.__name__]

    def require_truth(self) -> None:
        if not self.has_truth:
            raise LeftOutError("every frame's truth is empty" if self.run.truth_empty.any() else "there is no truth")

    def labelled(self, rows: Iterable[Row]) -> list[Row]:
        """Add what must travel with any figure: whose it is, the weights behind it, and whether the data is real."""
        rows, described = list(rows), self.descriptions
        if not rows or "synthetic" in rows[0]:
            return rows
        whose = self.run.key | ({} if self.dataset is None else {"dataset": self.dataset})
        key = {column: value for column, value in whose.items() if column not in rows[0]}
        synthetic = {"synthetic": self.provenance.synthetic}

        def weights(row: Row) -> Row:
            if "first" in row:
                return {f"{side}_stand_in": described[row[side]]["stand_in"] for side in ("first", "second")}
            return described.get(row["referee"], {}) if "referee" in row else {}

        return [{**key, **row, **weights(row), **synthetic} for row in rows]

    def label(self, referee: str = NO_REFEREE) -> str:
        """A referee's name as it is shown, or without one the primary's."""
        described = self.descriptions[referee]
        return model_label(referee or self.run.primary or "primary", described["category"], described["stand_in"])

    def score_label(self, score: Score) -> str:
        return self.label(score.referee) if score.referee else SIGNALS[score.signal].title

    def worded(self, text: str) -> str:
        """Our own text, with "volume" for "frame" in a study of volumes. Names must be filled in afterwards."""
        return _about_volumes(text) if self.provenance.volumes else text


Table = Callable[[StudyConclusions], list[Row]]
"""The function that builds a table of one run."""


def some(rows: list[Row], otherwise: str) -> list[Row]:
    """Return `rows`, or if there are none leave the part out for the reason `otherwise`."""
    if not rows:
        raise LeftOutError(otherwise)
    return rows


def best_first(rows: Iterable[Row]) -> list[Row]:
    """By their AUC. Rows that have none come last."""
    return sorted(rows, key=lambda row: -row["roc_auc"] if row["roc_auc"] >= 0 else 1)


@cache
def _about_volumes(text: str) -> str:
    text = re.sub("videos? or (a )?", "", text)
    return re.sub(r"(?<![{\w])[Ff]rame(?=s?\b)", lambda word: "volume" if word[0].islower() else "Volume", text)
