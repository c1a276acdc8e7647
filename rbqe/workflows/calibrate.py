"""`rbqe.calibrate`, which the command calls too: from scores tables to a gate."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import as_list
from rbqe.gate.calibration.build import CalibrationSet, build_gate, calibration_set
from rbqe.gate.calibration.cutoff import choose_cutoff
from rbqe.gate.calibration.tables import read_calibration_tables
from rbqe.gate.calibration.target import parse_target
from rbqe.gate.decisions.record import reviews_path
from rbqe.gate.gate import Gate
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME
from rbqe.scores.columns import NO_REFEREE, PANEL
from rbqe.scores.meta import meta_path
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import DEFAULT_SIGNAL, signal_named
from rbqe.signals.plugins import load_plugins
from rbqe.workflows.bundle import write_gate_page

NONE = "none"
DEFAULT_OWN_SIGNAL = "soft_dice_confidence"


def calibrate(
    scores: Any,
    *,
    out: str | PathLike[str] | None = None,
    referee: str | Sequence[str] | None = None,
    signal: str | None = None,
    max_risk: float | None = None,
    sensitivity: float | None = None,
    count_misses: bool = False,
    review_share: float | None = None,
    failure: str = "dice",
    threshold: float | None = None,
    confidence: float = 0.9,
    bound: str = "certified",
    independent_frames: bool = False,
    class_name: str | None = None,
    primary: str | None = None,
    seed: int | None = None,
    plugin: str | Sequence[str] | None = None,
) -> Gate:
    """Choose the cutoff that meets a risk, a sensitivity or a review budget.

    The keyword arguments are the options of `rbqe calibrate`, under the same names. `class_name` is `--class`.

    Args:
        scores: A scores table's path, a DataFrame from `rbqe.score`, or a list of these.
        out: Where to write the gate, if anywhere.

    Returns:
        The gate, which prints as the command's summary.
    """
    terms: dict[str, Any] = {"failure": failure, "threshold": threshold, "confidence": confidence, "bound": bound}
    promise = parse_target(max_risk, sensitivity, review_share, **terms, count_misses=count_misses)
    load_plugins(as_list(plugin))
    tables = read_calibration_tables(as_list(scores), primary, seed)
    inputs = [path for table in tables for path in (table.path, meta_path(table.path), reviews_path(table.path))]
    if out is not None and Path(out).resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"--out {out} would overwrite an input. Give a new name, such as gate.json.")
    referees = _gate_referees(tables, as_list(referee))
    chosen = signal_named(signal or (DEFAULT_SIGNAL if referees else DEFAULT_OWN_SIGNAL))
    data = calibration_set(
        tables, referees, chosen, promise, class_name=class_name, independent_frames=independent_frames
    )
    gate = build_gate(data, promise, choose_cutoff(data.frames, promise))
    if out is not None:
        gate.save(out)
        if Path(out).name == GATE_NAME and Path(out).with_name(MANIFEST_NAME).is_file():
            write_gate_page(gate, Path(out).parent)
    _warn_of_limits(gate, data)
    return gate


def _warn_of_limits(gate: Gate, data: CalibrationSet) -> None:
    signal = data.signal
    if not gate.check_models(gate.models.primary, gate.models.referees):
        log.warning("The scores do not identify their models, so each use of this gate will be marked unverified.")
    if signal.repeats_primary:
        log.warning("%s runs the primary many times a frame, so this gate needs the model, not its masks.", signal.name)
    if signal.function is None:
        log.warning("%s is your own signal. Load its module with --plugin wherever you apply this gate.", signal.name)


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
