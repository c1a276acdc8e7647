"""Which frames a reviewer should see, and in what order."""

import numpy as np
import pandas as pd

from rbqe.gate.calibration.frames import frames_for, reasons
from rbqe.gate.calibration.selection import FRAME, Selection
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import (
    BOTH_EMPTY,
    ERROR,
    ESTIMATE_COLUMNS,
    POSSIBLE_MISS,
    REVIEW,
    UNCONFIRMED,
    VERDICT_OF,
    reason_for,
)
from rbqe.scores.meta import JudgedBy
from rbqe.signals.catalog import SIGNALS, Signal, signal_named

_URGENCY = {POSSIBLE_MISS: 0, ERROR: 1, UNCONFIRMED: 2}


def shown_referees(selection: Selection, gate: Gate | None) -> list[str]:
    """The gate's, or else those that are not coupled to the primary."""
    if rule := gate or _judged_by(selection):
        return rule.referees
    rows = selection.rows
    return list(rows["referee"][~rows["coupled"] | rows["coupled"].all()].unique())


def shown_signal(selection: Selection, gate: Gate | None) -> Signal:
    """The gate's, or else the first that the table has."""
    if rule := gate or _judged_by(selection):
        return signal_named(rule.signal)
    present = [signal for name, signal in SIGNALS.items() if name in selection.rows]
    return next((signal for signal in present if selection.rows[signal.name].notna().any()), SIGNALS["agreement_dice"])


def review_frames(selection: Selection, gate: Gate | None) -> pd.DataFrame:
    """One row for each frame, with `score`, `verdict` and `reason`. Without any gate, the verdict is ""."""
    frames = selection.rows.drop_duplicates(FRAME).reset_index(drop=True)
    judged = _as_scored(selection) if gate is None else _as_judged(selection, gate)
    judged = judged.reindex(pd.MultiIndex.from_frame(frames[FRAME])).reset_index(drop=True)
    judged = judged.fillna({"verdict": REVIEW, "reason": ERROR})
    return frames.assign(
        **{name: judged.get(name, np.nan) for name in ("score", "verdict", "reason", *ESTIMATE_COLUMNS)}
    )


def flagged(frames: pd.DataFrame, signal: Signal) -> list[int]:
    """The positions of the frames to review, worst first. Where no gate judged, that is all with a finding."""
    wanted = (frames["verdict"] == REVIEW) | ((frames["verdict"] == "") & (frames["reason"] != BOTH_EMPTY))
    urgency = frames["reason"].map(_URGENCY).fillna(len(_URGENCY))
    order = np.lexsort([signal.quality(frames["score"].to_numpy()), frames["estimated_dice"], urgency])
    return order[wanted.to_numpy()[order]].tolist()


def _judged_by(selection: Selection) -> JudgedBy | None:
    """The gate that the table was scored with, unless its columns or referees have been cut out since."""
    rule, rows = selection.meta.judged_by if selection.meta else None, selection.rows
    return rule if rule and rule.signal in rows and set(rule.referees) <= set(rows["referee"]) else None


def _as_judged(selection: Selection, gate: Gate) -> pd.DataFrame:
    signal, frames = signal_named(gate.signal), frames_for(gate, selection).set_index(FRAME)
    reason = reasons(frames, signal.quality(gate.cutoff))
    judged = pd.DataFrame({"score": frames["score"], "verdict": reason.map(VERDICT_OF), "reason": reason})
    if gate.dice_estimate:
        judged[list(ESTIMATE_COLUMNS)] = gate.dice_estimate.at(frames["score"].mask(frames["primary_empty"])).T
    return judged


def _as_scored(selection: Selection) -> pd.DataFrame:
    rows, signal = selection.rows, shown_signal(selection, None)
    absent = {"primary_empty": False, "referee_empty": False, "verdict": "", "reason": "", signal.name: np.nan}
    rows = rows.assign(**{column: value for column, value in absent.items() if column not in rows})
    by_frame = rows[rows["referee"].isin(shown_referees(selection, None))].groupby(FRAME)
    kept = ["primary_empty", "verdict", "reason", *(column for column in ESTIMATE_COLUMNS if column in rows)]
    judged = by_frame[kept].first().assign(score=by_frame[signal.name].mean())
    sides = zip(judged["primary_empty"], by_frame["referee_empty"].all(), strict=True)
    by_emptiness = [reason_for(*empty, passes=False) if any(empty) else "" for empty in sides]
    judged["reason"] = judged["reason"].where(judged["reason"].isin(list(VERDICT_OF)), by_emptiness)
    return judged
