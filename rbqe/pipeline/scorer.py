"""Asking a primary and its referees about one frame, whoever wrote them."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Frame, Prediction, as_prediction, is_coupled
from rbqe.data.masks.binary import same_aspect, to_grid

Model: TypeAlias = Callable[..., Any]
"""Maps a frame to a `Prediction`, a mask or probabilities. One with `concurrent = True` may run in another thread,
at the same time as the others."""


class FrameError(RbqeError):
    """One frame could not be checked. The next may be."""


@dataclass(frozen=True, eq=False)
class Answers:
    primary: Prediction
    referees: dict[str, Prediction]
    seconds: tuple[float, ...] = ()
    """The primary's time, then each referee's."""


class Asker:
    """Runs the models of a frame, side by side where they allow it."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(thread_name_prefix="rbqe-referee")

    def __call__(self, frame: Frame, primary: Model, referees: Mapping[str, Model]) -> Answers:
        _require_frame(frame)
        started = {
            name: self._threads.submit(_ask, f"The referee {name!r}", model, frame)
            for name, model in referees.items()
            if getattr(model, "concurrent", False) and not is_coupled(model)
        }
        try:
            drawn, seconds = _ask("The primary", primary, frame)
            answers = {
                name: started[name].result() if name in started else _ask(f"The referee {name!r}", model, frame, drawn)
                for name, model in referees.items()
            }
        finally:
            # After a failure too, no model may still be busy when the next frame comes.
            wait(started.values())
        return Answers(
            drawn,
            {name: prediction for name, (prediction, _) in answers.items()},
            (seconds, *(taken for _, taken in answers.values())),
        )


def require_independent(primary: Model, referees: Mapping[str, Model]) -> None:
    weights = identity_of(primary).weights_sha256
    for name, referee in referees.items():
        if referee is primary or (weights and identity_of(referee).weights_sha256 == weights):
            raise InputError(
                f"The referee {name!r} has the same weights as the primary, so it would agree with every mistake. "
                "Use a model that was trained independently."
            )


def _require_frame(frame: object) -> None:
    if not isinstance(frame, np.ndarray):
        raise FrameError(f"A frame must be a NumPy array, but is {type(frame).__name__}.")
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
        raise FrameError(f"A frame must be RGB uint8, height × width × 3, but is {frame.dtype} of shape {frame.shape}.")


def _ask(who: str, model: Model, frame: Frame, primary: Prediction | None = None) -> tuple[Prediction, float]:
    start = perf_counter()
    # A user's function may draw on its frame, which the next model must not see.
    own = np.ascontiguousarray(frame) if hasattr(model, "identity") else frame.copy()
    try:
        prediction = as_prediction(model(own, primary) if is_coupled(model) else model(own))
        if not same_aspect(prediction.mask.shape, frame.shape):
            raise InputError(
                f"Its mask has shape {prediction.mask.shape}, but the frame has {frame.shape[:2]}. "
                "Undo any padding or stretching before you return it."
            )
        prediction = to_grid(prediction, (frame.shape[0], frame.shape[1]), who)
    except Exception as error:
        cause = str(error) if isinstance(error, RbqeError) else f"{type(error).__name__}: {error}"
        raise FrameError(f"{who} failed. {cause}") from error
    return prediction, perf_counter() - start
