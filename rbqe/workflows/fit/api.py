"""`rbqe.fit`, which the command calls too."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError, require_choice
from rbqe.data.masks.arrays import is_sequence
from rbqe.data.masks.options import mask_options
from rbqe.gate.calibration.target import parse_target
from rbqe.pipeline.request import named_model
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, require_boundary_tolerance
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.request import Data, FitRequest
from rbqe.workflows.fit.result import FitResult
from rbqe.workflows.fit.steps import run_fit

DEFAULT_RISK = 0.1


class NoGateError(InputError):
    """The frames allow no gate for the target. `result` says what was found."""

    def __init__(self, result: FitResult, refusal: str) -> None:
        state = "is unchanged, and keeps its earlier gate" if result.earlier_gate == "kept" else "has no gate yet"
        super().__init__(f"{refusal}\n{result.bundle} {state}. A fit with another target reuses this one's work.")
        self.result = result
        self.add_note(f"\n{result}")


def fit(
    *,
    out: str | PathLike[str],
    primary: Any = None,
    train: Any = None,
    negatives: Any = None,
    validation: Any = None,
    unlabelled: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    groups: str | PathLike[str] | None = None,
    effort: str = "quick",
    real_time: bool = False,
    weights: str | PathLike[str] = "facebook/dinov2-small",
    max_risk: float | None = None,
    sensitivity: float | None = None,
    count_misses: bool = False,
    review_share: float | None = None,
    failure: str = "dice",
    threshold: float | None = None,
    boundary_tolerance: float | None = None,
    confidence: float = 0.9,
    bound: str = "certified",
    independent_frames: bool = False,
    **reading: Any,
) -> FitResult:
    """Train a referee for a model, calibrate a gate, and write both as a bundle.

    The arguments are the options of `rbqe fit`, under the same names.

    Args:
        out: The bundle's folder.
        primary: A model's path, a function of a frame, a torch module, or the model's masks of the validation.
        train: A path, a sequence of `(frame, mask)` or `(frame, mask, group)` such as a torch `Dataset`, or a list
            of these.
        negatives: A path, or a sequence of frames with nothing to find.
        validation: As one `train`. The primary must not have learnt from it.
        reading: How masks are read, as in `classes={"liver": 1, "tumour": 2}`.

    Returns:
        What the command prints, with the `gate`, the `scores` and a table of the `classes`.
    """
    if require_choice("--effort", effort, ("quick", "full")) == "full" and real_time:
        raise InputError("--real-time makes a smaller quick referee, so it cannot be used with --effort full.")
    target_given = any(level is not None for level in (max_risk, sensitivity, review_share))
    promise = parse_target(
        max_risk if target_given else DEFAULT_RISK,
        sensitivity,
        review_share,
        failure=failure,
        threshold=threshold,
        confidence=confidence,
        bound=bound,
        count_misses=count_misses,
    )
    require_boundary_tolerance(tolerance := BOUNDARY_TOLERANCE if boundary_tolerance is None else boundary_tolerance)
    name, model = named_model(primary, "model")
    request = FitRequest(
        out=Path(out).expanduser(),
        promise=promise,
        primary=None if primary is None else ("primary" if name.casefold() == REFEREE else name, model),
        train=[_data(each, "train") for each in _several(train)],
        negatives=None if negatives is None else _data(negatives, "negatives"),
        validation=None if validation is None else _data(validation, "validation"),
        unlabelled=[_path(each, "unlabelled") for each in _several(unlabelled)],
        groups=None if groups is None else str(_path(groups, "groups")),
        target_given=target_given,
        independent_frames=independent_frames,
        effort="quick" if effort == "quick" else "full",
        real_time=real_time,
        weights=str(weights),
        boundary_tolerance=tolerance,
        options=mask_options(**reading),
    )
    result = run_fit(request)
    if result.calibrated and not result.gate:
        raise NoGateError(result, result.calibrated.refusal)
    return result


def _several(given: Any) -> Sequence[Any]:
    """A list of data sets, told from one data set by its first item, which is then no (frame, mask)."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    first: Any = given[0] if given else ""
    is_data_set = is_sequence(first) and len(first) > 0 and isinstance(first[0], tuple | list)
    return given if isinstance(first, str | PathLike) or is_data_set else [given]


def _data(given: Any, name: str) -> Data:
    return given if is_sequence(given) else _path(given, name, " or a sequence, such as a list or a torch Dataset")


def _path(given: Any, name: str, or_else: str = "") -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{name} must be a path{or_else}, but is {type(given).__name__}.")
    return Path(given).expanduser()
