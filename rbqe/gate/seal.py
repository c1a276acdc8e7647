"""The hash by which a gate notices that it was edited after its calibration."""

from typing import Any

from rbqe.core.hashing import json_sha256


def seal_of(gate: Any) -> str:
    """Stored gates hold this hash, so the list of what it covers must never change within a format version."""
    promise, models = gate.promise, [gate.models.primary, *map(gate.models.referees.get, gate.referees)]
    return json_sha256(
        [gate.signal, gate.own_signal and gate.own_signal.better, gate.cutoff, gate.referees],
        [float(gate.boundary_tolerance), gate.class_name],
        promise and [promise.kind, promise.level, promise.threshold, promise.confidence, promise.bound],
        [model and [model.weights_sha256, model.backend, model.settings] for model in models],
    )
