"""`rbqe verify`: a gate against new labelled frames, for each data set."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rbqe.core.console import log
from rbqe.gate.calibration.cutoff import method_for
from rbqe.gate.calibration.frames import distinct, frames_for, trained_on, with_labels
from rbqe.gate.calibration.rates import Rate, estimable, gate_rates
from rbqe.gate.calibration.selection import Selection
from rbqe.gate.calibration.status import PromiseStatus, promise_status
from rbqe.gate.gate import Gate

ALL = "all"
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Check:
    """A gate on one data set, or on all."""

    name: str
    groups: int | None
    rates: Mapping[str, Rate]
    status: PromiseStatus
    dice_error: float | None = None
    """The mean distance of the estimated Dice from the true."""
    dice_width: float | None = None


def verify(gate: Gate, selection: Selection) -> list[Check]:
    """The last check is that of all frames."""
    frames = frames_for(gate, selection)
    threshold = gate.promise.threshold if gate.promise else DEFAULT_THRESHOLD
    needs_labels = bool(gate.promise and gate.promise.bound)
    frames, labels = with_labels(frames, selection, threshold, gate.class_name, required=needs_labels)
    if labels not in ("none", gate.calibrated_on.labels):
        meaning = "a mark of the audit" if labels == "audit" else f"a true Dice below {threshold:g}"
        log.warning("Unlike in the calibration, a failure here is %s.", meaning)
    _warn_of_flattery(gate, selection, frames)
    parts = [(name or "(unnamed)", part) for name, part in frames.groupby("dataset")]
    named = [*parts, (ALL, frames)] if len(parts) > 1 else [(frames["dataset"].iloc[0] or ALL, frames)]
    return [_check(name, distinct(part), gate) for name, part in named]


def _warn_of_flattery(gate: Gate, selection: Selection, frames: pd.DataFrame) -> None:
    if selection.meta and selection.meta.synthetic:
        log.warning("These frames are SYNTHETIC. The figures say nothing about real frames.")
    if seen := trained_on(frames, selection, gate.referees):
        log.warning("%s The figures flatter the gate.", seen)
    if known := int(frames["group_id"].isin(gate.calibrated_on.group_hashes).sum()):
        log.warning(
            "%d of the %d frames are not new: they or their groups bear names that the calibration had. "
            "The figures flatter the gate.",
            known,
            len(frames),
        )
    if (frames["group"] == "").any() and not gate.calibrated_on.independent_frames:
        log.warning("Frames without a group count as independent, so chance may explain more than is allowed for.")


def _check(name: str, frames: pd.DataFrame, gate: Gate) -> Check:
    rates, promise = gate_rates(frames, gate), gate.promise
    groups = frames["group_id"].nunique() if (frames["group"] != "").any() else None
    kept = promise_status(promise, rates, method_for(frames, promise.bound)) if promise else "untested"
    if not (gate.dice_estimate and "dice_covered" in rates):
        return Check(name, groups, rates, kept)
    frames = frames[estimable(frames)]
    dice, low, high = gate.dice_estimate.at(frames["score"])
    return Check(name, groups, rates, kept, float(np.mean(abs(dice - frames["true_dice"]))), float(np.mean(high - low)))
