"""How caches, tables and gates tell one model from another, and whether a model gives the same answers elsewhere."""

import hashlib
import json
import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

Probe: TypeAlias = dict[str, tuple[float | None, ...]]
"""Named series of a network's raw outputs on fixed synthetic frames. None stands for a value that was not computed."""

PROBE_TOLERANCES = {"maps": 0.01, "prototypes": 0.03, "scores": 0.05, "int8_maps": 0.15}
"""The relative error that each series may have. The first three lie between those of bf16 and of int8. A network that
runs in int8 rounds differently on each kind of CPU (see docs/models.md)."""
_LEAST_VALUES = 8
_LEAST_RANGE = 0.01


class ModelIdentity(BaseModel):
    """What is known of a model. A field is None where it is unknown, as for a folder of precomputed masks."""

    model_config = ConfigDict(frozen=True)

    origin: str = "unknown"
    """The network and its weights in words, shown in every output. It holds no path."""
    family: str | None = None
    """The architecture, such as `yolo`. Two models of one family form the same-architecture control."""
    weights_sha256: str | None = None
    settings: dict[str, str | int | float | bool | list[float]] = {}
    """All else that changes the mask: input size, normalisation, detection confidence."""
    backend: str | None = None
    """The engine and its precision, such as `torch-cpu-fp32`."""
    stand_in: bool = False
    """The weights are not those that the model's name suggests."""
    synthetic: bool = False
    trained_on: tuple[str, ...] = ()
    """`short_hash` of the `image_sha256` of each frame that the model was trained or selected on."""
    probe: Probe = {}
    """Measured when the model is loaded. Its last digits may differ between two loads, so it belongs in no hash."""

    @property
    def key(self) -> str:
        """A hash of all that decides the model's masks, for caches and for resuming."""
        fields = self.model_dump(include={"family", "weights_sha256", "settings", "backend"})
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class ModelComparison:
    """Whether a model may take the place of the one that a gate was calibrated with."""

    status: Literal["same", "equivalent", "unverified", "different"]
    """`equivalent` is the same model on another backend, measured to give the same answers. `unverified` means that
    nothing is known to differ, but that too little is known, as of a function or a folder of masks."""
    message: str
    """Whole sentences about the model, with the remedy where there is one."""


@dataclass(frozen=True)
class ProbeDifference:
    error: float
    tolerance: float

    @property
    def acceptable(self) -> bool:
        return self.error <= self.tolerance


def identity_of(predictor: object) -> ModelIdentity:
    identity = getattr(predictor, "identity", None)
    return identity if isinstance(identity, ModelIdentity) else ModelIdentity()


def compare_models(calibrated: ModelIdentity, given: ModelIdentity, role: str = "The model") -> ModelComparison:
    """Compare a model with the one that a gate was calibrated with. A model and its `rbqe export` are the same.

    >>> laptop = ModelIdentity(weights_sha256="1f", backend="openvino-cpu-bf16")
    >>> compare_models(laptop, laptop).status, compare_models(laptop, ModelIdentity()).status
    ('same', 'unverified')
    >>> compare_models(laptop, laptop.model_copy(update={"weights_sha256": "2e"})).status
    'different'
    """
    if difference := _known_difference(calibrated, given):
        return ModelComparison(
            "different",
            f"{role} differs from the one that this gate was calibrated with: {difference}. "
            "Use the same model, or score labelled frames with this one and calibrate again.",
        )
    if calibrated.backend and given.backend and (comparison := _compare_answers(calibrated, given, role)):
        return comparison
    if all(model.weights_sha256 and model.backend for model in (calibrated, given)):
        return ModelComparison("same", f"{role} is the one that this gate was calibrated with.")
    return ModelComparison("unverified", f"{role} cannot be confirmed as the one that this gate was calibrated with.")


def probe_difference(first: Probe, second: Probe) -> ProbeDifference | None:
    """The relative error ‖first − second‖ / ‖first‖ of the series that comes nearest its tolerance, or furthest past.

    It is None where agreement shows nothing: a probe is missing, or the outputs are the same on every frame, as those
    of a broken backend might be too.
    """
    differences, varies = [], False
    for name, tolerance in PROBE_TOLERANCES.items():
        pairs = zip(first.get(name, ()), second.get(name, ()), strict=False)
        known = [(one, other) for one, other in pairs if one is not None and other is not None]
        if len(known) >= _LEAST_VALUES:
            ours, theirs = zip(*known, strict=True)
            varies |= max(ours) - min(ours) > _LEAST_RANGE
            error = math.dist(ours, theirs) / max(math.hypot(*ours), _LEAST_RANGE)
            differences.append(ProbeDifference(error, tolerance))
    worst = max(differences, key=lambda each: each.error / each.tolerance, default=None)
    return worst if worst and (varies or not worst.acceptable) else None


def _known_difference(calibrated: ModelIdentity, given: ModelIdentity) -> str | None:
    if calibrated.family and given.family and calibrated.family != given.family:
        return f"its family is {given.family}, not {calibrated.family}"
    if calibrated.weights_sha256 and given.weights_sha256 and calibrated.weights_sha256 != given.weights_sha256:
        return f"its weights_sha256 is {given.weights_sha256[:16]}, not {calibrated.weights_sha256[:16]}"
    if calibrated.settings and given.settings and calibrated.settings != given.settings:
        then, now = calibrated.settings, given.settings
        changes = [f"{key} {now.get(key)}, not {then.get(key)}" for key in then | now if then.get(key) != now.get(key)]
        return f"its settings have {'; '.join(changes)}"
    return None


def _compare_answers(calibrated: ModelIdentity, given: ModelIdentity, role: str) -> ModelComparison | None:
    """None where the backend is the same, and nothing shows that it answers differently."""
    difference, moved = probe_difference(calibrated.probe, given.probe), calibrated.backend != given.backend
    where = f"{role} runs on the backend {given.backend}, and this gate was calibrated on {calibrated.backend}."
    remedy = f"Run it on {calibrated.backend}, or" if moved else "If that does not help,"
    remedy += " score labelled frames on this machine and calibrate again."
    if difference is None:
        unknown = "There are no test outputs that would show whether the two give the same answers."
        return ModelComparison("different", f"{where} {unknown} {remedy}") if moved else None
    measured = f"outputs on synthetic test frames differ by {difference.error:.2%}"
    allowed = f"up to {difference.tolerance:.0%} is allowed"
    if not difference.acceptable:
        lead = f"{where} Their" if moved else f"{role} does not answer as it did at this gate's calibration. Its"
        damage = "The model's file may be damaged, so first copy it again."
        return ModelComparison("different", f"{lead} {measured}, and only {allowed}. {damage} {remedy}")
    if moved:
        return ModelComparison("equivalent", f"{where} The gate still applies: their {measured}, and {allowed}.")
    return None
