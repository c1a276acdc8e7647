"""A gate travels to another backend only where the model measurably gives the same answers there."""

import dataclasses

import numpy as np
import pytest

from rbqe import load_predictor
from rbqe.core.identity import ModelIdentity, compare_models, probe_difference
from rbqe.predictors.engines import backends
from rbqe.predictors.probe import measure_probe, synthetic_frame
from tests.predictors.test_foreign_onnx import PLAIN, described

VALUES = np.random.default_rng(0).normal(-3, 4, 100)
LAPTOP = ModelIdentity(weights_sha256="1", backend="laptop", settings={"size": 256}, probe={"maps": tuple(VALUES)})


def on_server(**changes):
    return LAPTOP.model_copy(update={"backend": "server"} | changes)


def with_wrong_normalisation(predictor):
    spec = predictor.spec.model_copy(update={"mean": (0.3,) * 3, "std": (0.5,) * 3})
    probe = measure_probe(dataclasses.replace(predictor, spec=spec).outputs, spec, predictor.output)
    return predictor.identity.model_copy(update={"probe": probe})


def test_the_difference_is_the_relative_error_of_the_values_that_both_have():
    other = VALUES + np.random.default_rng(1).normal(0, 0.1, 100)
    found = probe_difference(LAPTOP.probe, {"maps": (None, *other[1:])})
    assert found.error == pytest.approx(np.linalg.norm((VALUES - other)[1:]) / np.linalg.norm(VALUES[1:]))


@pytest.mark.parametrize(
    ("given", "status", "words"),
    [
        (LAPTOP, "same", "is the one"),
        (LAPTOP.model_copy(update={"probe": {}}), "same", "is the one"),
        (on_server(probe={"maps": tuple(VALUES * 1.005)}), "equivalent", "differ by 0.50%"),
        (on_server(probe={"maps": tuple(VALUES * 1.02)}), "different", "Run it on laptop"),
        (on_server(backend="laptop", probe={"maps": tuple(-VALUES)}), "different", "does not answer as it did"),
        (on_server(probe={"maps": tuple(-VALUES)}), "different", "file may be damaged"),
        (on_server(probe={}), "different", "no test outputs"),
        (on_server(weights_sha256="2"), "different", "weights_sha256 is 2, not 1"),
        (on_server(settings={"size": 320}), "different", "size 320, not 256"),
        (ModelIdentity(), "unverified", "cannot be confirmed"),
    ],
)
def test_each_comparison_has_its_sentence(given, status, words):
    comparison = compare_models(LAPTOP, given, "The primary")
    assert comparison.status == status
    assert comparison.message.startswith("The primary") and words in comparison.message


def test_outputs_that_never_vary_vouch_for_no_backend():
    flat = LAPTOP.model_copy(update={"probe": {"maps": (0.0,) * 100}})
    assert compare_models(flat, flat.model_copy(update={"backend": "server"})).status == "different"


def test_the_key_follows_the_backend_and_not_the_probe():
    assert LAPTOP.key == LAPTOP.model_copy(update={"probe": {}}).key != on_server().key


def test_the_synthetic_frames_are_those_that_stored_gates_were_probed_with():
    assert [synthetic_frame(number).mean() for number in (0, 11)] == pytest.approx([126.8893, 117.0223], abs=1e-3)


@pytest.mark.parametrize(
    ("prefer", "first"), [("onnxruntime-cpu-fp32", "onnxruntime"), ("torch-cuda-fp16", "openvino")]
)
def test_a_gates_own_backend_is_taken_where_the_machine_has_it(tmp_path, prefer, first):
    assert load_predictor(described(tmp_path, PLAIN), prefer=prefer).identity.backend.startswith(first)


@pytest.mark.parametrize(
    ("model", "settings"),
    [("segformer-b0-kvasir", ""), ("yolov8n-seg-kvasir.pt", ""), ("yolov8n-seg-kvasir.pt", "confidence: 0.999")],
)
def test_real_models_travel_between_cpu_backends_and_not_to_a_broken_one(shared_models, tmp_path, model, settings):
    (path := tmp_path / "model.yaml").write_text(f"model: {shared_models / model}\n{settings}", encoding="utf-8")
    plain = load_predictor(path, "onnxruntime")
    assert plain(synthetic_frame(0)).empty == bool(settings)
    for backend in ("torch", "openvino-cpu-fp32", *["openvino-cpu-bf16"] * backends.has_bf16()):
        calibrated = ModelIdentity.model_validate_json(load_predictor(path, backend).identity.model_dump_json())
        assert compare_models(calibrated, plain.identity).status == "equivalent"
    assert compare_models(calibrated, with_wrong_normalisation(plain)).status == "different"
