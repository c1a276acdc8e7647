"""Which images a statistic is about: a subset by emptiness, within a stratum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbqe.stats.ranking import Flags
from rbqe.study.runs import Run, Score

ALL, SHARED, DISTINCT = "all", "shared", "distinct"
BENCHMARK, PRIMARY_NONEMPTY, BOTH_NONEMPTY = "benchmark", "primary_nonempty", "both_nonempty"
FINDINGS = "findings"
SUBSETS = {
    FINDINGS: "All findings, false alarms included",
    PRIMARY_NONEMPTY: "Findings on frames with an object",
    ALL: "All frames with an object",
    BENCHMARK: "The paper's benchmark",
    BOTH_NONEMPTY: "Both models found something",
}
"""The first is what a gate judges. The others are the paper's, and hold only frames with an object."""
BENCHMARK_REFEREE = "segformer"
SIZES = {"small": (0.0, 0.02), "medium": (0.02, 0.10), "large": (0.10, np.inf)}
"""Classes of `truth_area_share`, each from its first bound up to its second."""


@dataclass(frozen=True, eq=False)
class Subsets:
    run: Run
    benchmark_referee: str | None

    @cached_property
    def names(self) -> list[str]:
        """The first is the default. Without a false alarm, `findings` would only repeat `primary_nonempty`."""
        present = [name for name in SUBSETS if not self.why_absent(name)]
        return [name for name in present if name != FINDINGS or self.run.false_alarms.any()]

    def why_absent(self, name: str) -> str | None:
        run = self.run
        if name != ALL and run.primary_empty is None:
            return "the table has no primary_empty column"
        if name == BENCHMARK and run.in_benchmark is not None:
            return None
        if name in (BENCHMARK, BOTH_NONEMPTY) and not run.referees:
            return "the table has no referee"
        if name in (BENCHMARK, BOTH_NONEMPTY) and any(referee.empty is None for referee in run.referees.values()):
            return "the table has no referee_empty column"
        if name == BENCHMARK and self.benchmark_referee not in run.referees:
            cause = "is the primary" if self.benchmark_referee == run.primary else "is not among the referees"
            return f"its referee, {self.benchmark_referee}, {cause}" if self.benchmark_referee else "it has no referee"
        return None

    def images(self, name: str, score: Score, stratum: str = ALL) -> Flags | None:
        """The subset's images that have `score`. None for a baseline on a subset that depends on the referee."""
        members = self._members(name, score.referee)
        return None if members is None else members & self.run.has(score) & self.strata[stratum]

    @cached_property
    def strata(self) -> dict[str, Flags]:
        return self.whole_strata | self.part_strata

    @cached_property
    def whole_strata(self) -> dict[str, Flags]:
        """`all`, and `shared` where the uncoupled referees cover different images. The last is fair to rank on."""
        run = self.run
        strata: dict[str, Flags] = {ALL: np.ones(len(run.cases), dtype=bool)}
        covers = np.array([run.referees[name].covers for name in run.independent])
        if len(covers) and (covers != covers[0])[:, run.judged | run.false_alarms].any():
            strata[SHARED] = np.logical_and.reduce(covers)
        return strata

    @property
    def fair_stratum(self) -> str:
        return list(self.whole_strata)[-1]

    @cached_property
    def part_strata(self) -> dict[str, Flags]:
        """Each data set where there are several, each size class, and `distinct` where frames repeat."""
        run = self.run
        counted = run.judged | run.false_alarms
        datasets = {dataset_stratum(name): own for name, own in run.datasets.items() if (own & counted).any()}
        strata = datasets if len(datasets) > 1 else {}
        if "truth_area_share" in run.cases:
            share = run.cases["truth_area_share"].to_numpy()
            strata |= {name: run.judged & (low <= share) & (share < high) for name, (low, high) in SIZES.items()}
        if run.repeats.any():
            strata[DISTINCT] = ~run.repeats
        return {name: chosen for name, chosen in strata.items() if (chosen & counted).any()}

    @property
    def dataset_strata(self) -> list[str]:
        return [name for name in self.part_strata if name not in (DISTINCT, *SIZES)]

    def _members(self, name: str, referee_name: str) -> Flags | None:
        run = self.run
        if name == ALL or run.primary_empty is None:
            return run.judged
        if name == FINDINGS:
            return (run.judged & ~run.primary_empty) | run.false_alarms
        if name == PRIMARY_NONEMPTY:
            return run.judged & ~run.primary_empty
        if name == BENCHMARK and run.in_benchmark is not None:
            return run.judged & (run.in_benchmark | ~run.primary_empty)
        referee = run.referees.get(str(self.benchmark_referee) if name == BENCHMARK else referee_name)
        if referee is None or referee.empty is None:
            return None
        excluded = run.primary_empty & referee.empty if name == BENCHMARK else run.primary_empty | referee.empty
        return run.judged & ~excluded


def dataset_stratum(name: str) -> str:
    return f"{name or 'unnamed'} (data set)" if name in ("", ALL, SHARED, DISTINCT, *SIZES) else name
