"""Is the new model better? Each later primary is compared with the first, frame by frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL
from rbqe.stats.delong import holm
from rbqe.stats.paired import paired_difference
from rbqe.study.conclusions import LeftOutError
from rbqe.study.runs import Run, Score, group_codes

NOTABLE_CHANGE = 0.1
"""A frame got better or worse where its Dice changed by more than this."""
MEAN_DICE, FAILURE_RATE, FALSE_ALARM_RATE = "mean Dice", "failure rate", "false alarm rate"
MEAN_AGREEMENT = "mean agreement"


@dataclass(frozen=True, eq=False)
class PrimaryPair:
    """Two primaries on the frames that they share."""

    old: str
    new: str
    frames: pd.DataFrame
    """`dataset`, `image`, `group`, `truth_empty`, and the quality of each primary's mask as `old` and `new`."""
    referees: tuple[str, ...]
    """With no truth, a mask's quality is its mean Agreement Dice with these. With truth there are none."""

    @classmethod
    def of(cls, old: Run, new: Run) -> "PrimaryPair":
        frames = _shared_frames(old, new)
        if frames.empty:
            raise LeftOutError("they share no frames")
        first, second = frames.pop("old_place").to_numpy(), frames.pop("new_place").to_numpy()
        frames["truth_empty"] = old.truth_empty[first] | new.truth_empty[second]
        known = frames.assign(old=old.true_dice[first], new=new.true_dice[second]).dropna()
        if len(known):
            return cls(old.primary, new.primary, known, ())
        referees = tuple(name for name in old.independent if _can_judge(name, old) and _can_judge(name, new))
        if referees:
            known = frames.assign(old=_agreement(old, referees)[first], new=_agreement(new, referees)[second]).dropna()
        if known.empty:
            raise LeftOutError("they share neither a truth nor the agreement_dice of an uncoupled referee")
        return cls(old.primary, new.primary, known.assign(truth_empty=False), referees)

    @property
    def key(self) -> Row:
        return {"primary": self.new, "against": self.old, "estimate": bool(self.referees)}

    @cached_property
    def group_rows(self) -> list[Row]:
        frames = self.frames[(self.frames["group"] != "") & ~self.frames["truth_empty"]]
        means = frames.groupby("group").agg(n=("old", "size"), old=("old", "mean"), new=("new", "mean"))
        return _largest_loss_first(self, means.reset_index())

    def within(self, dataset: str | None) -> "PrimaryPair":
        return self if dataset is None else replace(self, frames=self.frames[self.frames["dataset"] == dataset])


def primary_pairs(runs: Sequence[Run]) -> tuple[list[PrimaryPair], list[str]]:
    """Each later primary with the first, and a notice for each that cannot be paired with it."""
    firsts: dict[str, Run] = {}
    for run in runs:
        firsts.setdefault(run.primary, run)
    (old, *later), pairs, notices = firsts.values(), [], []
    for new in later:
        try:
            pairs.append(PrimaryPair.of(old, new))
        except LeftOutError as reason:
            notices.append(f"{new.primary} is not compared with {old.primary}, because {reason}.")
    return pairs, notices


def primaries(pairs: Sequence[PrimaryPair], threshold: float) -> list[Row]:
    """The paired difference in each measure. Holm's correction is over the pairs, for each measure."""
    rows = [row for pair in pairs for row in _measures(pair, threshold)]
    for measure in {row["measure"] for row in rows}:
        family = [row for row in rows if row["measure"] == measure]
        for row, p_value in zip(family, holm([row["p_value"] for row in family]), strict=True):
            row["p_holm"] = p_value
    return rows


def primary_groups(pairs: Sequence[PrimaryPair], threshold: float) -> list[Row]:
    """Each group's mean quality under both primaries, the largest loss first. No threshold changes it."""
    return [row for pair in pairs for row in pair.group_rows]


def got_worse(pairs: Sequence[PrimaryPair], threshold: float) -> list[Row]:
    """The frames that lost more than `NOTABLE_CHANGE` or that now fail, the largest loss first."""
    rows = []
    for pair in pairs:
        old, new = pair.frames["old"].to_numpy(), pair.frames["new"].to_numpy()
        new_failure = (new < threshold) & (old >= threshold) & (not pair.referees)
        frames = pair.frames.assign(new_failure=np.nan if pair.referees else new_failure)
        rows += _largest_loss_first(pair, frames[(old - new > NOTABLE_CHANGE) | new_failure])
    return rows


def _largest_loss_first(pair: PrimaryPair, table: pd.DataFrame) -> list[Row]:
    rows = [pair.key | row | {"difference": row["new"] - row["old"]} for row in table.to_dict("records")]
    # Rounded, so that the last bit of a mean decides no order.
    return sorted(rows, key=lambda row: round(row["difference"], 12))


def _measures(pair: PrimaryPair, threshold: float) -> Iterator[Row]:
    objects, blanks = pair.frames[~pair.frames["truth_empty"]], pair.frames[pair.frames["truth_empty"]]
    measures = {MEAN_AGREEMENT if pair.referees else MEAN_DICE: (objects, objects[["old", "new"]])}
    if not pair.referees:
        measures[FAILURE_RATE] = objects, objects[["old", "new"]] < threshold
        measures[FALSE_ALARM_RATE] = blanks, blanks[["old", "new"]] < 1
    for measure, (frames, values) in measures.items():
        if frames.empty:
            continue
        old, new = values.to_numpy(dtype=np.float64).T
        gain = new - old if measure in (MEAN_DICE, MEAN_AGREEMENT) else old - new
        groups = group_codes(frames["group"])
        yield (
            pair.key
            | {"measure": measure, "threshold": threshold if measure == FAILURE_RATE else np.nan, "n": len(frames)}
            | {"groups": np.nan if groups is None else len(np.unique(groups)), "old": old.mean(), "new": new.mean()}
            | paired_difference(new - old, groups)._asdict()
            | {"better": np.count_nonzero(gain > NOTABLE_CHANGE), "worse": np.count_nonzero(-gain > NOTABLE_CHANGE)}
            | {"referees": ", ".join(pair.referees)}
        )


def _shared_frames(old: Run, new: Run) -> pd.DataFrame:
    """Frames match by data set and name. Where each table has one data set, its name does not matter."""
    first, second = (
        run.cases[["dataset", "image", "group", "image_sha256"]].assign(**{place: np.arange(len(run.cases))})
        for run, place in ((old, "old_place"), (new, "new_place"))
    )
    single = first["dataset"].nunique() == second["dataset"].nunique() == 1
    both = first.merge(second, on=["image"] if single else ["dataset", "image"], suffixes=("", "_new"))
    hashes = both[["image_sha256", "image_sha256_new"]]
    both = both[(hashes == "").any(axis=1) | (hashes["image_sha256"] == hashes["image_sha256_new"])]
    both = both.assign(group=both["group"].where(both["group"] != "", both["group_new"]))
    return both[["dataset", "image", "group", "old_place", "new_place"]]


def _can_judge(referee: str, run: Run) -> bool:
    return referee in run.independent and Score(referee, DEFAULT_SIGNAL) in run.scores


def _agreement(run: Run, referees: Sequence[str]) -> np.ndarray:
    """Two empty masks agree fully here. Their score of 0 would punish a primary for rightly finding nothing."""
    scores = [Score(name, DEFAULT_SIGNAL) for name in referees]
    return np.mean([np.where(run.nothing_found(score), 1.0, run.scores[score]) for score in scores], axis=0)
