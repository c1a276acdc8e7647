"""A model as a source of masks, whoever wrote it."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.geometry import PixelGrid
from rbqe.core.identity import ModelIdentity, identity_of
from rbqe.core.prediction import Frame, Masks, Prediction, as_prediction, is_coupled, merge_classes
from rbqe.data.masks.binary import same_aspect, to_grid
from rbqe.data.masks.label_maps import Classes
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.sources.source import MaskSource, SourceOutput
from rbqe.predictors.processing.tta import view_masks
from rbqe.signals.tta import tta_signals

Model: TypeAlias = Callable[..., Any]
"""Maps an RGB uint8 frame to a `Prediction`, a mask, probabilities, a label map, or a dict of masks by class."""


class ModelError(RbqeError):
    """A model failed on one frame. It may work on the next."""


class NetworkSource(MaskSource):
    runs_on_frames = True

    def __init__(
        self, name: str, model: Model, classes: Classes | None = None, identity: ModelIdentity | None = None
    ) -> None:
        if not callable(model):
            raise InputError(f"A model must be callable, as from rbqe.load_predictor(path), but is {model!r}.")
        self.name, self.model, self.classes = name, model, classes or {}
        self.identity = identity or identity_of(model)
        self.coupled = is_coupled(model)
        self.concurrent = bool(getattr(model, "concurrent", False)) and not self.coupled
        # rbqe's own predictors neither draw on their frame nor reuse their arrays. Any other model may do both.
        self._trusted = type(model).__module__.startswith("rbqe.predictors.")

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        frame, start = case.frame, perf_counter()
        prompt = [merge_classes(primary).copy()] if self.coupled and primary else []
        return SourceOutput(self.predict(frame, *prompt), perf_counter() - start)

    def predict(self, frame: Frame, *prompt: Prediction) -> Masks:
        """One pass of the model, checked and on the frame's grid."""
        try:
            if self.classes and getattr(self.model, "many_classes", False):
                output = self.model.classes(frame, self.classes)  # type: ignore[attr-defined]
            else:
                output = self.model(frame if self._trusted else frame.copy(), *prompt)
            return {name: self._checked(value, frame) for name, value in self._by_class(output).items()}
        except Exception as error:  # It may be a user's own code.
            raise ModelError(error if isinstance(error, RbqeError) else f"{type(error).__name__}: {error}") from error

    def view_signals(self, case: Case, own: Masks) -> tuple[dict[str, dict[str, float]], float]:
        start, signals = perf_counter(), {}
        passes: dict[bytes, Masks] = {}

        def of_class(name: str, view: Frame) -> Prediction:
            # All classes share each view's pass.
            key = view.tobytes() if len(own) > 1 else b""
            if not key or key not in passes:
                passes[key] = self.predict(view)
            return passes[key][name]

        for name, prediction in own.items():
            views = view_masks(lambda view, name=name: of_class(name, view), case.frame, prediction.mask)  # type: ignore[misc]
            signals[name] = tta_signals(views)
        return signals, perf_counter() - start

    def identity_keys(self) -> set[Hashable]:
        model = self.model
        # Each look-up of a method makes a new object.
        itself = (id(model.__self__), id(model.__func__)) if inspect.ismethod(model) else id(model)
        return {mark for mark in (itself, self.identity.weights_sha256) if mark is not None}

    def _by_class(self, output: Any) -> Mapping[str, Any]:
        if isinstance(output, Mapping):
            if missing := [name for name in self.classes if name not in output]:
                raise InputError(f"It gave no mask for the class {missing[0]!r}.")
            if not output:
                raise InputError("It gave no mask for any class.")
            return {str(name): output[name] for name in self.classes or output}
        labels = {label for listed in self.classes.values() for label in listed}
        if labels and not isinstance(output, Prediction):
            array = np.asarray(output)
            # A mask of 0 and 255 is no label map, unless 255 is a class.
            if array.dtype.kind in "iu" and (array.max() != 255 or 255 in labels):
                return {name: np.isin(array, listed) for name, listed in self.classes.items()}
        return {next(iter(self.classes)) if len(self.classes) == 1 else "": output}

    def _checked(self, value: Any, frame: Frame) -> Prediction:
        prediction = as_prediction(value) if self._trusted else as_prediction(value).copy()
        if fault := prediction.fault:
            raise InputError(fault)
        if prediction.mask.ndim != 2 or not same_aspect(prediction.mask.shape, frame.shape):
            raise InputError(
                f"Its mask has shape {prediction.mask.shape}, but the frame has {frame.shape[:2]}. "
                "Undo any padding or stretching before you return it."
            )
        return to_grid(prediction, frame.shape[:2], self.name)
