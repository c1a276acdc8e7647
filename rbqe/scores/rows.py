"""From one frame's masks to its cells of the scores table. The signals and the truth's columns are measured apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame, Mask, Masks, Prediction, has_classes, merge_classes
from rbqe.scores.classes import join_classes
from rbqe.scores.columns import NO_REFEREE, SURFACE, Row
from rbqe.signals.catalog import Signal
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, require_same_grid
from rbqe.signals.measure import measure
from rbqe.signals.overlap import overlap
from rbqe.signals.surface import surface_error


@dataclass(frozen=True)
class FrameKey:
    """Which frame a row is about. What is unknown is the empty string."""

    dataset: str
    image: str
    group: str = ""
    image_sha256: str = ""


def signal_cells(
    primary: Masks,
    referees: Mapping[str, Masks],
    signals: Iterable[Signal],
    *,
    boundary_tolerance: float = BOUNDARY_TOLERANCE,
    frame: Frame | None = None,
    repeated: Mapping[str, Row] | None = None,
    sampled_side: int | None = None,
    seconds: dict[str, dict[str, float]] | None = None,
) -> dict[str, Row]:
    """The signals, and which masks are empty, for each referee. Where there is none, the one key is `NO_REFEREE`.

    Classes are measured one at a time, since all those of a volume would not fit in memory. `sampled_side` is as in
    `Conditions`. `repeated` holds each class's signals from further passes of the primary. `seconds` gets the time of
    each signal, by referee.
    """
    wanted = [signal for signal in signals if not signal.repeats_primary]
    seconds = {} if seconds is None else seconds
    inputs: dict[str, Any] = {"boundary_tolerance": boundary_tolerance, "frame": _read_only(frame)}
    by_class = {}
    for name in _classes_of(primary, referees):
        own, *others = _of_class([primary, *referees.values()], name)
        if (ignored := _ignored([own, *others])) is not None:
            own, *others = (each.without(ignored) for each in (own, *others))
        rows = _measured(
            [each for each in wanted if not each.is_soft],
            own,
            dict(zip(referees, others, strict=True)),
            inputs,
            seconds,
        )
        if soft := [each for each in wanted if each.is_soft]:
            # The sample may miss a speck, which must not pass for an empty mask.
            if sampled_side and (sample := own.sampled(sampled_side)).empty == own.empty:
                own, others = sample, [each.sampled(sampled_side) for each in others]
            softly = _measured(soft, own, dict(zip(referees, others, strict=True)), inputs, seconds)
            rows = {referee: softly[referee] | row for referee, row in rows.items()}
        by_class[name] = {referee: row | (repeated or {}).get(name, {}) for referee, row in rows.items()}
    return _joined(by_class)


def truth_cells(
    primary: Masks, referees: Mapping[str, Masks], truth: Masks, tolerance: float = BOUNDARY_TOLERANCE
) -> dict[str, Row]:
    """The truth's columns, for each referee. The truth's classes and ignored pixels count here, and nowhere else."""
    of_models = _classes_of(primary, referees)
    names = [""]
    if any(of_models) and has_classes(truth):
        _require_shared_class(primary, truth, "the truth")
        names = list(dict.fromkeys([*of_models, *truth]))
    by_class = {}
    for name in names:
        sides = _of_class([truth, primary, *referees.values()], name)
        ignored = _ignored(sides)
        real, own, *others = (side.mask if ignored is None else side.mask & ~ignored for side in sides)
        area, pixels = int(np.count_nonzero(real)), real.size - (0 if ignored is None else np.count_nonzero(ignored))
        cells = {f"true_{column}": value for column, value in vars(overlap(own, real, area)).items()}
        cells |= {"truth_empty": area == 0, "truth_area_share": area / max(int(pixels), 1)}
        if geometry := sides[0].geometry:
            cells |= dict(zip(SURFACE, surface_error(own, real, geometry.spacing, tolerance), strict=True))
        by_class[name] = {
            referee: cells | {"referee_dice": overlap(mask, real, area).dice}
            for referee, mask in zip(referees, others, strict=True)
        } or {NO_REFEREE: cells}
    models = ("primary", "referee") if referees else ("primary",)
    unpredicted = {
        f"{model}_empty:{name}": True for name in names if name and name not in of_models for model in models
    }
    return {referee: row | unpredicted for referee, row in _joined(by_class).items()}


def _measured(
    signals: Sequence[Signal],
    own: Prediction,
    referees: Mapping[str, Prediction],
    inputs: Mapping[str, Any],
    seconds: dict[str, dict[str, float]],
) -> dict[str, Row]:
    paired = [signal for signal in signals if signal.takes("referee", "features")]
    shared = [signal for signal in signals if not signal.takes("referee", "features")]
    inputs = {**inputs, "primary": own, "referees": [referees[name] for name in sorted(referees)] or None}
    cells = {"primary_empty": own.empty} | measure(shared, **inputs, seconds=seconds.setdefault(NO_REFEREE, {}))
    return {
        name: cells
        | {"referee_empty": other.empty}
        | measure(
            paired, **inputs, referee=other, features=_read_only(other.features), seconds=seconds.setdefault(name, {})
        )
        for name, other in referees.items()
    } or {NO_REFEREE: cells}


def _classes_of(primary: Masks, referees: Mapping[str, Masks]) -> list[str]:
    """Where any model has no classes, all are merged under the empty name."""
    if not all(map(has_classes, (primary, *referees.values()))):
        return [""]
    for name, masks in referees.items():
        _require_shared_class(primary, masks, f"the referee {name!r}")
    return list(dict.fromkeys(name for masks in (primary, *referees.values()) for name in masks))


def _require_shared_class(primary: Masks, other: Masks, whose: str) -> None:
    if not set(other) & set(primary):
        raise InputError(
            f"The primary has the classes {', '.join(primary)}, but {whose} has {', '.join(other)}. "
            "Give them the same names with --classes."
        )


def _of_class(sides: Sequence[Masks], name: str) -> list[Prediction]:
    """Each side's mask of one class, which is empty where it lacks the class. The empty name stands for all of them."""
    found = []
    for masks in sides:
        if not name:
            found.append(merge_classes(masks))
        elif name in masks:
            found.append(masks[name])
        else:
            other = next(iter(masks.values()))
            found.append(other.changed(mask=np.zeros_like(other.mask), probabilities=None, confidence=None))
        require_same_grid(found[0].mask, found[-1].mask)
    return found


def _ignored(sides: Sequence[Prediction]) -> Mask | None:
    areas = [side.ignored for side in sides if side.ignored is not None]
    return reduce(np.logical_or, areas) if areas else None


def _joined(by_class: Mapping[str, dict[str, Row]]) -> dict[str, Row]:
    if "" in by_class:
        return by_class[""]
    referees = next(iter(by_class.values()))
    return {referee: join_classes({name: rows[referee] for name, rows in by_class.items()}) for referee in referees}


def _read_only(array: np.ndarray | None) -> np.ndarray | None:
    """A signal must not change what the next one sees."""
    return None if array is None else np.broadcast_to(array, array.shape)
