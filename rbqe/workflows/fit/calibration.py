"""From the validation's scores to the signal, the target and the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from rbqe.gate.calibration.build import build_gate, calibration_set
from rbqe.gate.calibration.choice import Candidate, Comparison, balanced_target, choose_signal
from rbqe.gate.calibration.cutoff import TargetError
from rbqe.gate.calibration.fitting import with_fitted_rule
from rbqe.gate.calibration.rates import Rate
from rbqe.gate.gate import Gate
from rbqe.gate.record import Promise
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import Signal, signal_named
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.request import FitRequest

GRADER_SIGNALS = ("learned_dice", "consensus_dice")
REFEREE_SIGNALS = ("soft_agreement", "consensus_dice")
"""For a referee that has no grader."""
OWN_SIGNALS = ("soft_dice_confidence", "confidence")


@dataclass(frozen=True)
class Calibrated:
    table: PrimaryScores
    comparison: Comparison
    refusal: str = ""
    """Why the target cannot be met. Where it was not the user's, a review share has taken its place."""
    gate: Gate | None = None
    rates: Mapping[str, Rate] = field(default_factory=dict)
    default_target: Promise | None = None
    """The target that was chosen, where the user gave none."""


def calibrate_fit(table: PrimaryScores, request: FitRequest, refusal: str = "") -> Calibrated:
    """With a `refusal`, the default target has failed on other scores of these frames, and is not tried again."""
    promise = request.promise
    # Groups are demanded only where the user asked for a promise.
    terms = promise if request.target_given else Promise(kind="review_share", level=0.5, threshold=promise.threshold)
    of_referee = GRADER_SIGNALS if GRADER_SIGNALS[0] in table.rows else REFEREE_SIGNALS
    first = signal_named(of_referee[0])
    data = calibration_set([table], [REFEREE], first, terms, independent_frames=request.independent_frames)
    # The referee merges all classes, and the scores with them. A gate without it would judge each class apart.
    names = [*of_referee, *(OWN_SIGNALS if len(request.options.classes) < 2 else ())]
    signals = [signal_named(name) for name in names if name in data.frames and data.frames[name].notna().all()]
    candidates = [candidate_of(data.frames, signal) for signal in signals]
    comparison, choice = Comparison.of(candidates), None
    if not data.grouped and promise.bound:
        refusal = "A risk can be promised only with --groups, or with --independent-frames."
    if not refusal:
        try:
            choice = choose_signal(candidates, promise)
        except TargetError as error:
            refusal = str(error)
    if choice is None and not request.target_given:
        try:
            choice = choose_signal(candidates, balanced_target(candidates, promise.threshold))
        except TargetError as error:
            refusal = str(error)
    if choice is None:
        return Calibrated(table, comparison, refusal)
    chosen = choice.candidate
    referees = [REFEREE] if chosen.uses_referee else []
    data = replace(data, signal=signal_named(chosen.name), referees=referees, frames=chosen.frames)
    tried = [signal.name for signal in signals]
    gate, rates = build_gate(data, choice.promise, choice.gate_cutoff, signals_tried=tried)
    return Calibrated(table, comparison, refusal, gate, rates, None if request.target_given else choice.promise)


def candidate_of(frames: pd.DataFrame, signal: Signal) -> Candidate:
    return Candidate(signal.name, signal.needs_referee, with_fitted_rule(frames, signal, int(signal.needs_referee)))
