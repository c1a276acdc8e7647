"""What the gate said about each frame of a table, and how urgently a person should see it."""

import numpy as np
import pandas as pd

from rbqe.gate.calibration.frames import frames_for
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import (
    AGREE,
    BOTH_EMPTY,
    CONFIDENT,
    DISAGREE,
    EMPTY,
    ERROR,
    ESTIMATE_COLUMNS,
    MISSING_CLASS,
    POSSIBLE_MISS,
    REVIEW,
    UNCONFIRMED,
    UNFAMILIAR,
    UNSURE,
    VERDICT_OF,
    reason_for,
)
from rbqe.scores.classes import class_names, select_class
from rbqe.scores.columns import WORST_CLASS
from rbqe.scores.meta import JudgedBy
from rbqe.scores.primary import FRAME, PrimaryScores
from rbqe.signals.catalog import SIGNALS, Signal, signal_named

UNJUDGED = "unjudged"
"""The reason of a frame where every side found something, and no gate has judged it."""
DECIDED_BY_SCORE = (AGREE, DISAGREE, CONFIDENT, UNSURE, UNJUDGED)
_URGENCY = {POSSIBLE_MISS: 0, MISSING_CLASS: 0, ERROR: 1, UNFAMILIAR: 1, UNCONFIRMED: 2, BOTH_EMPTY: 4, EMPTY: 4}
_BY_SCORE = 3


def shown_referees(table: PrimaryScores, gate: Gate | None) -> list[str]:
    """The gate's, or else those that are not coupled to the primary. There may be none."""
    if rule := gate or _judged_by(table):
        return rule.referees
    rows = table.rows
    return [name for name in rows["referee"][~rows["coupled"] | rows["coupled"].all()].unique() if name]


def shown_signal(table: PrimaryScores, gate: Gate | None) -> Signal:
    """The gate's, or else the first that the table has."""
    if rule := gate or _judged_by(table):
        return signal_named(rule.signal)
    present = [signal for name, signal in SIGNALS.items() if name in table.rows]
    return next((signal for signal in present if table.rows[signal.name].notna().any()), SIGNALS["agreement_dice"])


def review_frames(table: PrimaryScores, gate: Gate | None) -> pd.DataFrame:
    """One row for each frame, with `score`, `verdict`, `reason`, `flagged`, `rank` and `class_name`.

    Where no gate judged, the verdict is "" and every frame with a finding is flagged. The worst frame has rank 1, and
    equally bad frames share their rank. `class_name` is the gate's class, or else the frame's worst.
    """
    frames = table.rows.drop_duplicates(FRAME).reset_index(drop=True)
    signal, index = shown_signal(table, gate), pd.MultiIndex.from_frame(frames[FRAME])
    class_name = getattr(gate or _judged_by(table), "class_name", None)
    referees = shown_referees(table, gate)
    rows = table.rows[table.rows["referee"].isin(referees)] if referees else table.rows
    if gate is None:
        judged = _as_scored(select_class(rows, class_name) if class_name else rows, signal, bool(referees))
    else:
        judged = frames_for(gate, table).set_index(FRAME)
    judged = judged.reindex(index=index, columns=["score", "verdict", "reason", *ESTIMATE_COLUMNS])
    frames = frames.assign(**judged.reset_index(drop=True).fillna({"verdict": REVIEW, "reason": ERROR}))
    urgency = frames["reason"].map(_URGENCY).fillna(_BY_SCORE)
    order = pd.DataFrame({"urgency": urgency, "gate_score": signal.gate_score(frames["score"].to_numpy())})
    named = frames[WORST_CLASS] if gate is None and WORST_CLASS in frames else pd.Series("", frames.index)
    return frames.assign(
        flagged=(frames["verdict"] == REVIEW)
        | ((frames["verdict"] == "") & ~frames["reason"].isin([BOTH_EMPTY, EMPTY])),
        rank=order.groupby(["urgency", "gate_score"], dropna=False).ngroup() + 1,
        class_name=class_name or named.where(named != "", _worst_classes(rows, signal).reindex(index).fillna("").array),
    )


def class_scores(table: PrimaryScores, gate: Gate | None) -> dict[str, pd.DataFrame]:
    """For each of several classes, its `score` and estimated Dice in the rows of `review_frames`."""
    signal, referees, found = shown_signal(table, gate), shown_referees(table, gate), {}
    rows = table.rows[table.rows["referee"].isin(referees)] if referees else table.rows
    names = class_names(rows)
    index = pd.MultiIndex.from_frame(table.rows.drop_duplicates(FRAME)[FRAME])
    for name in names if len(names) > 1 else ():
        columns = {f"{signal.name}:{name}": "score", f"estimated_dice:{name}": "estimated_dice"}
        own = rows.reindex(columns=[*FRAME, *columns]).groupby(FRAME).mean().reindex(index).rename(columns=columns)
        if gate:
            curves = gate.class_estimates.get(name)
            own["estimated_dice"] = curves.at(own["score"])[0] if curves else np.nan
        found[name] = own.reindex(columns=["score", *ESTIMATE_COLUMNS])
    return found


def _judged_by(table: PrimaryScores) -> JudgedBy | None:
    """The gate that the table was scored with, unless its columns or referees have been cut out since."""
    rule, rows = table.meta.judged_by if table.meta else None, table.rows
    return rule if rule and rule.signal in rows and set(rule.referees) <= set(rows["referee"]) else None


def _as_scored(rows: pd.DataFrame, signal: Signal, refereed: bool) -> pd.DataFrame:
    absent = {"primary_empty": False, "referee_empty": False, "verdict": "", "reason": "", signal.name: np.nan}
    by_frame = rows.assign(**{column: value for column, value in absent.items() if column not in rows}).groupby(FRAME)
    kept = ["primary_empty", "verdict", "reason", *(column for column in ESTIMATE_COLUMNS if column in rows)]
    judged = by_frame[kept].first().assign(score=by_frame[signal.name].mean())
    referees_empty = by_frame["referee_empty"].all() if refereed else [None] * len(judged)
    sides = zip(judged["primary_empty"], referees_empty, strict=True)
    by_emptiness = [reason_for(np.inf, np.nan, *empty) if any(empty) else UNJUDGED for empty in sides]
    judged["reason"] = judged["reason"].where(judged["reason"].isin(list(VERDICT_OF)), by_emptiness)
    return judged


def _worst_classes(rows: pd.DataFrame, signal: Signal) -> pd.Series:
    """By frame, the class with the worst score among those that either side found."""
    gate_scores = {}
    for name in class_names(rows):
        own = select_class(rows, name).reindex(columns=[*FRAME, signal.name, "primary_empty", "referee_empty"])
        absent = own["primary_empty"].eq(True) & (own["referee_empty"].eq(True) | (rows["referee"] == ""))
        gate_score = own[FRAME].assign(gate_score=signal.gate_score(own[signal.name].mask(absent)))
        gate_scores[name] = gate_score.groupby(FRAME)["gate_score"].mean().fillna(np.inf)
    return (
        pd.DataFrame(gate_scores).idxmin(axis=1) if gate_scores else pd.Series("", rows.set_index(FRAME).index.unique())
    )
