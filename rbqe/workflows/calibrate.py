"""`rbqe calibrate`: from scores tables to a gate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.gate.calibration.build import build_gate, calibration_set
from rbqe.gate.calibration.cutoff import choose_cutoff
from rbqe.gate.calibration.rates import Rate
from rbqe.gate.decisions.record import reviews_path
from rbqe.gate.gate import Gate
from rbqe.gate.record import Promise
from rbqe.scores.columns import NO_REFEREE, PANEL
from rbqe.scores.meta import meta_path
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import DEFAULT_SIGNAL, signal_named

NONE = "none"
DEFAULT_OWN_SIGNAL = "soft_dice_confidence"


def calibrate(
    tables: Sequence[PrimaryScores],
    referees: Sequence[str],
    promise: Promise,
    out: Path,
    *,
    signal_name: str | None = None,
    class_name: str | None = None,
    independent_frames: bool = False,
) -> tuple[Gate, Mapping[str, Rate]]:
    """Write the gate to `out`, and return it with its rates on the frames that calibrated it."""
    inputs = [path for table in tables for path in (table.path, meta_path(table.path), reviews_path(table.path))]
    if out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"--out {out} would overwrite an input. Give a new name, such as gate.json.")
    referees = _gate_referees(tables, referees)
    signal = signal_named(signal_name or (DEFAULT_SIGNAL if referees else DEFAULT_OWN_SIGNAL))
    data = calibration_set(
        tables, referees, signal, promise, class_name=class_name, independent_frames=independent_frames
    )
    gate, rates = build_gate(data, promise, choose_cutoff(data.frames, promise))
    gate.save(out)
    if data.labels == "true_dice" and gate.dice_estimate is None:
        log.warning("The gate will not estimate Dice. That needs 13 groups with a finding and its true Dice.")
    if not gate.check_models(gate.models.primary, gate.models.referees):
        log.warning("The scores do not identify their models, so each use of this gate will be marked unverified.")
    if signal.needs == "views":
        log.warning("%s runs the primary nine times a frame, so this gate needs the model, not its masks.", signal.name)
    if signal.function is None:
        log.warning("%s is your own signal. Load its module with --plugin wherever you apply this gate.", signal.name)
    return gate, rates


def _gate_referees(tables: Sequence[PrimaryScores], named: Sequence[str]) -> list[str]:
    """Resolve `--referee`. It may be left out where the tables have one referee or none."""
    rows = [table.rows[table.rows["referee"] != NO_REFEREE] for table in tables]
    present = list(dict.fromkeys(name for part in rows for name in part["referee"].unique()))
    if list(named) == [NONE] and NONE not in present:
        return []
    if not named and len(present) <= 1:
        return present
    if list(named) == [PANEL]:
        named = list(dict.fromkeys(name for part in rows for name in part["referee"][~part["coupled"]].unique()))
    if not named or len(set(named)) < len(named):
        raise InputError(
            f"Name each referee of the gate once, with --referee. The scores have: {', '.join(present) or 'none'}."
        )
    return list(named)
