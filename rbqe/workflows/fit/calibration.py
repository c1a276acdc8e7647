"""From the validation's scores to the signal, the target and the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rbqe.gate.calibration.build import build_gate, calibration_set
from rbqe.gate.calibration.choice import Candidate, Choice, Comparison, balanced_target, choose_signal
from rbqe.gate.calibration.cutoff import TargetError, target_option
from rbqe.gate.calibration.frames import with_signal
from rbqe.gate.calibration.rates import Rate
from rbqe.gate.calibration.selection import Selection
from rbqe.gate.gate import Gate
from rbqe.gate.record import Promise
from rbqe.signals.catalog import signal_named
from rbqe.workflows.fit.request import REFEREE, FitRequest

REFEREE_SIGNALS = ("soft_agreement", "pooled_agreement")
OWN_SIGNALS = ("soft_dice_confidence", "confidence")


@dataclass(frozen=True)
class Calibrated:
    """Holds either a gate with its rates, or the reason why there is none."""

    comparison: Comparison
    gate: Gate | None = None
    rates: Mapping[str, Rate] | None = None
    refusal: str = ""
    chosen_target: str = ""
    """Which target was chosen for the user, and why."""


def calibrate_fit(table: Selection, request: FitRequest, folds: int) -> Calibrated:
    promise = request.promise
    # Groups are demanded only where the user asked for a promise.
    terms = promise if request.target_given else Promise(kind="review_share", level=0.5, threshold=promise.threshold)
    first = signal_named(REFEREE_SIGNALS[0])
    data = calibration_set([table], [REFEREE], first, terms, independent_frames=request.independent_frames)
    # The referee merges all classes, and the scores with them. A gate without it would judge each class apart.
    names = [*REFEREE_SIGNALS, *(OWN_SIGNALS if len(request.options.classes) < 2 else ())]
    signals = [signal_named(name) for name in names if name in data.frames and data.frames[name].notna().all()]
    candidates = [
        Candidate(signal.name, signal.needs_referee, with_signal(data.frames, signal, signal.needs_referee))
        for signal in signals
    ]
    comparison = Comparison.of(candidates)
    try:
        if request.target_given:
            choice, chosen_target = choose_signal(candidates, promise), ""
        else:
            choice, chosen_target = _default_choice(candidates, promise, data.grouped)
    except TargetError as error:
        return Calibrated(comparison, refusal=str(error))
    chosen = choice.candidate
    data = replace(
        data, signal=signal_named(chosen.name), referees=[REFEREE] * chosen.uses_referee, frames=chosen.frames
    )
    gate, rates = build_gate(
        data,
        choice.promise,
        choice.gate_cutoff,
        folds=folds if chosen.uses_referee else 0,
        signals_tried=[signal.name for signal in signals],
    )
    return Calibrated(comparison, gate, rates, chosen_target=chosen_target)


def _default_choice(candidates: list[Candidate], usual: Promise, grouped: bool) -> tuple[Choice, str]:
    """The usual risk where it can be promised, and otherwise a review share, which promises nothing."""
    obstacle = "A risk can be promised only with --groups, or with --independent-frames."
    if grouped:
        try:
            return choose_signal(candidates, usual), f"No target was given, so fit chose {target_option(usual)}."
        except TargetError as error:
            obstacle = str(error).splitlines()[0]
    share = balanced_target(candidates, usual.threshold)
    why = (
        f"No target was given, so fit chose {target_option(share)}, which best separates failures from good masks here."
    )
    return choose_signal(candidates, share), f"{why}\n{obstacle}"
