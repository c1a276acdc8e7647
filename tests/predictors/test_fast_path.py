"""Conversion, its cache, export and the engines: none may change the answer."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

from rbqe import RbqeError, load_predictor
from rbqe.core.identity import compare_models
from rbqe.data.io.images import read_frame
from rbqe.predictors.architectures.yolo import Yolo
from rbqe.predictors.engines import backends, openvino
from rbqe.predictors.engines.torch import TorchEngine, _true_fp32
from rbqe.predictors.export import conversion, converted
from rbqe.predictors.export.sparse_yolo import SparseYolo
from rbqe.predictors.formats.detect import read_overrides, torch_source
from rbqe.predictors.processing.decoding import YoloOutput
from rbqe.predictors.processing.inputs import yolo_input
from rbqe.signals.overlap import overlap
from tests.predictors.tiny_networks import FRAMES, assert_same_masks, save_trained, tiny_yolo

FAMILIES = ["yolo", "segformer", "unetpp", "dinov2"]
FAST = "openvino-cpu-fp32"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return {family: save_trained(family, tmp_path_factory.mktemp("trained") / family) for family in FAMILIES}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RBQE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "converted"


@pytest.fixture
def quick_conversion(trained, monkeypatch):
    """Counts the conversions of the tiny UNet++, and spares their time."""
    model, calls = converted.converted(torch_source(read_overrides(trained["unetpp"]))), []
    monkeypatch.setattr(conversion, "convert", lambda *_: calls.append(1) or model)
    return calls


@pytest.mark.parametrize("family", FAMILIES)
def test_every_engine_and_the_export_give_pytorchs_predictions(trained, family, tmp_path, rbqe_cli):
    reference, fast = load_predictor(trained[family], "torch"), load_predictor(trained[family], FAST)
    assert rbqe_cli("export", trained[family], "--out", tmp_path / "model.onnx").code == 0
    onnx.checker.check_model(tmp_path / "model.onnx")
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
    assert load_predictor(tmp_path / "model.onnx", FAST).identity == fast.identity
    assert compare_models(reference.identity, fast.identity).status == "equivalent"
    for predictor in (fast, load_predictor(tmp_path / "model.onnx", "onnxruntime")):
        assert_same_masks(predictor, lambda frame: reference(frame).mask)
        assert np.abs(predictor(FRAMES[0]).probabilities - reference(FRAMES[0]).probabilities).mean() < 1e-4


@pytest.mark.parametrize("model", ["yolov8n-seg-kvasir.pt", "segformer-b0-kvasir"])
def test_bf16_keeps_the_masks_of_real_models(shared_models, shared_data, model):
    if not backends.has_bf16():
        pytest.skip("needs a CPU with bf16")
    plain, fast = (load_predictor(shared_models / model, name) for name in ("torch", "openvino-cpu-bf16"))
    frames = [read_frame(path) for path in sorted((shared_data / "Kvasir-SEG" / "images").iterdir())[:30]]
    masks = [(plain(frame).mask, fast(frame).mask) for frame in frames]
    assert sum(expected.any() for expected, _ in masks) > 20
    assert np.mean([overlap(*pair).dice for pair in masks]) >= 0.99


@pytest.mark.parametrize("kept", [0, 1, 3, 20])
def test_yolos_sparse_head_changes_no_probability(kept, monkeypatch):
    monkeypatch.setattr("rbqe.predictors.export.sparse_yolo.WINDOW_STEP", 1)
    model, spec = tiny_yolo().fuse(verbose=False), yolo_input(256, stride=32)
    for branch in model.model[-1].cv3:
        # So that no scores tie at 1.
        branch[-1].weight.data *= 0.01
    for frame in FRAMES:
        batch, shape = spec.prepare(frame), frame.shape[:2]
        dense = TorchEngine(Yolo(model))(batch)
        best = [1, *np.sort(dense[0][0, 4])[::-1]]
        output = YoloOutput(confidence=(best[kept] + best[kept + 1]) / 2)
        sparse = TorchEngine(SparseYolo(model, output.confidence))(batch)
        expected, found = (output.decode(outputs, spec, shape) for outputs in (dense, sparse))
        assert sparse[0].shape[2] <= kept + 3 and bool(expected.confidence) == bool(kept)
        assert np.allclose(found.probabilities, expected.probabilities, atol=1e-4)


def test_a_converted_model_needs_no_torch_and_openvino_calls_nobody(trained, tmp_path, rbqe_cli):
    rbqe_cli("export", trained["yolo"], "--out", tmp_path / "model.onnx")
    script = f"""
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo", "os.fork") and os._exit(3))
import rbqe
for path in sys.argv[1:]:
    rbqe.load_predictor(path, "{FAST}")
assert "openvino" in sys.modules
assert not [name for name in sys.modules if name == "torch" or "telemetry" in name]
"""
    subprocess.run([sys.executable, "-c", script, trained["yolo"], tmp_path / "model.onnx"], check=True)


def test_predictors_on_two_threads_repeat_themselves_exactly(trained):
    predictors = [load_predictor(trained[family], FAST) for family in ("yolo", "segformer")]

    def run(predictor):
        return [each.probabilities for each in [predictor(frame) for frame in FRAMES * 3]]

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(run, predictors * 2))
    for predictor, maps in zip(predictors * 2, results, strict=True):
        assert all(
            np.array_equal(predictor(frame).probabilities, each) for frame, each in zip(FRAMES * 3, maps, strict=True)
        )


def test_the_cache_is_used_mended_and_keyed_by_content(trained, quick_conversion, cache, tmp_path, caplog):
    folder = shutil.copytree(trained["unetpp"], tmp_path / "moved")
    for path in (trained["unetpp"], folder):
        load_predictor(path, FAST)
    assert len(quick_conversion) == 1
    (entry,) = cache.glob("*.converted")
    whole = entry.read_bytes()
    for damaged in (whole[:-9], whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], b""):
        entry.write_bytes(damaged)
        load_predictor(folder, FAST)
        assert entry.read_bytes() == whole
    assert caplog.text.count("is damaged") == 3
    card = folder / "rbqe-model.json"
    card.write_text(card.read_text().replace('"size": 64', '"size": 96'))
    load_predictor(folder, FAST)
    assert len(list(cache.glob("*.converted"))) == 2


def test_a_compiled_model_is_kept_and_gives_the_very_same_outputs(trained, cache, monkeypatch):
    first = load_predictor(trained["yolo"], FAST)
    expected = first.outputs(FRAMES[0])
    monkeypatch.setattr(type(openvino._core()), "compile_model", lambda *_: pytest.fail("compiled again"))
    second = load_predictor(trained["yolo"], FAST)
    assert second.identity == first.identity
    for found, wanted in zip(second.outputs(FRAMES[0]), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_pytorch_on_a_gpu_runs_without_tf32_and_puts_the_flag_back():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        with _true_fp32():
            assert not torch.backends.cudnn.allow_tf32
        assert torch.backends.cudnn.allow_tf32


def test_a_cache_that_cannot_be_written_costs_only_time(trained, quick_conversion, cache, caplog):
    cache.parent.write_text("a file in the folder's place")
    assert load_predictor(trained["unetpp"], FAST).identity.backend == FAST
    assert "converted again" in caplog.text


def test_a_full_cache_drops_the_least_used(trained, quick_conversion, cache, monkeypatch):
    cache.mkdir(parents=True)
    (cache / "old.converted").write_bytes(bytes(100))
    monkeypatch.setattr("rbqe.core.cache.MAX_MODEL_BYTES", 150)
    load_predictor(trained["unetpp"], FAST)
    assert [path.stem == "old" for path in cache.iterdir()] == [False]


def test_a_conversion_that_changes_the_outputs_is_not_used(trained, cache, monkeypatch, caplog):
    monkeypatch.setattr(backends, "has_cuda", lambda: False)
    monkeypatch.setattr(conversion, "for_cpu", lambda *_: torch.nn.Conv2d(3, 1, 1))
    assert load_predictor(trained["unetpp"]).identity.backend == "torch-cpu-fp32"
    assert caplog.text.count("gives other outputs") == 1
    with pytest.raises(RbqeError, match="gives other outputs"):
        load_predictor(trained["unetpp"], FAST)


def test_export_overwrites_no_model_and_refuses_a_newer_file(trained, tmp_path, rbqe_cli):
    out = tmp_path / "model.onnx"
    assert "ends in .onnx" in rbqe_cli("export", trained["yolo"], "--out", trained["yolo"] / "model.safetensors").err
    rbqe_cli("export", trained["yolo"], "--out", out)
    assert "ONNX already" in rbqe_cli("export", out, "--out", out).err
    out.write_bytes(out.read_bytes().replace(b'"format_version":3', b'"format_version":9'))
    with pytest.raises(RbqeError, match="newer rbqe"):
        load_predictor(out)
