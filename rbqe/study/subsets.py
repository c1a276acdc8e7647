"""Which images a statistic is about: a subset by emptiness, within a stratum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbqe.stats.ranking import Flags
from rbqe.study.runs import NO_REFEREE, Run, Score

ALL, SHARED, DISTINCT = "all", "shared", "distinct"
BENCHMARK, PRIMARY_NONEMPTY, BOTH_NONEMPTY = "benchmark", "primary_nonempty", "both_nonempty"
SUBSETS = (PRIMARY_NONEMPTY, ALL, BENCHMARK, BOTH_NONEMPTY)
BENCHMARK_REFEREE = "segformer"
SIZES = {"small": (0.0, 0.02), "medium": (0.02, 0.10), "large": (0.10, np.inf)}
"""Classes of `truth_area_share`, each from its first bound up to its second."""


@dataclass(frozen=True, eq=False)
class Subsets:
    run: Run
    benchmark_referee: str | None
    chosen: str | None = None

    @cached_property
    def names(self) -> list[str]:
        return [name for name in SUBSETS if not self.why_absent(name)]

    @property
    def headline(self) -> str:
        return self.chosen if self.chosen in self.names else self.names[0]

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

    def images(self, name: str, score: Score) -> Flags | None:
        """The subset's images that have `score`. None for a baseline on a subset that depends on the referee."""
        members = self.members(name, score.referee)
        return None if members is None else members & self.run.has(score)

    def members(self, name: str, referee_name: str = NO_REFEREE) -> Flags | None:
        run = self.run
        if name == ALL or run.primary_empty is None:
            return run.judged
        if name == PRIMARY_NONEMPTY:
            return run.judged & ~run.primary_empty
        if name == BENCHMARK and run.in_benchmark is not None:
            return run.judged & (run.in_benchmark | ~run.primary_empty)
        referee = run.referees.get(str(self.benchmark_referee) if name == BENCHMARK else referee_name)
        if referee is None or referee.empty is None:
            return None
        excluded = run.primary_empty & referee.empty if name == BENCHMARK else run.primary_empty | referee.empty
        return run.judged & ~excluded


def whole_strata(run: Run) -> dict[str, Flags]:
    """`all`, and `shared` where the uncoupled referees cover different images. The last is the fair one to rank on."""
    strata: dict[str, Flags] = {ALL: np.ones(len(run.cases), dtype=bool)}
    covers = np.array([run.referees[name].covers for name in run.independent])
    if len(covers) and (covers != covers[0])[:, run.judged].any():
        strata[SHARED] = np.logical_and.reduce(covers)
    return strata


def part_strata(run: Run) -> dict[str, Flags]:
    """Each data set where there are several, each size class, and `distinct` where frames repeat."""
    strata = {}
    datasets = run.cases["dataset"]
    if len(names := datasets[run.judged].unique()) > 1:
        strata = {dataset_stratum(name): (datasets == name).to_numpy() for name in names}
    if "truth_area_share" in run.cases:
        share = run.cases["truth_area_share"].to_numpy()
        strata |= {name: (low <= share) & (share < high) for name, (low, high) in SIZES.items()}
    if (repeats := repeated_frames(run)).any():
        strata[DISTINCT] = ~repeats
    return {name: chosen for name, chosen in strata.items() if (chosen & run.judged).any()}


def dataset_stratum(name: str) -> str:
    return f"{name or 'unnamed'} (data set)" if name in ("", ALL, SHARED, DISTINCT, *SIZES) else name


def repeated_frames(run: Run) -> Flags:
    """Every judged image whose pixels an earlier one has too."""
    hashes = run.cases["image_sha256"].where(run.judged, "")
    return (hashes.duplicated() & (hashes != "")).to_numpy()
