"""Several classes from one forward pass."""

import numpy as np
import pytest
from scipy.special import softmax

from rbqe import RbqeError, load_predictor
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec, yolo_input
from rbqe.signals.overlap import overlap
from tests.predictors.test_foreign_onnx import ARG_MAX, DONE, FRAME, PLAIN, RED, SOFTMAX, THREE, described

COLOURS = {"red": [1], "blue": [2]}
SQUARE = np.zeros((16, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize(("text", "steps"), [(SOFTMAX, []), (DONE, [ARG_MAX])])
def test_a_model_of_many_classes_and_its_export_need_no_class(tmp_path, rbqe_cli, text, steps):
    path = described(tmp_path, text, **THREE, steps=steps)
    assert rbqe_cli("export", path, "--out", tmp_path / "whole.onnx").code == 0
    for model in (path, tmp_path / "whole.onnx"):
        predictor = load_predictor(model, "onnxruntime", classes=COLOURS)
        assert predictor.many_classes
        found = predictor.classes(FRAME, COLOURS)
        assert overlap(found["red"].mask, RED).dice > 0.95 and overlap(found["blue"].mask, ~RED).dice > 0.95
        with pytest.raises(RbqeError, match="has 3 classes"):
            predictor(FRAME)
    (tmp_path / "one.yaml").write_text("model: whole.onnx\nclass: 1", encoding="utf-8")
    assert np.array_equal(load_predictor(tmp_path / "one.yaml", "onnxruntime")(FRAME).mask, found["red"].mask)


def test_the_labels_of_a_class_are_joined_after_one_forward_pass():
    logits, passes = np.random.default_rng(0).normal(0, 2, (1, 4, 16, 16)).astype(np.float32), []
    predictor = NetworkPredictor(
        lambda batch: passes.append(batch) or [logits],
        InputSpec(size=16),
        DenseOutput(activation="softmax"),
        ModelIdentity(),
    )
    found = predictor.classes(SQUARE, {"organ": [1, 3], "tumour": [3]})
    assert len(passes) == 1
    for name, labels in (("organ", [1, 3]), ("tumour", [3])):
        assert np.array_equal(found[name].mask, np.isin(logits[0].argmax(0), labels))
        assert np.allclose(found[name].probabilities, softmax(logits[0], axis=0)[labels].sum(0), atol=1e-5)


@pytest.mark.parametrize("classes", [{"liver": [1], "tumour": [2]}, {"liver": ["Liver"], "tumour": ["1"]}])
def test_a_yolos_classes_are_found_by_name_whatever_their_number_in_label_maps(classes):
    candidates = np.float32([[4, 8, 8, 16, 0.9, 0, 1], [12, 8, 8, 16, 0, 0.6, 1]]).T[None]
    outputs = [candidates, np.ones((1, 1, 4, 4), dtype=np.float32)]
    predictor = NetworkPredictor(lambda _: outputs, yolo_input(16), YoloOutput(), ModelIdentity())
    predictor.class_names = ["liver", "tumour"]
    liver, tumour = predictor.classes(SQUARE, classes).values()
    assert np.array_equal(liver.mask, np.tile(np.arange(16) < 8, (16, 1))) and np.array_equal(tumour.mask, ~liver.mask)
    assert (liver.confidence, tumour.confidence) == pytest.approx((0.9, 0.6))


def test_a_models_only_class_stands_for_any_label(tmp_path):
    predictor = load_predictor(described(tmp_path, PLAIN), "onnxruntime", classes={"red": [255]})
    assert not predictor.many_classes
    assert np.array_equal(predictor.classes(FRAME, {"red": [1]})["red"].mask, predictor(FRAME).mask)


def test_a_label_that_the_model_lacks_is_refused_at_load(tmp_path):
    with pytest.raises(RbqeError, match=r"red\.yaml has no class 3"):
        load_predictor(described(tmp_path, SOFTMAX, **THREE), "onnxruntime", classes={"red": [1], "green": [3]})
