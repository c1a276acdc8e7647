"""A model as a source of masks, whoever wrote it."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.geometry import PixelGrid
from rbqe.core.identity import ModelIdentity, identity_of
from rbqe.core.prediction import Frame, Masks, Prediction, is_coupled, merge_classes
from rbqe.data.masks.answers import as_masks
from rbqe.data.masks.binary import same_aspect, to_grid
from rbqe.data.masks.label_maps import Classes, Label
from rbqe.pipeline.cases.case import Case, copied
from rbqe.pipeline.sources.source import ClassSignals, MaskSource, SourceOutput
from rbqe.predictors.processing.tta import view_masks
from rbqe.signals.catalog import Needs
from rbqe.signals.ensemble import DROPOUT_PASSES, dropout_signals
from rbqe.signals.tta import tta_signals


class ModelError(RbqeError):
    """A model failed on one frame. It may work on the next."""


class NetworkSource(MaskSource):
    runs_on_frames = True

    def __init__(
        self,
        name: str,
        model: Any,
        classes: Classes,
        ignore: Sequence[Label] = (),
        identity: ModelIdentity | None = None,
    ) -> None:
        if not callable(model):
            raise InputError(f"A model must be callable, as from rbqe.load_predictor(path), but is {model!r}.")
        self.name, self.model, self.classes, self.ignore = name, model, classes, ignore
        self.identity = identity or identity_of(model)
        self.coupled, self.neighbours = is_coupled(model), bool(getattr(model, "neighbours", False))
        self.concurrent = bool(getattr(model, "concurrent", False)) and not self.coupled
        # rbqe's own predictors neither draw on their frame nor reuse their arrays. Any other model may do both.
        self._trusted = type(model).__module__.startswith(("rbqe.predictors.", "rbqe.workflows.fit."))
        self.reentrant = self._trusted and (self.identity.backend or "").startswith(("openvino", "onnxruntime"))
        self._many_classes = bool(classes) and getattr(model, "many_classes", False)
        if self._many_classes or not self._trusted:
            self.chosen_classes = {name: labels for name, labels in classes.items() if labels}

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        frame, start = case.frame, perf_counter()
        prompt = [merge_classes(primary).copy()] if self.coupled and primary else []
        return SourceOutput(self.predict(frame, *prompt, given=case.read_given), perf_counter() - start)

    def predict(self, frame: Frame, *prompt: Prediction, given: Callable[[], Any] | None = None) -> Masks:
        """One pass of the model, checked and on the frame's grid."""
        try:
            if self._many_classes:
                output = self.model.classes(frame, self.classes)
            else:
                output = self.model(frame if self._trusted else copied(given() if given else frame), *prompt)
            masks = as_masks(output, self.classes, self.ignore)
            return {name: self._checked(prediction, frame) for name, prediction in masks.items()}
        except Exception as error:  # It may be a user's own code.
            raise ModelError(error if isinstance(error, RbqeError) else f"{type(error).__name__}: {error}") from error

    def expect_callers(self, count: int) -> None:
        if expect := getattr(getattr(self.model, "engine", None), "expect_callers", None):
            expect(count)

    def can_repeat(self, needs: Needs) -> bool:
        return needs == "views" or bool(self._dropout_passes)

    def repeat(self, needs: Needs, case: Case, own: Masks) -> tuple[ClassSignals, float]:
        start = perf_counter()
        signals = self._view_signals(case, own) if needs == "views" else self._dropout_signals(case, own)
        return signals, perf_counter() - start

    @cached_property
    def _dropout_passes(self) -> list["NetworkSource"]:
        from rbqe.predictors.dropout import dropout_passes

        passes = dropout_passes(self.model, DROPOUT_PASSES)
        return [NetworkSource(self.name, each, self.classes, self.ignore) for each in passes]

    def _dropout_signals(self, case: Case, own: Masks) -> ClassSignals:
        passes = [each.predict(case.frame) for each in self._dropout_passes]
        return {name: dropout_signals([masks[name] for masks in passes]) for name in own}

    def _view_signals(self, case: Case, own: Masks) -> ClassSignals:
        signals = {}
        passes: dict[bytes, Masks] = {}

        def of_class(name: str, view: Frame) -> Prediction:
            # All classes share each view's pass.
            key = view.tobytes() if len(own) > 1 else b""
            if not key or key not in passes:
                passes[key] = self.predict(view)
            if name not in passes[key]:
                raise ModelError("It did not give the same classes for every augmented view.")
            return passes[key][name]

        for name, prediction in own.items():
            views = view_masks(lambda view, name=name: of_class(name, view), case.frame, prediction.mask)  # type: ignore[misc]
            signals[name] = tta_signals(views)
        return signals

    def identity_keys(self) -> set[Hashable]:
        model = self.model
        # Each look-up of a method makes a new object.
        itself = (id(model.__self__), id(model.__func__)) if inspect.ismethod(model) else id(model)
        return {mark for mark in (itself, self.identity.weights_sha256) if mark is not None}

    def _checked(self, prediction: Prediction, frame: Frame) -> Prediction:
        prediction = prediction if self._trusted else prediction.copy()
        if fault := prediction.fault:
            raise InputError(fault)
        if prediction.mask.ndim != 2 or not same_aspect(prediction.mask.shape, frame.shape):
            raise InputError(
                f"Its mask has shape {prediction.mask.shape}, but the frame has {frame.shape[:2]}. "
                "Undo any padding or stretching before you return it."
            )
        return to_grid(prediction, frame.shape[:2], self.name)
