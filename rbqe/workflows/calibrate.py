"""`rbqe calibrate`: from a scores table to a gate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.gate.calibration.cutoff import choose_cutoff
from rbqe.gate.calibration.fitting import fit_dice_estimate, fit_drift_limits
from rbqe.gate.calibration.frames import distinct, gate_frames, trained_on, with_labels
from rbqe.gate.calibration.rates import Rate, gate_rates
from rbqe.gate.calibration.selection import Selection
from rbqe.gate.decisions import reviews_path
from rbqe.gate.gate import Gate
from rbqe.gate.record import Calibration, DiceEstimate, Models, Promise
from rbqe.scores.columns import EMPTINESS, PANEL
from rbqe.scores.meta import ScoresMeta, meta_path
from rbqe.signals.catalog import DEFAULT_SIGNAL, Signal, signal_named


def calibrate(
    selection: Selection,
    referees: Sequence[str],
    promise: Promise,
    out: Path,
    *,
    signal_name: str = DEFAULT_SIGNAL,
    class_name: str | None = None,
    independent_frames: bool = False,
) -> tuple[Gate, Mapping[str, Rate]]:
    """Write the gate to `out`, and return it with its rates on the calibration's frames."""
    inputs = (selection.path, meta_path(selection.path), reviews_path(selection.path))
    if out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"--out {out} would overwrite an input. Give a new name, such as gate.json.")
    signal, referees = signal_named(signal_name), _members(selection, referees)
    frames = gate_frames(selection, referees, signal, class_name)
    _check_frames(frames, selection, referees, promise, independent_frames)
    frames, labels = with_labels(frames, selection, promise.threshold, class_name, required=promise.bound is not None)
    listed, frames = len(frames), distinct(frames)
    if listed > len(frames):
        log.warning("%d frames repeat another's pixels and are counted once.", listed - len(frames))

    meta, grouped = selection.meta or ScoresMeta(), independent_frames or (frames["group"] != "").all()
    gate = Gate(
        signal=signal.name,
        cutoff=signal.quality(choose_cutoff(frames, promise)),
        referees=referees,
        boundary_tolerance=meta.boundary_tolerance,
        class_name=class_name,
        promise=promise,
        models=_models(selection, referees),
        drift=fit_drift_limits(frames, signal, independent_frames),
        dice_estimate=_dice_estimate(frames, signal, grouped) if labels == "true_dice" else None,
    )
    # Coverage on the frames that set the interval would show nothing.
    rates = {name: rate for name, rate in gate_rates(frames, gate).items() if name != "dice_covered"}
    calibration = Calibration(
        table=selection.path.name,
        datasets=sorted(set(frames["dataset"]) - {""}),
        frames=len(frames),
        groups=frames["group_id"].nunique() if grouped else 0,
        independent_frames=independent_frames and (frames["group"] == "").any(),
        labels=labels,
        synthetic=meta.synthetic or any(selection.identity(name).synthetic for name in (selection.primary, *referees)),
        rates={name: rate.pooled for name, rate in rates.items()},
        group_hashes=sorted(set(frames["group_id"])),
    )
    gate = gate.model_copy(update={"calibrated_on": calibration})
    gate.save(out)
    if not gate.check_models(gate.models.primary, gate.models.referees):
        log.warning("The table does not identify its models, so each use of this gate will be marked unverified.")
    if signal.name.startswith("tta_"):
        log.warning("Only `evaluate` measures %s, so `score`, `run` and Python cannot apply this gate.", signal.name)
    return gate, rates


def _members(selection: Selection, referees: Sequence[str]) -> list[str]:
    """`panel` is every uncoupled referee. A table's only referee needs no naming."""
    rows = selection.rows
    if list(referees) == [PANEL]:
        referees = list(rows["referee"][~rows["coupled"]].unique())
    elif not referees and rows["referee"].nunique() == 1:
        referees = [rows["referee"].iloc[0]]
    if not referees or len(set(referees)) < len(referees):
        names = ", ".join(rows["referee"].unique())
        raise InputError(f"Name each referee of the gate once, with --referee. {selection.path} has: {names}.")
    return list(referees)


def _check_frames(
    frames: pd.DataFrame, selection: Selection, referees: Sequence[str], promise: Promise, independent: bool
) -> None:
    if seen := trained_on(frames, selection, referees):
        raise InputError(f"{seen} A gate calibrated there would be too lenient. Use frames that no model has seen.")
    ungrouped = int((frames["group"] == "").sum())
    if ungrouped and promise.bound and not independent:
        raise InputError(
            f"{ungrouped} of the {len(frames)} frames in {selection.path} have no group. Frames of one video or "
            "patient fail together, and counting them as independent breaks the promise. Score with --groups, or "
            "pass --independent-frames if each such frame is from a different patient."
        )
    if independent and ungrouped < len(frames):
        log.warning("The table's groups are kept: --independent-frames applies only to frames without one.")
    if promise.kind == "sensitivity" and not set(EMPTINESS) <= set(selection.rows):
        raise InputError(f"--sensitivity counts only non-empty masks. Add {' and '.join(EMPTINESS)} to the table.")
    if frames["coupled"].any():
        log.warning("%r is prompted by the primary, and tends to repeat its mistakes.", referees[0])


def _models(selection: Selection, referees: Sequence[str]) -> Models:
    known = {
        name: selection.identity(name).model_copy(update={"trained_on": ()}) for name in (selection.primary, *referees)
    }
    return Models(
        primary_name=selection.primary,
        primary=known[selection.primary],
        referees={name: known[name] for name in referees},
    )


def _dice_estimate(frames: pd.DataFrame, signal: Signal, grouped: bool) -> DiceEstimate | None:
    estimate = fit_dice_estimate(frames, signal) if grouped else None
    if estimate is None:
        log.warning("The gate will give no estimated Dice: that takes 13 groups with a finding and its true Dice.")
    return estimate
