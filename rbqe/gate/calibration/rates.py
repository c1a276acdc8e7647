"""What a gate does on a set of frames."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from rbqe.gate.calibration.cutoff import in_sensitivity
from rbqe.gate.calibration.frames import gate_reasons, reasons
from rbqe.gate.gate import Gate
from rbqe.gate.record import Count
from rbqe.gate.verdicts import ACCEPT, NOTHING_FOUND, REVIEW, VERDICT_OF, WITH_AN_ESTIMATE


class Rate(NamedTuple):
    """How often something happened, among the frames where it could."""

    happened: pd.Series
    group_id: pd.Series

    @property
    def frames(self) -> int:
        return len(self.happened)

    @property
    def pooled(self) -> float:
        return float(self.happened.mean())

    @property
    def by_group(self) -> pd.Series:
        return self.happened.groupby(self.group_id).mean()

    @property
    def counted(self) -> Count:
        shares = self.by_group
        return Count(
            happened=int(self.happened.sum()), frames=self.frames, groups=len(shares), group_mean=shares.mean()
        )


def gate_rates(frames: pd.DataFrame, gate: Gate) -> Mapping[str, Rate]:
    """Each rate that has a frame to count. Frames with no object, and missed objects, have their own."""
    verdict = gate_reasons(frames, gate).map(VERDICT_OF)
    accepted, reviewed, blank = (verdict == name for name in (ACCEPT, REVIEW, NOTHING_FOUND))
    failed, labelled, found = frames["failed"] == 1, frames["failed"].notna(), ~frames["primary_empty"]
    everywhere = pd.Series(True, index=frames.index)
    no_object = frames.get("truth_empty", ~everywhere) & frames["score"].notna()
    events = {
        "accepted": (accepted, everywhere),
        "reviewed": (reviewed, everywhere),
        "nothing_found": (blank, everywhere),
        "failures": (failed, labelled),
        "risk": (failed, accepted & labelled),
        "sensitivity": (reviewed, failed & in_sensitivity(frames, False)),
        "sensitivity_with_misses": (reviewed, failed & in_sensitivity(frames, True)),
        "misses_reviewed": (reviewed, failed & ~found),
        "rightly_empty_reviewed": (reviewed, labelled & ~failed & ~found),
        "nothing_found_misses": (failed, blank & labelled),
        "false_alarms": (found, no_object),
        "no_polyp_accepted": (accepted, no_object),
        "no_polyp_reviewed": (reviewed, no_object),
    }
    if gate.dice_estimate and gate.dice_estimate.has_interval and "true_dice" in frames:
        _, low, high = gate.dice_estimate.at(frames["score"].fillna(0))
        events["dice_covered"] = (frames["true_dice"].between(low, high), estimable(frames))
    return {
        name: Rate(event[among], frames["group_id"][among]) for name, (event, among) in events.items() if among.any()
    }


def estimable(frames: pd.DataFrame, label: str = "true_dice") -> pd.Series:
    """The frames on which a Dice estimate is fitted or checked."""
    return reasons(frames, -math.inf).isin(WITH_AN_ESTIMATE) & frames["score"].notna() & frames[label].notna()
