"""The hash by which a gate notices that it was edited after its calibration."""

from typing import Any

from rbqe.core.hashing import json_sha256


def seal_of(gate: Any, format_version: int) -> str:
    """Stored gates hold this hash, so the list of what it covers must never change within a format version."""
    promise, models = gate.promise, [gate.models.primary, *map(gate.models.referees.get, gate.referees)]
    covered = [
        [gate.signal, gate.own_signal and gate.own_signal.better, gate.cutoff, gate.referees],
        [float(gate.boundary_tolerance), gate.class_name],
        promise and [promise.kind, promise.level, promise.threshold, promise.confidence, promise.bound],
        [model and [model.weights_sha256, model.backend, model.settings] for model in models],
    ]
    if format_version >= 3:
        # A field that a later version adds has a default, and so leaves this hash alone.
        covered.append([part and part.model_dump(exclude_defaults=True) for part in (gate.conditions, gate.classes)])
    if gate.unfamiliar_above is not None:
        covered.append([gate.unfamiliar_above])
    if gate.absence_cutoff is not None or (promise and promise.counts_misses):
        covered.append([gate.absence_cutoff, promise and promise.counts_misses])
    if promise and promise.measure != "dice":
        covered.append([promise.measure])
    if gate.signal_weights:
        covered.append([gate.signal_weights])
    return json_sha256(*covered)
