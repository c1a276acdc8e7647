"""From a scores table to one row for each frame, as a gate sees it.

Beside the table's own columns, a row has `score`, `gate_score` (the score, turned so that higher is better),
`faulty`, `lacks_class`, `unfamiliar`, `graded`, `at_odds`, `cutoff_applies` (a low enough cutoff accepts the frame),
`failed` (NaN where unknown) and `group_id` (a hash of its group). In `graded` rows where the primary found nothing,
`gate_score` is the absence.
"""

from collections.abc import Sequence
from functools import partial
from itertools import repeat

import numpy as np
import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.words import counted
from rbqe.gate.gate import UNVERIFIED, Gate
from rbqe.gate.record import ClassRule
from rbqe.gate.verdicts import AGREE, CONFIDENT, ERROR, ESTIMATE_COLUMNS, VERDICT_OF, WITH_AN_ESTIMATE, reason_for
from rbqe.scores.classes import class_names, select_class
from rbqe.scores.columns import EMPTINESS, NO_REFEREE
from rbqe.scores.panel import panel_rows
from rbqe.scores.primary import FRAME, PrimaryScores
from rbqe.signals.catalog import DEFAULT_SIGNAL, SIGNALS, Signal, signal_named
from rbqe.signals.learned import UNFAMILIARITY
from rbqe.signals.soft import ABSENCE

_EVIDENCE = ("gate_score", "primary_empty", "referee_empty", "lacks_class", "faulty", "unfamiliar", "graded", "at_odds")
"""In the order of the arguments of `reason_for`."""


def gate_frames(table: PrimaryScores, referees: Sequence[str], signal: Signal, class_name: str | None) -> pd.DataFrame:
    """The frames that all of `referees` cover, without labels. With no referee, that is every frame."""
    if signal.needs_referee and not referees:
        raise InputError(f"{signal.name} needs a referee. Name one, or choose a signal of the primary alone.")
    if signal.takes("referees"):
        _require_scored_together(table, referees, signal)
    rows = table.rows if class_name is None else select_class(table.rows, class_name)
    frames = _referee_rows(table, rows, referees).reset_index(drop=True)
    if signal.name not in frames or frames[signal.name].isna().all():
        raise _missing_signal(table, frames, referees, signal)
    if not referees and "primary_empty" not in frames:
        raise InputError(f"{table.path} does not say which masks are empty. Add the column primary_empty.")
    if referees and not set(EMPTINESS) <= set(frames):
        frames = _with_guessed_emptiness(table, frames)
    frames = with_signal(frames, signal, bool(referees))
    alone = frames["image_sha256"].where(frames["image_sha256"] != "", frames["dataset"] + "/" + frames["image"])
    names = frames["group"].where(frames["group"] != "", alone)
    hashes = {name: short_hash(json_sha256(name)) for name in names.unique()}
    return frames.assign(group_id=names.map(hashes), failed=np.nan)


def _require_scored_together(table: PrimaryScores, referees: Sequence[str], signal: Signal) -> None:
    """A sweep's table may hold several ensembles."""
    for model in table.meta.models if table.meta else ():
        if model.name in referees and model.scored_among and {*model.scored_among} != {*referees}:
            raise InputError(
                f"The signal {signal.name} looks at all referees together. Those that were scored with {model.name} "
                f"are {', '.join(model.scored_among)}. Score and calibrate with exactly the referees of the gate."
            )


def with_signal(
    frames: pd.DataFrame,
    signal: Signal,
    has_referee: bool,
    rule: ClassRule | None = None,
    unfamiliar_above: float | None = None,
    graded: bool = False,
) -> pd.DataFrame:
    """Fill the columns on which the verdict rests. With no `rule`, `lacks_class` and `at_odds` stay as they are."""
    if not has_referee:
        frames = frames.assign(referee=NO_REFEREE, referee_empty=frames["primary_empty"])
    score, absence = frames[signal.name], frames.get(ABSENCE, np.nan)
    distance = 0 if unfamiliar_above is None else frames.get(UNFAMILIARITY, np.nan) - unfamiliar_above
    frames = frames.assign(
        score=score,
        gate_score=np.where(graded & frames["primary_empty"], absence, signal.gate_score(score.to_numpy())),
        graded=graded,
        faulty=(frames.get("reason", "") == ERROR) | (score.isna() & signal.repeats_primary) | pd.isna(distance),
        unfamiliar=distance > 0,
        lacks_class=rule.lacks_class(frames, frames["primary_empty"]) if rule else frames.get("lacks_class", False),
        at_odds=has_referee and (rule.at_odds(frames.get(DEFAULT_SIGNAL)) if rule else frames.get("at_odds", False)),
    )
    return frames.assign(cutoff_applies=reasons(frames, -np.inf).isin([AGREE, CONFIDENT]))


def scored_classes(frames: pd.DataFrame) -> list[str]:
    """Those that the models' masks have. The truth may add others to a table."""
    signals = [column for column in frames if column.partition(":")[0] in SIGNALS and frames[column].notna().any()]
    return class_names(signals)


def frames_for(gate: Gate, table: PrimaryScores) -> pd.DataFrame:
    """`gate_frames` with the gate's verdicts, if the table was scored with the gate's models and settings."""
    signal = signal_named(gate.signal)
    frames = gate_frames(table, gate.referees, signal, gate.class_name)
    referees = {name: table.identity(name) for name in gate.referees}
    if not gate.check_models(table.identity(table.primary), referees):
        log.warning(UNVERIFIED)
    if gate.models.primary_name and table.primary not in ("", gate.models.primary_name):
        log.warning("The gate was calibrated for the primary %r, not %r.", gate.models.primary_name, table.primary)
    if table.meta:
        gate.check_conditions(table.meta.known_conditions)
        if table.meta.signal_weights.get(gate.signal, "") != gate.signal_weights:
            raise InputError(f"{table.path} and the gate have other weights of {gate.signal}. Score it with --gate.")
    gate.check_classes(class_names(table.rows) if gate.class_name else scored_classes(frames))
    tolerance = table.meta.boundary_tolerance if table.meta else gate.boundary_tolerance
    matters = signal.depends_on_tolerance or (gate.promise and gate.promise.measure == "surface_dice")
    if matters and tolerance != gate.boundary_tolerance:
        raise InputError(
            f"{table.path} was scored with a boundary tolerance of {tolerance:g}, and the gate has "
            f"{gate.boundary_tolerance:g}. Score the frames again with --gate."
        )
    if gate.classes and gate.classes.least_overlap and DEFAULT_SIGNAL not in frames:
        raise _missing_signal(table, frames, gate.referees, signal_named(DEFAULT_SIGNAL))
    graded = gate.absence_cutoff is not None
    frames = with_signal(frames, signal, bool(gate.referees), gate.classes, gate.unfamiliar_above, graded)
    frames["gate_score"] = _gate_scores(frames, gate)
    reason = reasons(frames, signal.gate_score(gate.cutoff))
    frames = frames.drop(columns=list(ESTIMATE_COLUMNS), errors="ignore")
    if gate.dice_estimate:
        frames[list(ESTIMATE_COLUMNS)] = gate.dice_estimate.at(frames["score"].where(reason.isin(WITH_AN_ESTIMATE))).T
    return frames.assign(verdict=reason.map(VERDICT_OF), reason=reason)


def distinct(frames: pd.DataFrame) -> pd.DataFrame:
    """Count a picture once, however many names it has. A labelled copy is preferred."""
    ordered = frames.assign(unlabelled=frames["failed"].isna()).sort_values(["unlabelled", *FRAME])
    repeats = ordered.duplicated("image_sha256") & (ordered["image_sha256"] != "")
    return frames.drop(index=ordered.index[repeats])


def reasons(frames: pd.DataFrame, gate_cutoff: float) -> pd.Series:
    """The `reason` that a gate with this cutoff gives each frame."""
    cells = {name: frames[name].tolist() if name in frames else repeat(False) for name in _EVIDENCE}
    if (frames["referee"] == NO_REFEREE).all():
        cells["referee_empty"] = repeat(None)
    return pd.Series(list(map(partial(reason_for, gate_cutoff), *cells.values())), index=frames.index, dtype=object)


def gate_reasons(frames: pd.DataFrame, gate: Gate) -> pd.Series:
    return reasons(
        frames.assign(gate_score=_gate_scores(frames, gate)), signal_named(gate.signal).gate_score(gate.cutoff)
    )


def group_numbers(frames: pd.DataFrame) -> np.ndarray:
    """Each frame's group, counted from 0 in the order of the hashes."""
    return pd.factorize(frames["group_id"], sort=True)[0]


def trained_on(frames: pd.DataFrame, table: PrimaryScores, referees: Sequence[str]) -> str | None:
    """Says which model has seen some of these frames in training, where that is known."""
    hashes = frames["image_sha256"].map(short_hash)
    for name in (table.primary, *referees):
        if len(seen := frames[hashes.isin(table.identity(name).trained_on)]):
            return (
                f"{name!r} was trained or selected on {len(seen)} of the {len(frames)} frames in {table.path}, "
                f"such as {seen['image'].iloc[0]!r}."
            )
    return None


def _gate_scores(frames: pd.DataFrame, gate: Gate) -> pd.Series:
    if gate.absence_cutoff is None:
        return frames["gate_score"]
    return frames["gate_score"].mask(frames["primary_empty"], gate.gate_score_of_empty(frames.get(ABSENCE, np.nan)))


def _referee_rows(table: PrimaryScores, rows: pd.DataFrame, referees: Sequence[str]) -> pd.DataFrame:
    if not referees:
        return rows.drop_duplicates(FRAME)
    present = [name for name in rows["referee"].unique() if name != NO_REFEREE]
    for name in referees:
        if name not in present:
            raise InputError(f"{table.path} has no referee {name!r}. It has: {', '.join(present) or 'none'}.")
    frames = rows[rows["referee"] == referees[0]] if len(referees) == 1 else panel_rows(rows, referees)
    if frames.empty:
        raise InputError(f"No frame in {table.path} has all of the referees {', '.join(referees)}. Choose fewer.")
    if left_out := len(rows.drop_duplicates(FRAME)) - len(frames):
        log.warning("The gate cannot judge %s, where a referee's score is missing.", counted(left_out, "frame"))
    return frames


def _missing_signal(table: PrimaryScores, frames: pd.DataFrame, referees: Sequence[str], signal: Signal) -> InputError:
    usable = [name for name, known in SIGNALS.items() if referees or not known.needs_referee]
    present = [name for name in usable if name in frames and frames[name].notna().any()]
    whose = f" for {', '.join(referees)}" if referees and signal.needs_referee else ""
    return InputError(f"{table.path} has no {signal.name}{whose}. Its signals are: {', '.join(present) or 'none'}.")


def _with_guessed_emptiness(table: PrimaryScores, frames: pd.DataFrame) -> pd.DataFrame:
    if "agreement_dice" not in frames:
        raise InputError(f"{table.path} does not say which masks are empty. Add {' and '.join(EMPTINESS)}.")
    log.warning("The table lacks %s, so every frame with agreement_dice 0 counts as reviewed.", " or ".join(EMPTINESS))
    return frames.assign(primary_empty=False, referee_empty=frames["agreement_dice"] == 0)
