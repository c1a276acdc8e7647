"""A scores table as runs: for each primary and seed, one row for each image and one array for each score."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbqe.scores.checks import CASE, SOURCE
from rbqe.scores.columns import NO_REFEREE, PANEL, TRUTH
from rbqe.scores.panel import panel_rows
from rbqe.scores.rows import Row
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.ensemble import ENSEMBLE_DICE
from rbqe.stats.ranking import Codes, Flags, Floats


class Score(NamedTuple):
    """A signal of one referee, or a baseline, which has `NO_REFEREE`."""

    referee: str
    signal: str

    @classmethod
    def of(cls, row: Row) -> "Score":
        return cls(row["referee"], row["signal"])


@dataclass(frozen=True, eq=False)
class Referee:
    """Arrays with a place for each of the run's images."""

    coupled: bool
    covers: Flags
    empty: Flags | None
    dice: Floats


@dataclass(frozen=True, eq=False)
class Run:
    """One primary at one seed. Its images are sorted, so that nothing depends on the order of the rows."""

    primary: str
    seed: str
    cases: pd.DataFrame
    referees: dict[str, Referee]
    scores: dict[Score, Floats]
    """Raw values, NaN where an image has none."""
    panel: tuple[str, ...]
    all_referees: int = 0
    """How many referees there were, the panel included, before `with_referees` kept only the best. Otherwise 0."""

    @property
    def key(self) -> dict[str, str]:
        return {"primary": self.primary, "seed": self.seed}

    @cached_property
    def independent(self) -> list[str]:
        """The real referees that are not coupled to the primary."""
        return [name for name, referee in self.referees.items() if name != PANEL and not referee.coupled]

    @cached_property
    def ensembles(self) -> list[tuple[str, ...]]:
        """The referees that were scored together. They are known by the pairwise Dice that they share."""
        together: dict[bytes, list[str]] = {}
        for (referee, signal), values in self.scores.items():
            if signal == ENSEMBLE_DICE and referee not in (NO_REFEREE, PANEL):
                together.setdefault(values.tobytes(), []).append(referee)
        return list(map(tuple, together.values()))

    def referees_behind(self, score: Score) -> tuple[str, ...]:
        if score.signal == ENSEMBLE_DICE:
            return next((members for members in self.ensembles if score.referee in members), ())
        return (score.referee,) if score.referee else ()

    @property
    def baselines(self) -> list[Score]:
        return [score for score in self.scores if not score.referee]

    @cached_property
    def dataset_names(self) -> np.ndarray:
        return self.cases["dataset"].to_numpy()

    @cached_property
    def image_names(self) -> np.ndarray:
        return self.cases["image"].to_numpy()

    @cached_property
    def datasets(self) -> dict[str, Flags]:
        """The images of each data set."""
        codes, names = pd.factorize(self.dataset_names)
        return {name: codes == code for code, name in enumerate(names)}

    @cached_property
    def true_dice(self) -> Floats:
        return self.cases["true_dice"].to_numpy()

    @cached_property
    def primary_empty(self) -> Flags | None:
        return self.cases["primary_empty"].to_numpy() if "primary_empty" in self.cases else None

    @cached_property
    def truth_empty(self) -> Flags:
        if "truth_empty" in self.cases:
            return self.cases["truth_empty"].to_numpy()
        # An empty mask is perfect only on a frame with nothing in it.
        return (self.true_dice == 1) & (False if self.primary_empty is None else self.primary_empty)

    @cached_property
    def in_benchmark(self) -> Flags | None:
        """As the table records it, which it may do without any row of the benchmark referee."""
        recorded = self.cases.get("in_benchmark")
        return recorded.to_numpy() if recorded is not None and recorded.any() else None

    @cached_property
    def judged(self) -> Flags:
        """The images that the paper's statistics are about: they have a truth, and it is not empty."""
        return ~np.isnan(self.true_dice) & ~self.truth_empty

    @cached_property
    def false_alarms(self) -> Flags:
        """The images with nothing to find on which the primary found something."""
        found = False if self.primary_empty is None else ~self.primary_empty
        return ~np.isnan(self.true_dice) & self.truth_empty & found

    @cached_property
    def repeats(self) -> Flags:
        """Each judged image or false alarm whose pixels an earlier one has too."""
        hashes = self.cases["image_sha256"].where(self.judged | self.false_alarms, "")
        return (hashes.duplicated() & (hashes != "")).to_numpy()

    @cached_property
    def ungrouped(self) -> Flags:
        return (self.cases["group"] == "").to_numpy()

    @cached_property
    def groups(self) -> Codes | None:
        return group_codes(self.cases["group"])

    def groups_of(self, chosen: Flags) -> Codes | None:
        return None if self.groups is None else np.unique(self.groups[chosen], return_inverse=True)[1]

    def has(self, score: Score) -> Flags:
        return ~np.isnan(self.scores[score])

    def risk(self, score: Score) -> Floats:
        """The score, turned so that higher predicts failure."""
        return -SIGNALS[score.signal].gate_score(self.scores[score])

    def nothing_found(self, score: Score) -> Flags:
        """The images on which every model behind a score is empty. The score says nothing there."""
        referee_empty = self.referees[score.referee].empty if score.referee else True
        if self.primary_empty is None or referee_empty is None:
            return np.zeros(len(self.cases), dtype=bool)
        return self.primary_empty & referee_empty

    def within(self, dataset: str | None) -> "Run":
        """The run on one data set, or with None the whole of it."""
        if dataset is None:
            return self
        chosen = (self.cases["dataset"] == dataset).to_numpy()
        referees = {
            name: Referee(
                own.coupled, own.covers[chosen], None if own.empty is None else own.empty[chosen], own.dice[chosen]
            )
            for name, own in self.referees.items()
            if own.covers[chosen].any()
        }
        scores = {score: values[chosen] for score, values in self.scores.items() if self.has(score)[chosen].any()}
        return replace(self, cases=self.cases[chosen].reset_index(drop=True), referees=referees, scores=scores)

    def with_referees(self, names: Collection[str]) -> "Run":
        referees = {name: referee for name, referee in self.referees.items() if name in names}
        scores = {score: values for score, values in self.scores.items() if score.referee in (*referees, NO_REFEREE)}
        return replace(self, referees=referees, scores=scores, all_referees=len(self.referees))


def group_codes(names: pd.Series) -> Codes | None:
    """Number the groups from 0. An image without a group, among others that have one, is a group by itself."""
    alone = (names == "").to_numpy()
    codes = pd.factorize(names.mask(alone), sort=True)[0]
    return None if alone.all() else np.where(alone, codes.max() + np.cumsum(alone), codes)


def is_scored(table: pd.DataFrame) -> pd.Series:
    """False for a row without any signal, as where a frame or a model failed."""
    return table[[name for name in table if name in SIGNALS]].notna().any(axis=1)


def runs_of(table: pd.DataFrame) -> Iterator[Run]:
    scored = table.loc[is_scored(table), [column for column in table if ":" not in column]]
    parts = scored.groupby(["primary", "seed"])
    place = {primary: index for index, primary in enumerate(scored["primary"].unique())}
    for primary, seed in sorted(parts.groups, key=lambda key: (place[key[0]], len(key[1]), key[1])):
        yield _run(primary, seed, parts.get_group((primary, seed)))


def _run(primary: str, seed: str, table: pd.DataFrame) -> Run:
    table = table.assign(case=table.groupby(CASE).ngroup())
    cases = _cases(table)
    rows = {name: own for name, own in table.groupby("referee") if name != NO_REFEREE}
    members = tuple(name for name, own in rows.items() if not own["coupled"].any())
    if len(members) > 1:
        rows[PANEL] = panel_rows(table, members)
    referees = {}
    scores: dict[Score, Floats] = {}
    for name, own in sorted(rows.items(), key=lambda named: named[1]["coupled"].any()):
        aligned = own.set_index("case").reindex(cases.index)
        referees[name] = Referee(
            coupled=bool(own["coupled"].any()),
            covers=aligned["referee"].notna().to_numpy(),
            empty=aligned["referee_empty"].eq(True).to_numpy() if "referee_empty" in own else None,
            dice=aligned["referee_dice"].to_numpy() if "referee_dice" in own else np.full(len(cases), np.nan),
        )
        scores |= _scores(name, aligned)
    # A mean over ensembles is the pairwise Dice of none.
    scores.pop(Score(PANEL, ENSEMBLE_DICE), None)
    return Run(primary, seed, cases, referees, scores | _scores(NO_REFEREE, cases), members if PANEL in rows else ())


def _cases(table: pd.DataFrame) -> pd.DataFrame:
    baselines = [name for name, signal in SIGNALS.items() if not signal.needs_referee]
    wanted = [*CASE, "group", "image_sha256", SOURCE, "primary_empty", "in_benchmark", *TRUTH, *baselines]
    own = table[[column for column in wanted if column in table and column != "referee_dice"]]
    named = own.assign(group=own["group"].mask(own["group"] == ""))
    cases = named.groupby(table["case"]).first().fillna({"group": ""})
    if "in_benchmark" in cases:
        cases["in_benchmark"] = own["in_benchmark"].groupby(table["case"]).any()
    return cases if "true_dice" in cases else cases.assign(true_dice=np.nan)


def _scores(referee: str, rows: pd.DataFrame) -> dict[Score, Floats]:
    return {
        Score(referee, name): rows[name].to_numpy(dtype=np.float64)
        for name, signal in SIGNALS.items()
        if signal.judges_masks and signal.needs_referee == bool(referee) and name in rows and rows[name].notna().any()
    }
