"""The choice of a backend. GPUs and their driver are faked."""

from types import SimpleNamespace

import onnxruntime
import pytest

from rbqe import RbqeError, load_predictor
from rbqe.predictors.engines import backends, gpu
from tests.predictors.test_foreign_onnx import FRAME, PLAIN, described

CUDA_13 = {"__version__": "2.14.1+cu130", "cuda": "13.0"}
NO_DEVICE = 100


def install_driver(monkeypatch, version, devices=1, build=CUDA_13):
    def answering(value):
        return lambda pointer: setattr(pointer._obj, "value", value) or 0

    driver = SimpleNamespace(
        cuDriverGetVersion=answering(version),
        cuDeviceGetCount=answering(devices),
        cuInit=lambda _: 0 if devices else NO_DEVICE,
    )
    monkeypatch.setattr(gpu, "load_driver", lambda: driver if version else None)
    monkeypatch.setattr(gpu, "torch_build", lambda: build)


@pytest.mark.parametrize(
    ("version", "devices", "build", "words"),
    [
        (12040, 1, CUDA_13, ["too old", "needs CUDA 13", "supports CUDA 12.4", "version 580"]),
        (13000, 1, {"__version__": "2.14.1+cpu", "cuda": None}, ["built without CUDA"]),
        (13000, 1, CUDA_13, None),
        (12020, 1, {"__version__": "2.8.0", "cuda": "12.8"}, None),
        (12040, 0, CUDA_13, None),
        (None, 0, CUDA_13, None),
        (12040, 1, None, None),
    ],
)
def test_a_gpu_that_pytorch_cannot_use_is_explained(monkeypatch, version, devices, build, words):
    install_driver(monkeypatch, version, devices, build)
    problem = gpu.gpu_problem()
    assert problem is None if words is None else all(word in problem for word in words)


def test_the_build_that_is_read_without_importing_is_pytorchs_own():
    import torch

    assert (gpu.torch_build()["cuda"], gpu.torch_build()["__version__"]) == (torch.version.cuda, torch.__version__)


def test_auto_says_once_that_the_driver_is_too_old(monkeypatch, caplog):
    install_driver(monkeypatch, 11080)
    monkeypatch.setattr(backends, "has_cuda", lambda: False)
    for _ in range(2):
        assert "-cpu-" in backends.choose_backends("auto", onnx_only=False)[0]
    assert caplog.text.count("driver is too old") == 1
    with pytest.raises(RbqeError, match="driver is too old"):
        backends.choose_backends("cuda", onnx_only=False)


@pytest.mark.parametrize(
    ("machine", "onnx_only", "first"),
    [
        ([], False, "openvino-cpu-fp32"),
        (["has_bf16"], False, "openvino-cpu-bf16"),
        (["has_cuda", "has_bf16"], False, "torch-cuda-fp32"),
        (["has_cuda"], True, "openvino-cpu-fp32"),
        (["has_cuda", "has_onnx_cuda"], True, "onnxruntime-cuda-fp32"),
    ],
)
def test_auto_follows_what_the_machine_has(monkeypatch, machine, onnx_only, first):
    for name in ("has_cuda", "has_onnx_cuda", "has_bf16"):
        monkeypatch.setattr(backends, name, lambda has=name in machine: has)
    chosen = backends.choose_backends("auto", onnx_only)
    assert chosen[0] == first and "torch-cuda-fp16" not in chosen
    assert backends.choose_backends("torch", onnx_only=False) == ["torch-cpu-fp32"]


@pytest.mark.parametrize(("prefer", "first"), [("torch-cuda-fp32", "fp32"), ("torch-cuda-fp16", "bf16")])
def test_a_gate_from_fp32_stays_in_fp32_where_its_backend_is_missing(monkeypatch, prefer, first):
    monkeypatch.setattr(backends, "has_bf16", lambda: True)
    monkeypatch.setattr(backends, "has_onnx_cuda", lambda: False)
    assert backends.choose_backends("auto", onnx_only=True, prefer=prefer)[0] == f"openvino-cpu-{first}"


@pytest.mark.parametrize("backend", ["cuda", "onnxruntime-cuda-fp32", "openvino-cpu-bf16"])
def test_a_backend_that_the_machine_lacks_is_refused(monkeypatch, backend):
    for name in ("has_cuda", "has_onnx_cuda", "has_bf16"):
        monkeypatch.setattr(backends, name, lambda: False)
    with pytest.raises(RbqeError, match="Use the backend auto"):
        backends.choose_backends(backend, onnx_only=False)


@pytest.mark.parametrize("starts", [True, False])
def test_the_cuda_provider_is_named_only_where_it_really_starts(monkeypatch, tmp_path, caplog, starts):
    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers):
            super().__init__(graph, options, providers=["CPUExecutionProvider"])
            if len(providers) > 1:
                (name, settings), cpu = providers
                assert settings == {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
                self.get_providers = lambda: [name, cpu] if starts else [cpu]

    install_driver(monkeypatch, 13000)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    predictor = load_predictor(described(tmp_path, PLAIN))
    assert (predictor.identity.backend == "onnxruntime-cuda-fp32") == starts and not predictor(FRAME).empty
    assert ("cannot start its CUDA provider" in caplog.text) != starts
