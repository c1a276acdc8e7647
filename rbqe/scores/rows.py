"""From one frame's predictions to its rows of the scores table."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rbqe.core.prediction import Mask, Prediction
from rbqe.scores.columns import NO_REFEREE
from rbqe.signals.catalog import SIGNALS, Signal
from rbqe.signals.descriptors import BOUNDARY_TOLERANCE, require_same_grid
from rbqe.signals.measure import measure
from rbqe.signals.overlap import overlap

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class FrameKey:
    """Which frame a row is about. What is unknown is the empty string."""

    dataset: str
    image: str
    group: str = ""
    image_sha256: str = ""


def frame_rows(
    key: FrameKey,
    primary_name: str,
    primary: Prediction,
    referees: Mapping[str, Prediction],
    truth: Mask | None = None,
    *,
    coupled: Collection[str] = (),
    boundary_tolerance: float = BOUNDARY_TOLERANCE,
    signals: Iterable[Signal] | None = None,
) -> list[Row]:
    """One row for each referee, or a single row where there is none. By default all signals are measured."""
    wanted = [signal for signal in (SIGNALS.values() if signals is None else signals) if signal.needs != "views"]
    own, paired = ([signal for signal in wanted if signal.needs_referee == needed] for needed in (False, True))
    shared = vars(key) | {"primary": primary_name, "primary_empty": primary.empty}
    shared |= measure(own, primary, boundary_tolerance=boundary_tolerance)
    if truth is not None:
        shared |= {f"true_{name}": value for name, value in vars(overlap(primary.mask, truth)).items()}
        area = int(np.count_nonzero(truth))
        pixels = truth.size - (0 if primary.ignored is None else int(np.count_nonzero(primary.ignored)))
        shared |= {"truth_empty": area == 0, "truth_area_share": area / max(pixels, 1)}
    for referee in referees.values():
        require_same_grid(primary.mask, referee.mask)
    return [
        shared
        | {"referee": name, "coupled": name in coupled, "referee_empty": referee.empty}
        | measure(paired, primary, referee, boundary_tolerance=boundary_tolerance)
        | ({} if truth is None else {"referee_dice": overlap(referee.mask, truth).dice})
        for name, referee in referees.items()
    ] or [shared | {"referee": NO_REFEREE, "coupled": False}]
