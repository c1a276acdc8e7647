import dataclasses
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput, sigmoid
from rbqe.predictors.processing.inputs import IMAGENET_MEAN, IMAGENET_STD, InputSpec, probe_frame, yolo_input
from rbqe.predictors.processing.resampling import FrameSampler

SIDES = st.integers(1, 90)


def upsampled(maps, shape):
    return torch.nn.functional.interpolate(torch.from_numpy(maps), size=shape, mode="bilinear")[0]


@pytest.mark.parametrize(("classes", "activation"), [(1, "sigmoid"), (2, "softmax"), (3, "softmax"), (3, "sigmoid")])
def test_logits_are_upsampled_as_torch_does_and_only_then_cut(classes, activation):
    maps = np.random.default_rng(0).normal(0, 3, (1, classes, 12, 16)).astype(np.float32)
    found = DenseOutput(activation=activation, class_index=classes - 1).decode([maps], InputSpec(size=64), (77, 50))
    logits = upsampled(maps, (77, 50))
    softmax = activation == "softmax"
    assert np.array_equal(found.mask, logits.argmax(0) == classes - 1 if softmax else logits[-1] > 0)
    assert np.allclose(found.probabilities, (logits.softmax(0) if softmax else logits.sigmoid())[-1], atol=1e-5)


@given(SIDES, SIDES, st.booleans(), st.integers(0, 1000))
def test_upsampling_only_the_box_around_a_mask_loses_no_pixel(height, width, letterbox, seed):
    plane = np.random.default_rng(seed).normal(-2.3, 1, (8, 8)).astype(np.float32)
    plane[plane > 0] *= 100
    grid = FrameSampler((height, width), InputSpec(size=32, letterbox=letterbox).place(height, width))
    assert np.array_equal(grid.above(plane, 0), grid.resample(plane) > 0)


def test_the_padding_is_left_out_of_a_small_mask():
    spec, frame = yolo_input(128), np.zeros((90, 256, 3), dtype=np.uint8)
    frame[6:16, 200:212] = 255
    candidates = np.array([64, 64, 128, 128, 0.9, 1], dtype=np.float32).reshape(1, 6, 1)
    found = YoloOutput().decode([candidates, spec.prepare(frame)[:, :1] - 0.5], spec, (90, 256))
    assert np.count_nonzero(found.mask != (frame[..., 0] > 0)) <= 4
    assert found.confidence == pytest.approx(0.9)


@pytest.mark.parametrize("output", [DenseOutput(), YoloOutput()])
def test_nan_is_an_error_and_not_an_empty_mask(output):
    shape = (1, 1, 8, 8) if output.kind == "logits" else (1, 6, 4)
    outputs = [np.full(shape, np.nan, dtype=np.float32), np.ones((1, 1, 8, 8), dtype=np.float32)]
    with pytest.raises(InputError, match="not finite"):
        output.decode(outputs, InputSpec(size=32), (20, 20))


def test_normalising_by_table_is_the_plain_formula():
    mean, std = np.float32([IMAGENET_MEAN, IMAGENET_STD])
    expected = ((probe_frame().astype(np.float32) / 255 - mean) / std).transpose(2, 0, 1)
    assert np.array_equal(InputSpec(size=8).normalise(probe_frame()), expected)


@pytest.mark.parametrize("frame", [np.zeros((4, 4, 3)), np.zeros((4, 4), np.uint8), np.zeros((0, 4, 3), np.uint8), "a"])
def test_what_is_no_frame_is_refused(frame):
    with pytest.raises(InputError, match="A frame must be"):
        InputSpec(size=8).prepare(frame)


def test_probabilities_are_made_once_and_only_when_read():
    calls = []
    prediction = Prediction(np.ones((2, 2), bool), lambda: calls.append(1) or np.full((2, 2), 0.75))
    assert not prediction.empty and not calls
    assert prediction.probabilities is prediction.probabilities
    assert prediction.probabilities.dtype == np.float32 and calls == [1]
    assert dataclasses.replace(prediction, confidence=0.5).probabilities[0, 0] == 0.75
    with pytest.raises(dataclasses.FrozenInstanceError):
        prediction.probabilities = None


def test_a_prediction_outlives_its_engines_buffer_and_its_process():
    maps = np.zeros((1, 1, 4, 4), dtype=np.float32)
    prediction = DenseOutput().decode([maps], InputSpec(size=8), (6, 6))
    maps += 9
    assert np.all(pickle.loads(pickle.dumps(prediction)).probabilities == 0.5)


@pytest.mark.filterwarnings("error")
def test_extreme_logits_give_probabilities_and_no_warning():
    logits = np.float32([[-1e4, -100, -20, 0, 20, 1e4]])
    assert np.allclose(sigmoid(logits), torch.from_numpy(logits).sigmoid(), rtol=1e-6, atol=1e-30)
