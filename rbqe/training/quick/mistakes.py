"""Masks of every quality for the grader to learn from. None comes from the primary, so the grader suits any."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.predictors.grading import CELLS
from rbqe.training.quick.features import EncodedView

PROBES, PROBE_FRAMES, PROBE_PENALTIES = 12, (3, 6, 12, 25, 60), (0.01, 0.1, 0.3)
CONFUSED_SHARE = 0.15
Shares = NDArray[np.float32]


class Mistakes:
    def __init__(self, examples: Sequence[EncodedView]) -> None:
        # A fold of a cross-fit may hold no object at all.
        self._objects = [each for each in examples if each.target.any()] or examples
        random = np.random.default_rng(0)
        self._probes = [self._weak_probe(random) for _ in range(PROBES)]

    def mask_for(self, example: EncodedView, index: int, random: np.random.Generator) -> Shares:
        """For one class: what a weak model finds, another frame's or another class's object, or the truth moved."""
        truth, classes = np.ascontiguousarray(example.target[..., index]), example.target.shape[2]
        if classes > 1 and random.random() < CONFUSED_SHARE:
            confused = example.target[..., (index + random.integers(1, classes)) % classes]
            return np.maximum(confused, truth if random.random() < 0.5 else 0)
        kind, has_object = random.random(), truth.any()
        if kind < (0.45 if has_object else 0.8):
            return _found_by(self._probes[random.integers(PROBES)][:, index], example, random)
        other = self._objects[int(random.integers(len(self._objects)))].target[..., index]
        if kind < 0.55 or not has_object:
            return other
        moved = _moved(truth, random)
        return np.maximum(moved, other) if random.random() < 0.15 else moved

    def _weak_probe(self, random: np.random.Generator) -> NDArray[np.float32]:
        """A ridge regression from a patch's features to its share of each class, on a few frames. The bias is last."""
        few = [self._objects[index] for index in random.choice(len(self._objects), random.choice(PROBE_FRAMES))]
        rows, columns = few[0].features.shape[:2]
        patches = np.concatenate([each.features.reshape(-1, each.features.shape[-1]) for each in few], dtype=np.float32)
        shares = np.stack([each.target for each in few]).reshape(len(few), rows, CELLS, columns, CELLS, -1).mean((2, 4))
        patches = np.pad(patches, ((0, 0), (0, 1)), constant_values=1)
        penalty = random.choice(PROBE_PENALTIES) * len(patches) * np.eye(patches.shape[1])
        return np.linalg.solve(patches.T @ patches + penalty, patches.T @ shares.reshape(len(patches), -1)).astype(
            np.float32
        )


def _found_by(probe: NDArray[np.float32], example: EncodedView, random: np.random.Generator) -> Shares:
    scores = cv2.resize(example.features.astype(np.float32) @ probe[:-1] + probe[-1], example.counted.shape[::-1])
    scores = cv2.GaussianBlur(scores, (0, 0), 0.6 * CELLS)
    mask = scores > min(random.uniform(0.25, 0.55), scores.max() * random.uniform(0.6, 0.9))
    if mask.any() and random.random() < 0.6:
        regions = cv2.connectedComponents(mask.view(np.uint8))[1]
        mask = regions == random.choice(regions[mask])
    return mask.astype(np.float32)


def _moved(truth: Shares, random: np.random.Generator) -> Shares:
    (rows, columns), strength = np.nonzero(truth), random.random() ** 1.5
    angle, scale = random.normal(0, 25 * strength), np.exp(random.normal(0, 0.6 * strength))
    matrix = cv2.getRotationMatrix2D((columns.mean(), rows.mean()), angle, scale)
    matrix[:, 2] += random.normal(0, 0.3 * strength * np.sqrt(truth.sum()), 2)
    return cv2.warpAffine(truth, matrix, truth.shape[::-1])
