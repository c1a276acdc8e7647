"""Soft signals on an even sample of the pixels. The networks' outputs are SYNTHETIC."""

import cv2
import numpy as np
import pytest

from rbqe import Gate, Prediction
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec, yolo_input
from rbqe.scores.conditions import Conditions
from rbqe.scores.rows import signal_cells
from rbqe.signals.catalog import SIGNALS


def smooth(random, channels):
    return np.stack([cv2.resize(random.normal(0, 6, (4, 4)), (16, 16)) for _ in range(channels)], dtype=np.float32)[
        None
    ]


def decoded(kind, shape, seed):
    random = np.random.default_rng(seed)
    if kind == "yolo":
        boxes = np.vstack([random.uniform(0, 64, (2, 6)), random.uniform(0, 50, (2, 6))])
        rows = np.vstack([boxes, random.uniform(0.3, 1, (1, 6)), random.normal(size=(3, 6))]).astype(np.float32)
        return YoloOutput().decode([rows[None], smooth(random, 3)], yolo_input(64), shape)
    return DenseOutput(activation=kind).decode([smooth(random, 3)], InputSpec(size=64), shape)


def cells(primary, referee, side):
    return signal_cells({"": primary}, {"r": {"": referee}}, SIGNALS.values(), sampled_side=side)["r"]


@pytest.mark.parametrize("kind", ["yolo", "sigmoid", "softmax"])
@pytest.mark.parametrize("shape", [(270, 480), (301, 97), (33, 64), (3, 500)])
def test_a_network_makes_the_sample_alone_and_it_equals_that_of_the_whole_map(kind, shape):
    for seed in range(5):
        lazy, whole = decoded(kind, shape, seed), decoded(kind, shape, seed).copy()
        sample = lazy.sampled(64)
        np.testing.assert_array_equal(sample.probabilities, whole.sampled(64).probabilities)
        assert sample is lazy or (max(sample.mask.shape) <= 64 and callable(vars(lazy)["probabilities"]))


def test_soft_signals_hardly_change_and_the_others_do_not():
    sides = decoded("yolo", (1080, 1920), 0), decoded("sigmoid", (1080, 1920), 1)
    sampled = cells(*sides, 256)
    assert all(callable(vars(side)["probabilities"]) for side in sides)
    whole = cells(*sides, None)
    changed = {name for name in whole if sampled[name] != whole[name]}
    assert sampled == pytest.approx(whole, abs=0.005) and changed and all(SIGNALS[name].is_soft for name in changed)


def test_a_speck_between_the_samples_is_measured_on_all_pixels():
    speck = np.zeros((512, 512), dtype=np.float32)
    speck[0, 0] = 0.9
    sides = [Prediction.from_probabilities(speck)] * 2
    assert cells(*sides, 64) == cells(*sides, None)


def test_only_a_gate_that_was_calibrated_on_a_sample_takes_one():
    sides = decoded("yolo", (270, 480), 0), decoded("sigmoid", (270, 480), 1)
    for side in (None, 64):
        conditions = Conditions(volumes=False, sampled_side=side)
        gate = Gate(signal="soft_agreement", cutoff=0.5, referees=["r"], conditions=conditions)
        assert gate.judge(*sides).score == cells(*sides, side)["soft_agreement"]
