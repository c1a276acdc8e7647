"""From a scores table to one row for each frame, as a gate sees it.

Beside the table's own columns, a row has `score`, `gate_score` (the score, turned so that higher is better),
`cutoff_applies` (the primary found something, and so did a referee if the gate has any),
`failed` (NaN where unknown) and `group_id` (a hash of its group).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.plural import counted
from rbqe.gate.calibration.selection import FRAME, Selection
from rbqe.gate.gate import UNVERIFIED, Gate
from rbqe.gate.verdicts import ERROR, reason_for
from rbqe.scores.classes import select_class
from rbqe.scores.columns import EMPTINESS, NO_REFEREE
from rbqe.scores.panel import panel_rows
from rbqe.signals.catalog import SIGNALS, Signal, signal_named


def gate_frames(selection: Selection, referees: Sequence[str], signal: Signal, class_name: str | None) -> pd.DataFrame:
    """The frames that all of `referees` cover, without labels. With no referee, that is every frame."""
    if signal.needs_referee and not referees:
        raise InputError(f"{signal.name} needs a referee. Name one, or choose a signal of the primary alone.")
    rows = selection.rows if class_name is None else select_class(selection.rows, class_name)
    frames = _referee_rows(selection, rows, referees).reset_index(drop=True)
    if signal.name not in frames or frames[signal.name].isna().all():
        raise _missing_signal(selection, frames, referees, signal)
    if not referees and "primary_empty" not in frames:
        raise InputError(f"{selection.path} does not say which masks are empty. Add the column primary_empty.")
    if referees and not set(EMPTINESS) <= set(frames):
        frames = _with_guessed_emptiness(selection, frames)
    frames = with_signal(frames, signal, bool(referees))
    alone = frames["image_sha256"].where(frames["image_sha256"] != "", frames["dataset"] + "/" + frames["image"])
    names = frames["group"].where(frames["group"] != "", alone)
    hashes = {name: short_hash(json_sha256(name)) for name in names.unique()}
    return frames.assign(group_id=names.map(hashes), failed=np.nan)


def with_signal(frames: pd.DataFrame, signal: Signal, has_referee: bool) -> pd.DataFrame:
    """Fill `score`, `gate_score` and `cutoff_applies`."""
    if not has_referee:
        frames = frames.assign(referee=NO_REFEREE, referee_empty=frames["primary_empty"])
    score = frames[signal.name]
    cutoff_applies = score.notna() & ~frames["primary_empty"] & ~frames["referee_empty"]
    return frames.assign(score=score, gate_score=signal.gate_score(score.to_numpy()), cutoff_applies=cutoff_applies)


def frames_for(gate: Gate, selection: Selection) -> pd.DataFrame:
    """`gate_frames`, if the table was scored with the gate's models and settings."""
    frames = gate_frames(selection, gate.referees, signal_named(gate.signal), gate.class_name)
    referees = {name: selection.identity(name) for name in gate.referees}
    if not gate.check_models(selection.identity(selection.primary), referees):
        log.warning(UNVERIFIED)
    if gate.models.primary_name and selection.primary not in ("", gate.models.primary_name):
        log.warning("The gate was calibrated for the primary %r, not %r.", gate.models.primary_name, selection.primary)
    tolerance = selection.meta.boundary_tolerance if selection.meta else gate.boundary_tolerance
    if gate.signal == "boundary_agreement" and tolerance != gate.boundary_tolerance:
        raise InputError(
            f"{selection.path} was scored with a boundary tolerance of {tolerance:g} pixels, and the gate has "
            f"{gate.boundary_tolerance:g}. Score the frames again with --gate."
        )
    return frames


def distinct(frames: pd.DataFrame) -> pd.DataFrame:
    """Count a picture once, however many names it has. A labelled copy is preferred."""
    ordered = frames.assign(unlabelled=frames["failed"].isna()).sort_values(["unlabelled", *FRAME])
    repeats = ordered.duplicated("image_sha256") & (ordered["image_sha256"] != "")
    return frames.drop(index=ordered.index[repeats])


def reasons(frames: pd.DataFrame, gate_cutoff: float) -> pd.Series:
    """The `reason` that `Gate.judge` would give each frame."""
    referees_empty = [None] * len(frames) if (frames["referee"] == NO_REFEREE).all() else frames["referee_empty"]
    sides = zip(frames["primary_empty"], referees_empty, frames["gate_score"] > gate_cutoff, strict=True)
    judged = pd.Series([reason_for(*frame) for frame in sides], index=frames.index)
    return judged.where(frames["score"].notna() | frames["primary_empty"] | frames["referee_empty"], ERROR)


def group_numbers(frames: pd.DataFrame) -> np.ndarray:
    """Each frame's group, counted from 0 in the order of the hashes."""
    return pd.factorize(frames["group_id"], sort=True)[0]


def trained_on(frames: pd.DataFrame, selection: Selection, referees: Sequence[str]) -> str | None:
    """Says which model has seen some of these frames in training, where that is known."""
    hashes = frames["image_sha256"].map(short_hash)
    for name in (selection.primary, *referees):
        if len(seen := frames[hashes.isin(selection.identity(name).trained_on)]):
            return (
                f"{name!r} was trained or selected on {len(seen)} of the {len(frames)} frames in {selection.path}, "
                f"such as {seen['image'].iloc[0]!r}."
            )
    return None


def _referee_rows(selection: Selection, rows: pd.DataFrame, referees: Sequence[str]) -> pd.DataFrame:
    if not referees:
        return rows.drop_duplicates(FRAME)
    present = [name for name in rows["referee"].unique() if name != NO_REFEREE]
    for name in referees:
        if name not in present:
            raise InputError(f"{selection.path} has no referee {name!r}. It has: {', '.join(present) or 'none'}.")
    frames = rows[rows["referee"] == referees[0]] if len(referees) == 1 else panel_rows(rows, referees)
    if frames.empty:
        raise InputError(f"No frame in {selection.path} has all of the referees {', '.join(referees)}. Choose fewer.")
    if left_out := len(rows.drop_duplicates(FRAME)) - len(frames):
        log.warning("The gate cannot judge %s, where a referee's score is missing.", counted(left_out, "frame"))
    return frames


def _missing_signal(selection: Selection, frames: pd.DataFrame, referees: Sequence[str], signal: Signal) -> InputError:
    usable = [name for name, known in SIGNALS.items() if referees or not known.needs_referee]
    present = [name for name in usable if name in frames and frames[name].notna().any()]
    whose = f" for {', '.join(referees)}" if referees and signal.needs_referee else ""
    return InputError(f"{selection.path} has no {signal.name}{whose}. Its signals are: {', '.join(present) or 'none'}.")


def _with_guessed_emptiness(selection: Selection, frames: pd.DataFrame) -> pd.DataFrame:
    if "agreement_dice" not in frames:
        raise InputError(f"{selection.path} does not say which masks are empty. Add {' and '.join(EMPTINESS)}.")
    log.warning("The table lacks %s, so every frame with agreement_dice 0 counts as reviewed.", " or ".join(EMPTINESS))
    return frames.assign(primary_empty=False, referee_empty=frames["agreement_dice"] == 0)
