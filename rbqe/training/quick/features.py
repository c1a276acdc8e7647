"""The frozen encoder's features of labelled frames, computed once and kept on disk."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Dinov2Model

from rbqe.core.cache import Cache, cache_key
from rbqe.core.console import progress
from rbqe.core.hashing import file_sha256, pixels_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.prediction import Frame, Prediction
from rbqe.data.datasets.layouts import Sample
from rbqe.predictors.architectures.dinov2_quick import Head, Learnt, PatchFeatures, QuickDinov2, frozen_encoder
from rbqe.predictors.engines.backends import choose_backends
from rbqe.predictors.engines.openvino import OpenVinoEngine
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.conversion import trace
from rbqe.predictors.formats.description import Description
from rbqe.predictors.grading import CELLS, colour_of
from rbqe.predictors.network_predictor import Engine, NetworkPredictor
from rbqe.predictors.processing.decoding import DenseOutput, Outputs
from rbqe.predictors.processing.inputs import probe_frame
from rbqe.predictors.weights.files import weights_file
from rbqe.training.quick.sizes import RefereeSize
from rbqe.training.quick.views import varied_view

FEWEST_VIEWS, MOST_VIEWS_A_FRAME = 200, 4
"""A small training set gets more than one varied view of each frame."""


@dataclass(frozen=True, eq=False)
class EncodedView:
    features: NDArray[np.float16]
    """Rows × columns × channels."""
    target: NDArray[np.float32]
    """The share of each cell that is object."""
    counted: NDArray[np.float32]
    """The share of each cell that is not to be ignored."""
    colour: NDArray[np.float32] | None = None
    """Only of a frame as it is, since a varied view must not count as familiar."""


class Encoder:
    """Runs the frozen encoder on the fastest engine here. A killed run finds its features again in `cache`."""

    def __init__(self, weights: Path, size: RefereeSize, cache: Path) -> None:
        self._weights, self._kept_blocks, self.input = weights, size.kept_blocks, size.input
        self.key = cache_key(file_sha256(weights_file(weights)), size.kept_blocks, size.input.model_dump(), code=())
        self._cache = Cache(cache / self.key)

    @cached_property
    def network(self) -> Dinov2Model:
        return frozen_encoder(self._weights, self._kept_blocks)

    @cached_property
    def engine(self) -> Engine:
        network, backend = PatchFeatures(self.network), choose_backends("auto", onnx_only=False)[0]
        runtime, device, precision = backend.split("-")[:3]
        if runtime != "openvino":
            return TorchEngine(network, device)
        description = Description(input=self.input, output=DenseOutput(), model=ModelIdentity())
        return OpenVinoEngine(trace(network, self.input.prepare(probe_frame()), description), precision)

    def features(self, frame: Frame) -> NDArray[np.float16]:
        return self._features_of(self.input.prepare(frame))

    def referee(self, learnt: Learnt, identity: ModelIdentity | None = None) -> NetworkPredictor:
        """However many heads judge a frame or learn from it, the encoder runs on it once."""
        identity = identity or ModelIdentity(family=QuickDinov2.family)
        predictor = NetworkPredictor(_HeadEngine(self._features_of, learnt.head), self.input, DenseOutput(), identity)
        predictor.grader = learnt.grader_graph()
        return predictor

    def _features_of(self, batch: NDArray[np.float32]) -> NDArray[np.float16]:
        name = f"{pixels_sha256(batch)}.npy"
        if stored := self._cache.get(name):
            return np.load(io.BytesIO(stored))
        features, content = self.engine(batch)[0][0].astype(np.float16), io.BytesIO()
        np.save(content, features)
        self._cache.put(name, content.getvalue())
        return features


@dataclass
class _HeadEngine:
    features_of: Callable[[NDArray[np.float32]], NDArray[np.float16]]
    head: Head
    backend: str = "torch-cpu-fp32"

    def __call__(self, batch: NDArray[np.float32]) -> Outputs:
        features = self.features_of(batch).astype(np.float32)[None]
        with torch.inference_mode():
            return [self.head(torch.from_numpy(features)).numpy(), features]


def encode(encoder: Encoder, samples: Sequence[Sample], negatives: Sequence[Sample]) -> dict[Sample, list[EncodedView]]:
    """Each labelled frame as it is and in varied views, and each negative as it is."""
    backgrounds = [encoder.input.resize(sample.read()[0]) for sample in negatives]
    views = min(-(-FEWEST_VIEWS // len(samples)), MOST_VIEWS_A_FRAME)
    work = [*((sample, views) for sample in samples), *((sample, 0) for sample in negatives)]
    return {
        sample: list(_examples(encoder, sample, count, backgrounds))
        for sample, count in progress(work, "Computing features", len(work))
    }


def encode_as_it_is(encoder: Encoder, sample: Sample) -> EncodedView:
    return next(_examples(encoder, sample, 0, ()))


def labelled_view(features: NDArray[np.floating], truth: Prediction, frame: Frame | None = None) -> EncodedView:
    """`frame` is given unless the view is a varied one."""
    cells = (CELLS * features.shape[0], CELLS * features.shape[1])
    counted = np.ones(cells, dtype=np.float32) if truth.ignored is None else 1 - _shares(truth.ignored, cells)
    colour = None if frame is None else colour_of(frame)
    return EncodedView(features.astype(np.float16, copy=False), _shares(truth.mask, cells), counted, colour)


def _examples(encoder: Encoder, sample: Sample, views: int, backgrounds: Sequence[Frame]) -> Iterator[EncodedView]:
    frame, truth = sample.read_labelled()
    image = encoder.input.resize(frame)
    yield (plain := labelled_view(encoder.features(image), truth, frame))
    # A view moves only the frame and its truth, so ignored pixels would be learnt as background.
    for number in range(views if plain.counted.min() == 1 else 0):
        random = np.random.default_rng([int(pixels_sha256(image)[:16], 16), number])
        view, mask = varied_view(image, _shares(truth.mask, encoder.input.shape) > 0.5, backgrounds, random)
        yield labelled_view(encoder.features(view), Prediction(mask))


def _shares(mask: NDArray[np.bool_], shape: tuple[int, int]) -> NDArray[np.float32]:
    return cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
