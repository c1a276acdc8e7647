"""From the validation's scores to the signal, the target and the gate."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from rbqe.gate.calibration.build import build_gate, calibration_set
from rbqe.gate.calibration.choice import Candidate, Comparison, balanced_target, choose_signal
from rbqe.gate.calibration.cutoff import TargetError
from rbqe.gate.calibration.fitting import with_fitted_rule
from rbqe.gate.gate import Gate
from rbqe.gate.record import Promise
from rbqe.scores.classes import select_class
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import Signal, signal_named
from rbqe.stats.roc import roc_auc
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.request import FitRequest

GRADER_SIGNALS = ("learned_dice", "consensus_dice")
REFEREE_SIGNALS = ("soft_agreement", "consensus_dice")
"""For a referee that has no grader."""
SURFACE_SIGNALS = ("boundary_agreement",)
OWN_SIGNALS = ("soft_dice_confidence", "confidence")


@dataclass(frozen=True)
class Calibrated:
    table: PrimaryScores
    comparison: Comparison
    refusal: str = ""
    """Why the target cannot be met. Where it was not the user's, a review share has taken its place."""
    gate: Gate | None = None
    default_target: Promise | None = None
    """The target that was chosen, where the user gave none."""
    classes: pd.DataFrame | None = None


def calibrate_fit(table: PrimaryScores, request: FitRequest, refusal: str = "") -> Calibrated:
    """With a `refusal`, the default target has failed on other scores of these frames, and is not tried again."""
    promise = request.promise
    # Groups are demanded only where the user asked for a promise.
    terms = promise if request.target_given else Promise(kind="review_share", level=0.5, **promise.failure._asdict())
    of_referee = GRADER_SIGNALS if GRADER_SIGNALS[0] in table.rows else REFEREE_SIGNALS
    first = signal_named(of_referee[0])
    data = calibration_set([table], [REFEREE], first, terms, independent_frames=request.independent_frames)
    names = [*of_referee, *(SURFACE_SIGNALS if promise.measure != "dice" else ()), *OWN_SIGNALS]
    signals = [signal_named(name) for name in names if name in data.frames and data.frames[name].notna().all()]
    candidates = [candidate_of(data.frames, signal) for signal in signals]
    comparison, choice = Comparison.of(candidates), None
    classes = _class_table(comparison, request) if request.classes else None
    if request.classes:
        # A model that swaps two classes is as confident as ever.
        candidates = [candidate for candidate in candidates if candidate.uses_referee]
    if not data.grouped and promise.bound:
        refusal = "A risk can be promised only with --groups, or with --independent-frames."
    if not refusal:
        try:
            choice = choose_signal(candidates, promise)
        except TargetError as error:
            refusal = str(error)
    if choice is None and not request.target_given:
        try:
            choice = choose_signal(candidates, balanced_target(candidates, promise.failure))
        except TargetError as error:
            refusal = str(error)
    if choice is None:
        return Calibrated(table, comparison, refusal, classes=classes)
    chosen = choice.candidate
    referees = [REFEREE] if chosen.uses_referee else []
    data = replace(data, signal=signal_named(chosen.name), referees=referees, frames=chosen.frames)
    gate = build_gate(data, choice.promise, choice.gate_cutoff, signals_tried=[each.name for each in candidates])
    return Calibrated(table, comparison, refusal, gate, None if request.target_given else choice.promise, classes)


def candidate_of(frames: pd.DataFrame, signal: Signal) -> Candidate:
    return Candidate(signal.name, signal.needs_referee, with_fitted_rule(frames, signal, int(signal.needs_referee)))


def _class_table(comparison: Comparison, request: FitRequest) -> pd.DataFrame:
    """Each class's failures and mean Dice, and the AUCs where the primary found it."""
    rows, failure = {}, request.promise.failure
    for name in request.classes:
        own = select_class(comparison.ranked[0].frames, name).dropna(subset=failure.column)
        failed, found, holding = failure.among(own[failure.column]), ~own["primary_empty"], own[~own["truth_empty"]]
        aucs = {
            title: roc_auc(failed[found], -own[side.name][found]) if side and side.name in own else math.nan
            for title, side in (("auc_referee", comparison.with_referee), ("auc_own", comparison.without_referee))
        }
        rows[name] = {"failures": int(failed.sum()), **holding[["true_dice", "referee_dice"]].mean(), **aucs}
    return pd.DataFrame.from_dict(rows, orient="index")
