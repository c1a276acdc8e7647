"""Is the new model better? Each later primary is compared with the first, frame by frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rbqe.scores.rows import Row
from rbqe.signals.catalog import DEFAULT_SIGNAL
from rbqe.stats.delong import holm
from rbqe.stats.paired import paired_difference
from rbqe.study.findings import LeftOutError
from rbqe.study.runs import Run, Score, group_codes
from rbqe.study.tables.across_runs import joined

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

    def within(self, dataset: str | None) -> "PrimaryPair":
        return self if dataset is None else replace(self, frames=self.frames[self.frames["dataset"] == dataset])


def primaries(pairs: Sequence[PrimaryPair], threshold: float) -> pd.DataFrame:
    """The paired difference in each measure. Holm's correction is over the pairs, for each measure."""
    rows = pd.DataFrame([row for pair in pairs for row in _measures(pair, threshold)])
    return rows.assign(p_holm=rows.groupby("measure")["p_value"].transform(holm)) if len(rows) else rows


def primary_groups(pairs: Sequence[PrimaryPair]) -> pd.DataFrame:
    """Each group's mean quality under both primaries, the largest loss first."""
    parts = []
    for pair in pairs:
        frames = pair.frames[(pair.frames["group"] != "") & ~pair.frames["truth_empty"]]
        rows = frames.groupby("group").agg(n=("old", "size"), old=("old", "mean"), new=("new", "mean"))
        parts.append(_largest_loss_first(pair, rows.reset_index()))
    return joined(parts)


def got_worse(pairs: Sequence[PrimaryPair], threshold: float) -> pd.DataFrame:
    """The frames that lost more than `NOTABLE_CHANGE` or that now fail, the largest loss first."""
    parts = []
    for pair in pairs:
        old, new = pair.frames["old"], pair.frames["new"]
        new_failure = (new < threshold) & (old >= threshold) & (not pair.referees)
        rows = pair.frames.assign(new_failure=np.nan if pair.referees else new_failure)
        parts.append(_largest_loss_first(pair, rows[(old - new > NOTABLE_CHANGE) | new_failure]))
    return joined(parts)


def _largest_loss_first(pair: PrimaryPair, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(**pair.key, difference=rows["new"] - rows["old"])
    # Rounded, so that the last bit of a mean decides no order.
    order = np.argsort(rows["difference"].round(12), kind="stable")
    return rows.iloc[order][[*pair.key, *(column for column in rows if column not in pair.key)]]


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
