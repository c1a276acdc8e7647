"""The frozen encoder's features of labelled frames, computed once and kept on disk."""

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Dinov2Model

from rbqe.core.cache import Cache, cache_key
from rbqe.core.console import progress
from rbqe.core.hashing import file_sha256, pixels_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Mask, Masks, Prediction, merge_classes
from rbqe.data.datasets.layouts import Sample
from rbqe.predictors.architectures.dinov2_quick import Learnt, PatchFeatures, QuickDinov2, frozen_encoder
from rbqe.predictors.engines.backends import has_onnx_cuda
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.threads import usable_cores
from rbqe.predictors.export.conversion import trace, with_precision
from rbqe.predictors.formats.description import Description
from rbqe.predictors.grading import CELLS, colour_of
from rbqe.predictors.network_predictor import Engine, NetworkPredictor
from rbqe.predictors.processing.decoding import ANY_CLASS, DenseOutput, Outputs
from rbqe.predictors.processing.inputs import probe_frame
from rbqe.predictors.weights.files import weights_file
from rbqe.training.quick.sizes import RefereeSize
from rbqe.training.quick.views import moved_view, varied_view

Item = TypeVar("Item")
Result = TypeVar("Result")
FEWEST_VIEWS, MOST_VIEWS_A_FRAME = 200, 4
"""A small training set gets more than one varied view of each frame."""


@dataclass(frozen=True)
class Task:
    """What a referee learns to segment."""

    classes: tuple[str, ...] = ()
    """Two or more, or none where there is one object."""
    volumes: bool = False

    @property
    def output(self) -> DenseOutput:
        """Each class has a sigmoid of its own, since classes may overlap, as an organ and its tumour do."""
        return DenseOutput(class_index=ANY_CLASS if self.classes else 0)

    @property
    def is_one_object(self) -> bool:
        """Only then may a view be mirrored or pasted. Classes may be a left and a right organ, in their places."""
        return self == ONE_OBJECT


ONE_OBJECT = Task()


@dataclass(frozen=True, eq=False)
class EncodedView:
    features: NDArray[np.float16]
    """Rows × columns × channels."""
    target: NDArray[np.float32]
    """The share of each cell that each class fills, as rows × columns × classes."""
    counted: NDArray[np.float32]
    """The share of each cell that is not to be ignored."""
    colour: NDArray[np.float32] | None = None
    """Only of a frame as it is, since a varied view must not count as familiar."""


class Encoder:
    """Runs the frozen encoder as the bundle will. A killed run finds its features again in `cache`."""

    def __init__(self, weights: Path, size: RefereeSize, cache: Path, task: Task = ONE_OBJECT) -> None:
        self.task = task
        self._weights, self._kept_blocks, self.input = weights, size.kept_blocks, size.input
        self.int8 = not has_onnx_cuda()
        settings = size.kept_blocks, size.input.model_dump(), self.int8
        self.key = cache_key(file_sha256(weights_file(weights)), *settings, code=())
        self._cache, self._engines, self._starting = Cache(cache / self.key), dict[int | None, Engine](), Lock()
        self._threads: int | None = None

    @cached_property
    def network(self) -> Dinov2Model:
        return frozen_encoder(self._weights, self._kept_blocks)

    def on_all_cores(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """A frame for each core is faster than all cores on each frame, and overlaps the reading of the frames."""
        executor, self._threads = ThreadPoolExecutor(usable_cores()), 1
        try:
            return list(progress(executor.map(work, items), "Computing features", len(items)))
        finally:
            executor.shutdown(cancel_futures=True)
            self._threads = None

    def features(self, frame: Frame) -> NDArray[np.float16]:
        return self._features_of(self.input.prepare(frame))

    def referee(self, learnt: Learnt, identity: ModelIdentity | None = None) -> NetworkPredictor:
        """However many heads judge a frame or learn from it, the encoder runs on it once."""

        @torch.inference_mode()
        def run(batch: NDArray[np.float32]) -> Outputs:
            features = self._features_of(batch).astype(np.float32)[None]
            return [learnt.head(torch.from_numpy(features)).numpy(), features]

        identity = identity or ModelIdentity(family=QuickDinov2.family)
        predictor = NetworkPredictor(_Engine(run), self.input, self.task.output, identity)
        predictor.grader, predictor.neighbours = learnt.grader_graph(), self.task.volumes
        predictor.class_names, predictor.many_classes = self.task.classes, bool(self.task.classes)
        return predictor

    def remembering(self, referee: NetworkPredictor) -> NetworkPredictor:
        """A saved referee as it will run. Other heads then find the features that it computed."""

        def run(batch: NDArray[np.float32]) -> Outputs:
            outputs = referee.engine(batch)
            self._remember(batch, outputs[1])
            return outputs

        own = copy(referee)
        own.engine = _Engine(run, referee.engine.backend)
        return own

    def _features_of(self, batch: NDArray[np.float32]) -> NDArray[np.float16]:
        if stored := self._cache.get(f"{pixels_sha256(batch)}.npy"):
            return np.load(io.BytesIO(stored))
        return self._remember(batch, self._engine()(batch)[0])

    def _remember(self, batch: NDArray[np.float32], output: NDArray[np.float32]) -> NDArray[np.float16]:
        features, content = output[0].astype(np.float16), io.BytesIO()
        np.save(content, features)
        self._cache.put(f"{pixels_sha256(batch)}.npy", content.getvalue())
        return features

    def _engine(self) -> Engine:
        with self._starting:
            if self._threads not in self._engines:
                device = "cpu" if self.int8 else "cuda"
                self._engines[self._threads] = OnnxRuntimeEngine(self._graph, device, self._threads)
            return self._engines[self._threads]

    @cached_property
    def _graph(self) -> bytes:
        description = Description(input=self.input, output=DenseOutput(), model=ModelIdentity(), int8=self.int8)
        graph = trace(PatchFeatures(self.network), self.input.prepare(probe_frame()), description)
        return with_precision(graph, description)


@dataclass
class _Engine:
    run: Callable[[NDArray[np.float32]], Outputs]
    backend: str = "torch-cpu-fp32"

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        return self.run(batch)


def encode(
    encoder: Encoder, samples: Sequence[Sample], negatives: Sequence[Sample], most: int
) -> dict[Sample, list[EncodedView]]:
    """Each labelled frame as it is and in varied views, and each negative as it is. Volumes share `most` slices."""
    backgrounds = [encoder.input.resize(sample.read_frame()) for sample in negatives if encoder.task.is_one_object]
    views = 1 if encoder.task.volumes else min(-(-FEWEST_VIEWS // len(samples)), MOST_VIEWS_A_FRAME)
    counts = dict.fromkeys(samples, views) | dict.fromkeys(negatives, 0)

    def examples(sample: Sample) -> list[EncodedView]:
        return list(_examples(encoder, sample, -(-most // len(samples)), counts[sample], backgrounds))

    return dict(zip(counts, encoder.on_all_cores(examples, list(counts)), strict=True))


def encode_as_they_are(encoder: Encoder, samples: Sequence[Sample], slices: int = 1) -> list[list[EncodedView]]:
    return encoder.on_all_cores(lambda sample: list(_examples(encoder, sample, slices, 0, ())), samples)


def labelled_view(
    features: NDArray[np.floating], truth: Masks, classes: Sequence[str] = (), frame: Frame | None = None
) -> EncodedView:
    """`frame` is given unless the view is a varied one."""
    cells, ignored = (CELLS * features.shape[0], CELLS * features.shape[1]), next(iter(truth.values())).ignored
    counted = np.ones(cells, dtype=np.float32) if ignored is None else 1 - _shares(ignored, cells)
    target = np.stack([_shares(mask, cells) for mask in _masks(truth, classes)], axis=2)
    return EncodedView(
        features.astype(np.float16, copy=False), target, counted, None if frame is None else colour_of(frame)
    )


def _examples(
    encoder: Encoder, sample: Sample, slices: int, views: int, backgrounds: Sequence[Frame]
) -> Iterator[EncodedView]:
    task = encoder.task
    for frame, truth in sample.read_classes(slices):
        image = encoder.input.resize(frame)
        yield (plain := labelled_view(encoder.features(image), truth, task.classes, frame))
        # A view moves only the frame and its truth, so ignored pixels would be learnt as background.
        for number in range(views if plain.counted.min() == 1 else 0):
            random = np.random.default_rng([int(pixels_sha256(image)[:16], 16), number])
            masks = [_shares(mask, encoder.input.shape) > 0.5 for mask in _masks(truth, task.classes)]
            if task.is_one_object:
                view, masks[0] = varied_view(image, masks[0], backgrounds, random)
            else:
                view, masks = moved_view(image, masks, random, grey=task.volumes)
            moved = dict(zip(task.classes or [""], map(Prediction, masks), strict=True))
            yield labelled_view(encoder.features(view), moved, task.classes)


def _masks(truth: Masks, classes: Sequence[str]) -> list[Mask]:
    """A negative's truth has no classes."""
    if not classes:
        return [merge_classes(truth).mask]
    return [truth[name].mask if name in truth else np.zeros_like(next(iter(truth.values())).mask) for name in classes]


def _shares(mask: Mask, shape: tuple[int, int]) -> NDArray[np.float32]:
    return cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
