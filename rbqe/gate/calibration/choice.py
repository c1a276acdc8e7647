"""Choosing among signals on the very frames that then calibrate the gate.

Each candidate is calibrated with its own share of the chance that the promise breaks. By the union bound all of their
promises then hold together, so the choice among them may look at anything.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rbqe.gate.calibration.cutoff import TargetError, choose_cutoff
from rbqe.gate.calibration.misses import absence_limit, review_order
from rbqe.gate.record import Failure, Promise
from rbqe.stats.ranking import Ranking
from rbqe.stats.roc import Roc, roc_auc
from rbqe.stats.youden import youden

AS_GOOD = 0.01
"""A signal that needs no referee is preferred unless it is worse by more than this."""
REFEREE_WEIGHT = 4
"""A referee's signal usually wins, so it gets this many times the error share of the primary's own."""
REVIEW_SHARE_WITHOUT_EVIDENCE = 0.1


@dataclass(frozen=True, eq=False)
class Candidate:
    """One signal, with the labelled frames as a gate on it would see them."""

    name: str
    uses_referee: bool
    frames: pd.DataFrame

    @cached_property
    def auc(self) -> float:
        """On the frames where the primary found something. NaN without both failures and successes."""
        found = self._labelled[~self._labelled["primary_empty"] & self._labelled["score"].notna()]
        return roc_auc(found["failed"] == 1, -found["gate_score"])

    @property
    def overall_auc(self) -> float:
        """On all frames, so that it also counts the objects that the primary missed outright."""
        return self._roc.auc

    @property
    def beats_chance(self) -> bool:
        """Whether it tells failures from successes at all. It does not where the frames hold only one kind."""
        return self.auc > 0.5 + AS_GOOD or self.overall_auc > 0.5 + AS_GOOD

    def caught(self, review_share: float) -> float:
        """The share of all failures, missed objects included, among that share of the most suspect frames."""
        reviewed = np.cumsum(self._roc.risk.totals()[::-1]) / len(self._labelled)
        caught = np.cumsum(self._roc.failures_at[::-1]) / max(self._roc.failures, 1)
        return float(np.interp(review_share, np.append(0, reviewed), np.append(0, caught)))

    @cached_property
    def balanced_share(self) -> float:
        """The review share that best separates failures from successes (Youden's), as a whole percentage."""
        suspicion = _suspicion(self.frames)
        if self.beats_chance:
            share = float(np.mean((suspicion >= youden(self._roc)[0]) & (suspicion > -np.inf)))
        else:
            share = REVIEW_SHARE_WITHOUT_EVIDENCE
        unavoidable = np.mean(
            (suspicion == np.inf) | ((self.frames["gate_score"] == 0) & self.frames["cutoff_applies"])
        )
        return min(max(math.ceil(100 * max(share, unavoidable) - 1e-9), 1), 99) / 100

    @cached_property
    def _labelled(self) -> pd.DataFrame:
        return self.frames[self.frames["failed"].notna()]

    @cached_property
    def _roc(self) -> Roc:
        return Roc(self._labelled["failed"] == 1, Ranking.of(_suspicion(self._labelled)))


@dataclass(frozen=True)
class Comparison:
    """The best signal with a referee against the best without. Either is None where no signal of its kind exists."""

    with_referee: Candidate | None
    without_referee: Candidate | None

    @classmethod
    def of(cls, candidates: Sequence[Candidate]) -> "Comparison":
        def best(uses_referee: bool) -> Candidate | None:
            kind = [candidate for candidate in candidates if candidate.uses_referee == uses_referee]
            return max(kind, key=lambda candidate: np.nan_to_num(candidate.auc), default=None)

        return cls(best(True), best(False))

    @property
    def referee_leads(self) -> tuple[bool, bool]:
        """Whether its AUC is above that of the primary's own confidence: among the findings, and among all frames."""
        second, own = self.with_referee, self.without_referee
        if second is None or own is None:
            return own is None, own is None
        return second.auc > own.auc + AS_GOOD, second.overall_auc > own.overall_auc + AS_GOOD

    @property
    def referee_needless(self) -> bool:
        """Whether the primary's own confidence is seen to rank the failures, and as well as the referee does."""
        own = self.without_referee
        return self.with_referee is None or bool(own and own.beats_chance and not any(self.referee_leads))

    @property
    def ranked(self) -> list[Candidate]:
        """The preferred one first."""
        both = [candidate for candidate in (self.with_referee, self.without_referee) if candidate]
        return both[::-1] if self.referee_needless else both


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    promise: Promise
    gate_cutoff: float

    @property
    def accepted_share(self) -> float:
        frames = self.candidate.frames
        return float((frames["cutoff_applies"] & (frames["gate_score"] > self.gate_cutoff)).mean())


def choose_signal(candidates: Sequence[Candidate], promise: Promise) -> Choice:
    """The preferred signal that can keep the promise. If none can, the error is that of the preferred one."""
    weights = {candidate: REFEREE_WEIGHT if candidate.uses_referee else 1 for candidate in candidates}

    def calibrated(candidate: Candidate) -> Choice:
        error_share = weights[candidate] / sum(weights.values())
        return Choice(candidate, promise, choose_cutoff(candidate.frames, promise, error_share))

    preferred, *others = Comparison.of(candidates).ranked
    # A review share is no test that a weaker signal could pass on its merits.
    alternative = None
    if others and promise.bound:
        with suppress(TargetError):
            alternative = calibrated(others[0])
    try:
        choice = calibrated(preferred)
    except TargetError:
        if alternative:
            return alternative
        raise
    # Doing without the referee must not cost the reviewer more work.
    if alternative and not preferred.uses_referee and alternative.accepted_share > choice.accepted_share + AS_GOOD:
        return alternative
    return choice


def balanced_target(candidates: Sequence[Candidate], failure: Failure) -> Promise:
    """A review share for the preferred signal, for where no target was given and no risk can be certified."""
    return Promise(kind="review_share", level=Comparison.of(candidates).ranked[0].balanced_share, **failure._asdict())


def _suspicion(frames: pd.DataFrame) -> np.ndarray:
    return -review_order(frames, absence_limit(frames))
