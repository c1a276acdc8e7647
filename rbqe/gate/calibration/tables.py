"""Several scores tables as one set of labelled frames."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import compare_models
from rbqe.core.words import counted
from rbqe.gate.decisions.labels import AuditConflictError, audit_labels
from rbqe.gate.record import Failure
from rbqe.scores.checks import SOURCE
from rbqe.scores.classes import class_names
from rbqe.scores.primary import FRAME, PrimaryScores, read_primary_scores
from rbqe.signals.catalog import Signal

Labels: TypeAlias = Literal["true_dice", "audit", "none"]


def read_calibration_tables(
    given: Sequence[Any], primary: str | None = None, seed: int | None = None
) -> list[PrimaryScores]:
    """`read_primary_scores` for each path or DataFrame."""
    if not given or not all(isinstance(each, str | PathLike | pd.DataFrame) for each in given):
        raise InputError("The scores must be a table's path, a DataFrame, or a list of these.")
    tables = [each if isinstance(each, pd.DataFrame) else Path(each).expanduser() for each in given]
    for first, second in combinations((each for each in tables if isinstance(each, Path)), 2):
        if first.resolve() == second.resolve():
            raise InputError(f"{second} is given twice. Name each table once.")
    return [read_primary_scores(table, primary, seed) for table in tables]


def require_alike(tables: Sequence[PrimaryScores], referees: Sequence[str], signal: Signal, failure: Failure) -> None:
    """Refuse tables that were not scored with the same models and settings."""
    for first, second in combinations(tables, 2):
        if difference := _difference(first, second, referees, signal, failure):
            raise InputError(
                f"{first.path} and {second.path} cannot be used together, because {difference}. "
                "Score them with the same models and settings, or use them one at a time."
            )


def labelled_frames(
    tables: Sequence[PrimaryScores],
    parts: Sequence[pd.DataFrame],
    failure: Failure,
    class_name: str | None,
    *,
    required: bool,
) -> tuple[pd.DataFrame, Labels]:
    """Join the `gate_frames` of the tables, and fill `failed` from their truth or from their audits."""
    for table, part in zip(tables, parts, strict=True):
        if failure.measure != "dice" and failure.column not in part and (required or _has_truth(part)):
            raise InputError(
                f"{table.path} has no {failure.column}. It is measured in millimetres, so only on volumes. "
                "Score them with --truth."
            )
    truthless = [table for table, part in zip(tables, parts, strict=True) if not _has_truth(part)]
    audits = _audits(truthless, class_name, required)
    labels: Labels = "audit" if audits else "true_dice" if len(truthless) < len(tables) else "none"
    if audits and len(truthless) < len(tables):
        raise InputError(
            f"{truthless[0].path} is labelled by an audit and other tables by true Dice, so a failure means something "
            "else in each. Calibrate on the tables of one kind, and check the others with `rbqe verify`."
        )
    if audits:
        parts = [_marked(part, wrong) for part, wrong in zip(parts, audits, strict=True)]
    frames = pd.concat(parts, ignore_index=True)
    if labels == "true_dice":
        known = frames[failure.column].notna()
        frames["failed"] = failure.among(frames[failure.column]).astype(float).where(known)
        if unknown := int((~known & frames["score"].notna()).sum()):
            log.warning(
                "There is no true_dice for %s. The results hold only if the labelled frames were not picked for how "
                "they or their masks look.",
                counted(unknown, "frame"),
            )
    if "truth_empty" in frames:
        frames["truth_empty"] = frames["truth_empty"].eq(True)
    _refuse_ambiguous_repeats(frames)
    return frames, labels


def _has_truth(frames: pd.DataFrame) -> bool:
    return "true_dice" in frames and bool(frames["true_dice"].notna().any())


def _audits(
    tables: Sequence[PrimaryScores], class_name: str | None, required: bool
) -> list[dict[tuple[str, str], bool]]:
    """For each table, which frames its audit marked wrong. Where labels are optional and missing, there are none."""
    try:
        if tables and class_name is not None:
            raise InputError(f"{tables[0].path} has no true_dice for {class_name!r}. Score it with --truth.")
        return audit_labels(tables) if tables else []
    except InputError as error:
        if required or isinstance(error, AuditConflictError):
            raise
        return []


def _marked(frames: pd.DataFrame, wrong: Mapping[tuple[str, str], bool]) -> pd.DataFrame:
    keys = frames[FRAME].itertuples(index=False, name=None)
    return frames.assign(failed=[float(wrong.get(key, math.nan)) for key in keys])


def _difference(
    first: PrimaryScores, second: PrimaryScores, referees: Sequence[str], signal: Signal, failure: Failure
) -> str | None:
    primaries = compare_models(first.identity(first.primary), second.identity(second.primary)).status
    if primaries == "different":
        return "their primaries have different weights, settings or outputs"
    if primaries == "unverified" and first.primary and second.primary and first.primary != second.primary:
        return f"one has the primary {first.primary!r} and the other {second.primary!r}"
    if primaries == "unverified" and first.seed and second.seed and first.seed != second.seed:
        return f"one has the seed {first.seed} and the other {second.seed}"
    for name in referees:
        if compare_models(first.identity(name), second.identity(name)).status == "different":
            return f"their referees named {name!r} have different weights, settings or outputs"
    if set(class_names(first.rows)) != set(class_names(second.rows)):
        return "they hold different classes"
    if first.meta and second.meta:
        one, other = first.meta.known_conditions, second.meta.known_conditions
        if difference := one.difference(other) or other.difference(one):
            return f"one was scored with {difference[0]} and the other with {difference[1]}"
        if one.ignore is not None and other.ignore is not None and one.ignore != other.ignore:
            return "they were scored with different labels in --ignore"
        if signal.takes("referees") and one.referees != other.referees:
            return "they were scored with different numbers of referees"
        if first.meta.signal_weights.get(signal.name) != second.meta.signal_weights.get(signal.name):
            return f"{signal.name} was fitted differently for each"
    if first.meta and second.meta and (signal.depends_on_tolerance or failure.measure == "surface_dice"):
        ours, theirs = first.meta.boundary_tolerance, second.meta.boundary_tolerance
        if ours != theirs:
            return f"one has a boundary tolerance of {ours:g} and the other of {theirs:g}"
    return None


def _refuse_ambiguous_repeats(frames: pd.DataFrame) -> None:
    """Two tables may use one name for a frame only if hashes of the pixels tell whether it is the same frame."""
    unhashed = frames[frames.duplicated(FRAME, keep=False) & (frames["image_sha256"] == "")]
    if len(unhashed):
        row = unhashed.iloc[0]
        first, second, *_ = frames[SOURCE][(frames[FRAME] == row[FRAME]).all(axis=1)]
        raise InputError(
            f"Both {first} and {second} hold the image {row['image']!r}, so it would count twice. "
            "Remove one of the rows, or, if they are different frames, score each table with its own --dataset."
        )
