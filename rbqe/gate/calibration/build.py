"""From scores tables to a calibrated gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.gate.calibration.expected import expected_values, usual_values
from rbqe.gate.calibration.fitting import (
    fit_class_estimates,
    fit_class_rule,
    fit_dice_estimate,
    fit_drift_limits,
    fit_failure_estimate,
    fit_share_limits,
    fit_unfamiliarity_drift,
    fit_unfamiliarity_limit,
    with_fitted_rule,
)
from rbqe.gate.calibration.frames import distinct, gate_frames, gate_reasons, trained_on
from rbqe.gate.calibration.misses import absence_cutoff
from rbqe.gate.calibration.rates import gate_rates
from rbqe.gate.calibration.tables import Labels, labelled_frames, require_alike
from rbqe.gate.gate import Gate
from rbqe.gate.record import Calibration, ClassRule, Models, Promise
from rbqe.gate.verdicts import NOTHING_FOUND, VERDICT_OF
from rbqe.scores.classes import class_names
from rbqe.scores.columns import EMPTINESS
from rbqe.scores.conditions import Conditions
from rbqe.scores.meta import ScoresMeta
from rbqe.scores.primary import PrimaryScores
from rbqe.signals.catalog import Signal


@dataclass(frozen=True)
class CalibrationSet:
    """The distinct frames of some tables, as a gate with these referees and this signal would see them."""

    tables: Sequence[PrimaryScores]
    referees: Sequence[str]
    signal: Signal
    frames: pd.DataFrame
    labels: Labels
    class_name: str | None = None
    independent_frames: bool = False
    classes: ClassRule | None = None

    @property
    def grouped(self) -> bool:
        """Whether it is known which frames belong together."""
        return self.independent_frames or bool((self.frames["group"] != "").all())


def calibration_set(
    tables: Sequence[PrimaryScores],
    referees: Sequence[str],
    signal: Signal,
    promise: Promise,
    *,
    class_name: str | None = None,
    independent_frames: bool = False,
) -> CalibrationSet:
    """Join the tables, and refuse frames on which the promise would not hold."""
    require_alike(tables, referees, signal, promise.failure)
    parts = [gate_frames(table, referees, signal, class_name) for table in tables]
    for table, part in zip(tables, parts, strict=True):
        _check_table(table, part, referees, promise, independent_frames)
    listed, labels = labelled_frames(tables, parts, promise.failure, class_name, required=promise.bound is not None)
    frames = distinct(listed)
    if len(frames) < len(listed):
        log.warning("Frames with the same pixels count once, which leaves %d of the %d.", len(frames), len(listed))
    if independent_frames and (frames["group"] != "").any():
        log.warning("The groups in the scores are kept: --independent-frames applies only to frames without a group.")
    if referees and frames["coupled"].any():
        log.warning("%r is prompted by the primary, and tends to repeat its mistakes.", referees[0])
    rule = fit_class_rule(frames, len(class_names(tables[0].rows)) > 1, signal)
    frames = with_fitted_rule(frames, signal, len(referees), rule)
    return CalibrationSet(tables, referees, signal, frames, labels, class_name, independent_frames, rule)


def build_gate(
    data: CalibrationSet, promise: Promise, gate_cutoff: float, *, signals_tried: Sequence[str] = ()
) -> Gate:
    """The gate with a cutoff from `choose_cutoff`."""
    frames, signal = data.frames, data.signal
    metas = [table.meta for table in data.tables if table.meta] or [ScoresMeta()]
    estimable = data.labels == "true_dice"
    gate = Gate(
        signal=signal.name,
        cutoff=signal.gate_score(gate_cutoff),
        referees=list(data.referees),
        boundary_tolerance=metas[0].boundary_tolerance,
        class_name=data.class_name,
        conditions=_conditions(data),
        classes=data.classes,
        unfamiliar_above=fit_unfamiliarity_limit(frames, signal),
        absence_cutoff=absence_cutoff(frames, promise, gate_cutoff),
        own_signal=next((meta.own_signals[signal.name] for meta in metas if signal.name in meta.own_signals), None),
        promise=promise,
        models=_models(data),
        dice_estimate=fit_dice_estimate(frames, signal, data.grouped) if estimable else None,
        failure_estimate=fit_failure_estimate(frames, signal, promise.failure if estimable else None),
        class_estimates=fit_class_estimates(frames, signal, data.grouped)
        if estimable and data.classes and data.classes.apart
        else {},
    )
    if gate.conditions:
        gate.check_conditions(gate.conditions)
    # Coverage on the frames that set the interval would show nothing.
    rates = {name: rate for name, rate in gate_rates(frames, gate).items() if name != "dice_covered"}
    models = (gate.models.primary, *gate.models.referees.values())
    calibration = Calibration(
        table=", ".join(table.path.name for table in data.tables),
        datasets=sorted(set(frames["dataset"]) - {""}),
        frames=len(frames),
        groups=frames["group_id"].nunique() if data.grouped else 0,
        independent_frames=data.independent_frames and (frames["group"] == "").any(),
        labels=data.labels,
        synthetic=any(meta.synthetic for meta in metas) or any(model.synthetic for model in models),
        volumes=any(meta.volumes for meta in metas),
        rates={name: rate.pooled for name, rate in rates.items()},
        counts={name: rate.counted for name, rate in rates.items()},
        group_hashes=sorted(set(frames["group_id"])),
        folds=max(meta.folds for meta in metas) if data.referees else 0,
        signals_tried=list(signals_tried),
    )
    reason = gate_reasons(frames, gate)
    drift = fit_drift_limits(frames[reason.map(VERDICT_OF) != NOTHING_FOUND], signal, data.independent_frames)
    shares = fit_share_limits(frames, reason, data.independent_frames)
    drift += [limit for limit in shares if limit.of != "unfamiliar" or gate.unfamiliar_above is not None]
    if gate.unfamiliar_above is not None:
        drift += fit_unfamiliarity_drift(frames, data.independent_frames)
    usual = usual_values(expected_values(frames, gate), frames["group_id"] if data.grouped else None)
    return gate.model_copy(update={"calibrated_on": calibration, "drift": drift, "usual": usual})


def _check_table(
    table: PrimaryScores, frames: pd.DataFrame, referees: Sequence[str], promise: Promise, independent: bool
) -> None:
    if seen := trained_on(frames, table, referees):
        raise InputError(f"{seen} A gate calibrated on them would be too lenient. Use frames that no model has seen.")
    ungrouped = int((frames["group"] == "").sum())
    if ungrouped and promise.bound and not independent:
        raise InputError(
            f"{ungrouped} of the {len(frames)} frames in {table.path} have no group. Frames of one video or patient "
            "fail together, and counting them as independent breaks the promise. Give each frame's patient with "
            "--groups when you score, or pass --independent-frames if each frame is from a different patient."
        )
    if (
        promise.bound
        and table.meta
        and table.meta.format_version < 3
        and table.meta.reading.ignore
        and table.meta.truths
    ):
        raise InputError(
            f"{table.path} was scored with --ignore by an earlier rbqe, in which the truth's ignored pixels changed "
            "the signals. A promise on those would not hold in deployment. Score the frames again."
        )
    needed = EMPTINESS if referees else EMPTINESS[:1]
    if promise.kind == "sensitivity" and not set(needed) <= set(table.rows):
        raise InputError(
            f"--sensitivity tells wrong masks from missed objects, so {table.path} needs the columns "
            f"{' and '.join(needed)}. Add them, or use another target."
        )


def _conditions(data: CalibrationSet) -> Conditions | None:
    if not (known := [table.meta.known_conditions for table in data.tables if table.meta]):
        return None
    conditions = Conditions.joined(known)
    if data.classes and data.classes.apart and not conditions.classes:
        # The files named the classes, which a table of an earlier format does not record.
        return conditions.model_copy(update={"classes": None})
    return conditions


def _models(data: CalibrationSet) -> Models:
    def best_known(identities: list[ModelIdentity]) -> ModelIdentity:
        known = max(identities, key=lambda identity: identity.weights_sha256 is not None)
        return known.model_copy(update={"trained_on": ()})

    return Models(
        primary_name=next((table.primary for table in data.tables if table.primary), ""),
        primary=best_known([table.identity(table.primary) for table in data.tables]),
        referees={name: best_known([table.identity(name) for table in data.tables]) for name in data.referees},
    )
