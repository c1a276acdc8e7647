"""One run with its statistics, under the reader's choices. Every table, figure and sentence starts from it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import pandas as pd

from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.stats.ranking import Flags
from rbqe.study.comparisons import paired_tests
from rbqe.study.evidence import too_few_images
from rbqe.study.metrics import main_threshold, study_metrics
from rbqe.study.provenance import Provenance, model_label
from rbqe.study.runs import NO_REFEREE, Run, Score
from rbqe.study.subsets import ALL, BENCHMARK, Subsets, whole_strata

FREE_BASELINES = ("soft_dice_confidence", "confidence")
"""The baselines that cost nothing, and that a referee has to beat."""


class LeftOutError(Exception):
    """A part of the study cannot be made from these scores. The message is the reason, as a clause."""


@dataclass(frozen=True, eq=False)
class StudyConclusions:
    run: Run
    provenance: Provenance
    thresholds: tuple[float, ...]
    signal: str
    subset: str | None = None
    """None stands for the default: our headline subset, with the paper's beside it."""
    dataset: str | None = None
    """The data set to which `run` has been restricted, if any."""
    class_name: str | None = None
    """The class of a label map that `run` holds. It is None for plain masks, and for each frame's worst class."""

    @cached_property
    def subsets(self) -> Subsets:
        return Subsets(self.run, self.provenance.benchmark_referee, self.subset)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.labelled(study_metrics([self.subsets], self.thresholds, self.signal))

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        tests = paired_tests(self.subsets, self._pairs(), self.subsets.names, self.thresholds, self.possible_pairs)
        return self.labelled(tests)

    @property
    def threshold(self) -> float:
        return main_threshold(self.thresholds)

    @property
    def paper_subset(self) -> str:
        return BENCHMARK if BENCHMARK in self.subsets.names else ALL

    @property
    def shown_subsets(self) -> list[str]:
        """The chosen subset. By default it is our headline and, where that holds other images, the paper's too."""
        beside = [] if self.subset or self.never_empty else [self.paper_subset]
        return list(dict.fromkeys([self.subsets.headline, *beside]))

    @property
    def never_empty(self) -> bool:
        empty = self.run.primary_empty
        return empty is not None and bool(self.run.judged.any()) and not empty[self.run.judged].any()

    @cached_property
    def stratum(self) -> str:
        return list(whole_strata(self.run))[-1]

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
        """The baselines that the referees are tested against: the chosen signal if it is one, and the free ones."""
        scores = (Score(NO_REFEREE, name) for name in dict.fromkeys([self.signal, *FREE_BASELINES]))
        return [score for score in scores if score in self.run.scores]

    @property
    def contenders(self) -> list[Score]:
        return [*self.referee_scores, *self.rivals]

    @property
    def possible_pairs(self) -> int:
        """Where there are too many referees to test every pair, how many pairs there are. Otherwise it is 0."""
        count = self.run.all_referees + len(self.rivals)
        return count * (count - 1) // 2 if self.run.all_referees else 0

    @cached_property
    def descriptions(self) -> dict[str, Row]:
        return {name: self.provenance.describe(self.run, name) for name in (*self.run.referees, NO_REFEREE)}

    @cached_property
    def ranked(self) -> list[Row]:
        """The chosen signal's rows that have enough failures, best first. The panel and coupled referees are out."""
        if not self.run.judged.any():
            return []
        rows = self.select(signal=self.signal, referee=[*self.run.independent, NO_REFEREE]).dropna(subset="roc_auc")
        records = rows.sort_values("roc_auc", ascending=False, kind="stable").to_dict("records")
        return [row for row in records if not too_few_images(row["failures"], row["n"] - row["failures"])]

    @property
    def lead(self) -> Score:
        """The score that a figure about one referee shows: the best, or the first where none can be ranked."""
        if self.ranked:
            return Score(self.ranked[0]["referee"], self.signal)
        if not self.main_scores:
            raise LeftOutError("no frame has a value of this signal")
        return self.main_scores[0]

    def images(self, score: Score, subset: str | None = None) -> Flags | None:
        """The images behind a row of `select`. A baseline has none on a subset that depends on the referee."""
        chosen = self.subsets.images(subset or self.subsets.headline, score)
        return None if chosen is None else chosen & whole_strata(self.run)[self.stratum]

    def select(self, **wanted: object) -> pd.DataFrame:
        """Rows of the metrics: by default of the headline subset, the fair stratum and the main threshold."""
        self.require_truth()
        wanted = {"subset": self.subsets.headline, "stratum": self.stratum, "threshold": self.threshold} | wanted
        rows = self.metrics
        for column, value in wanted.items():
            rows = rows[rows[column].isin(value if isinstance(value, list | tuple) else [value])]
        return rows

    def of_scores(self, scores: list[Score], **wanted: object) -> pd.DataFrame:
        rows = self.select(**wanted)
        return rows.loc[[score in scores for score in zip(rows["referee"], rows["signal"], strict=True)]]

    def require_truth(self) -> None:
        if not self.run.judged.any():
            raise LeftOutError("every frame's truth is empty" if self.run.truth_empty.any() else "there is no truth")

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add what must travel with any figure: whose it is, the weights behind it, and whether the data is real."""
        described = self.descriptions
        whose = self.run.key | ({} if self.dataset is None else {"dataset": self.dataset})
        key = {column: value for column, value in whose.items() if column not in rows}
        labels: dict[str, list[object]] = {}
        if "referee" in rows:
            labels = {fact: [described[name][fact] for name in rows["referee"]] for fact in described[NO_REFEREE]}
        for side in ("first", "second") if "first" in rows else ():
            labels[f"{side}_stand_in"] = [described[name]["stand_in"] for name in rows[side]]
        labelled = rows.assign(**key, **labels, synthetic=self.provenance.synthetic)
        return labelled[[*key, *(column for column in labelled if column not in key)]]

    def label(self, referee: str = NO_REFEREE) -> str:
        """A referee's name as it is shown, or without one the primary's."""
        described = self.descriptions[referee]
        return model_label(referee or self.run.primary or "primary", described["category"], described["stand_in"])

    def score_label(self, score: Score) -> str:
        return self.label(score.referee) if score.referee else SIGNALS[score.signal].title

    def worded(self, text: str) -> str:
        """Our own text, with "volume" for "frame" in a study of volumes. Names must be filled in afterwards."""
        if not self.provenance.volumes:
            return text
        text = re.sub("videos? or (a )?", "", text)
        return re.sub(r"(?<![{\w])[Ff]rame(?=s?\b)", lambda word: "volume" if word[0].islower() else "Volume", text)

    def _pairs(self) -> list[tuple[Score, Score]]:
        referees = [score for score in self.referee_scores if not self.run.referees[score.referee].coupled]
        referees.sort(key=lambda score: score.referee != self.subsets.benchmark_referee)
        own = [score for score in self.main_scores if not score.referee]
        pairs = [*combinations(referees, 2), *product(referees, self.rivals), *product(own, self.rivals[1:])]
        return [pair for pair in pairs if self.lead in pair] if self.possible_pairs and self.main_scores else pairs
