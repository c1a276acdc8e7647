"""`rbqe verify`: a gate against new labelled frames, for each data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rbqe.core.console import log
from rbqe.gate.calibration.cutoff import method_for
from rbqe.gate.calibration.frames import distinct, frames_for, trained_on
from rbqe.gate.calibration.rates import Rate, estimable, gate_rates
from rbqe.gate.calibration.status import PromiseStatus, promise_status
from rbqe.gate.calibration.tables import labelled_frames, require_alike
from rbqe.gate.gate import Gate
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import signal_named

ALL = "all"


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


def verify(gate: Gate, tables: Sequence[PrimaryScores]) -> list[Check]:
    """Check the gate on each data set in the tables. Where there are several, a last check covers all of them."""
    judged = [frames_for(gate, table) for table in tables]
    failure = gate.failure
    require_alike(tables, gate.referees, signal_named(gate.signal), failure)
    needs_labels = bool(gate.promise and gate.promise.bound)
    frames, labels = labelled_frames(tables, judged, failure, gate.class_name, required=needs_labels)
    if labels not in ("none", gate.calibrated_on.labels):
        meaning = "a mark of the audit" if labels == "audit" else failure
        log.warning("Unlike in the calibration, a failure here is %s.", meaning)
    for table, part in zip(tables, judged, strict=True):
        if seen := trained_on(part, table, gate.referees):
            log.warning("%s The figures flatter the gate.", seen)
    if any(table.meta and table.meta.synthetic for table in tables):
        log.warning("These frames are SYNTHETIC. The figures say nothing about real frames.")
    _warn_of_dependence(gate, frames)
    parts = [(name or "(unnamed)", part) for name, part in frames.groupby("dataset")]
    named = [*parts, (ALL, frames)] if len(parts) > 1 else [(frames["dataset"].iloc[0] or ALL, frames)]
    return [_check(name, distinct(part), gate) for name, part in named]


def _warn_of_dependence(gate: Gate, frames: pd.DataFrame) -> None:
    if known := int(frames["group_id"].isin(gate.calibrated_on.group_hashes).sum()):
        log.warning(
            "%d of the %d frames are not new: the calibration had frames or groups of the same names. "
            "The figures flatter the gate.",
            known,
            len(frames),
        )
    if (frames["group"] == "").any() and not gate.calibrated_on.independent_frames:
        log.warning("Frames without a group count as independent. If they are not, bad luck may look like a breach.")


def _check(name: str, frames: pd.DataFrame, gate: Gate) -> Check:
    rates, promise = gate_rates(frames, gate), gate.promise
    groups = frames["group_id"].nunique() if (frames["group"] != "").any() else None
    status = promise_status(promise, rates, method_for(frames, promise.bound)) if promise else "untested"
    if not (gate.dice_estimate and "dice_covered" in rates):
        return Check(name, groups, rates, status)
    frames = frames[estimable(frames)]
    dice, low, high = gate.dice_estimate.at(frames["score"])
    error = float(np.mean(abs(dice - frames["true_dice"])))
    return Check(name, groups, rates, status, error, float(np.mean(high - low)))
