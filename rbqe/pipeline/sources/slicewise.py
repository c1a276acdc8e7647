"""A 2D model as the source of a volume's masks."""

from collections import defaultdict
from statistics import fmean
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import LazyMasks, Masks, Prediction, Probabilities, merge_classes
from rbqe.data.volumes.slices import Slices
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.cases.volumes import VolumeCase
from rbqe.pipeline.sources.network import ModelError, NetworkSource
from rbqe.pipeline.sources.source import ClassSignals, SourceOutput
from rbqe.signals.catalog import Needs


class SlicewiseSource(NetworkSource):
    """Runs the model on each slice, and stacks its masks on the volume's grid. One failed slice fails the volume."""

    def masks(self, case: Case, grid: PixelGrid | None, primary: Masks | None = None) -> SourceOutput:
        assert isinstance(case, VolumeCase)
        slices, start = case.slices, perf_counter()
        prompts = slices.turn.apply(merge_classes(primary).mask) if self.coupled and primary else None
        stacks: dict[str, _Stack] = defaultdict(_Stack)
        picture = slices.with_neighbours if self.neighbours else slices.__getitem__
        for index in range(len(slices)):
            prompt = [] if prompts is None else [Prediction(prompts[index].copy())]
            for name, prediction in self.predict(picture(index), *prompt).items():
                stacks[name].add(prediction)
        if any(len(stack.masks) != len(slices) for stack in stacks.values()):
            raise ModelError("It did not give the same classes for every slice.")
        return SourceOutput(LazyMasks(stacks, lambda name: stacks[name].prediction(slices)), perf_counter() - start)

    def repeat(self, needs: Needs, case: Case, own: Masks) -> tuple[ClassSignals, float]:
        raise InputError(
            "Signals from test-time augmentation or MC dropout are not measured on volumes. Use another signal."
        )


class _Stack:
    """One class's slices, kept small: masks as bits, and probabilities as float16."""

    def __init__(self) -> None:
        self.masks: list[NDArray[np.uint8]] = []
        self._probabilities: dict[int, NDArray[np.float16]] = {}
        self._confidences: list[float] = []
        self._width = 0

    def add(self, prediction: Prediction) -> None:
        if prediction.probabilities is not None:
            self._probabilities[len(self.masks)] = prediction.probabilities.astype(np.float16)
        if prediction.confidence is not None and not prediction.empty:
            self._confidences.append(prediction.confidence)
        self.masks.append(np.packbits(prediction.mask, axis=1))
        self._width = prediction.mask.shape[1]

    def prediction(self, slices: Slices) -> Prediction:
        """Where the model states a confidence, the volume's is the mean over the slices that hold something."""
        mask = np.unpackbits(np.stack(self.masks), axis=2, count=self._width).view(np.bool_)

        def probabilities() -> Probabilities:
            stack = mask.astype(np.float32)
            for index, values in self._probabilities.items():
                stack[index] = values
            return np.ascontiguousarray(slices.to_volume(stack))

        return Prediction(
            slices.to_volume(mask),
            probabilities if self._probabilities else None,
            fmean(self._confidences) if self._confidences else None,
            geometry=slices.grid.geometry,
        )
