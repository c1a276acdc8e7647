"""From a path to a predictor, on the fastest engine that can run it."""

from pathlib import Path
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.predictors.engines.backends import ONNX_RUNTIME, REFERENCE, choose_backends
from rbqe.predictors.engines.openvino import OpenVinoEngine
from rbqe.predictors.export.converted import converted
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.formats.detect import TorchSource, is_onnx, read_overrides, torch_source
from rbqe.predictors.network_predictor import ConversionError, Engine, EngineError, LoadedPredictor, NetworkPredictor
from rbqe.predictors.probe import measure_probe
from rbqe.predictors.processing.inputs import probe_frame


def load_predictor(path: str | Path, backend: str = "auto", *, prefer: str | None = None) -> LoadedPredictor:
    """Load a trained model, an Ultralytics `.pt`, a transformers or smp folder, an ONNX file, or a YAML that names one.

    Args:
        path: The model.
        backend: `auto` for the fastest that this machine has, `torch` for fp32 PyTorch on the CPU, or a name as
            `predictor.identity.backend` gives it.
        prefer: A backend that `auto` tries first if this machine has it, such as the one that calibrated a gate.
    """
    path = Path(path).expanduser()
    overrides = read_overrides(path)
    *faster, last = choose_backends(backend, onnx_only=is_onnx(overrides.model), prefer=prefer)
    try:
        if is_onnx(overrides.model):
            from rbqe.predictors.formats import onnx as from_onnx

            source: OnnxModel | TorchSource = from_onnx.load(overrides)
        else:
            source = torch_source(overrides)
        for name in faster:
            try:
                return _ready(path, source, name)
            except EngineError as error:
                log.warning("%s does not run on %s, so a slower backend is tried. %s", path, name, error)
                if isinstance(error, ConversionError):
                    last = REFERENCE
                    break
        return _ready(path, source, last)
    except EngineError as error:
        raise InputError(f"{path} cannot be run. {error}") from error


def _ready(path: Path, source: OnnxModel | TorchSource, backend: str) -> LoadedPredictor:
    if isinstance(source, TorchSource) and backend.startswith("torch"):
        network, description = source.load()
        predictor = _on_torch(network, description, backend)
    else:
        model = converted(source) if isinstance(source, TorchSource) else source
        predictor, description = _on_onnx(model, backend), model.description
    # A model that cannot run fails here, once, and not on every frame.
    predictor(probe_frame())
    probe = measure_probe(predictor.outputs, predictor.spec, predictor.output)
    predictor.identity = predictor.identity.model_copy(update={"probe": probe})
    if description.assumed:
        log.warning("%s: %s", path, description.assumed)
    log.info("%s runs on %s.", path, backend)
    return predictor


def _on_torch(network: Any, description: Description, backend: str) -> LoadedPredictor:
    from rbqe.predictors.engines.cuda_graph import DevicePredictor
    from rbqe.predictors.engines.torch import TorchEngine

    if backend.endswith("fp16"):
        return DevicePredictor(network, description)
    return _around(TorchEngine(network, "cpu" if backend == REFERENCE else "cuda"), description)


def _on_onnx(model: OnnxModel, backend: str) -> LoadedPredictor:
    if backend == ONNX_RUNTIME:
        from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine

        return _around(OnnxRuntimeEngine(model.graph), model.description)
    return _around(OpenVinoEngine(model.graph, precision=backend.rpartition("-")[2]), model.description)


def _around(engine: Engine, description: Description) -> NetworkPredictor:
    return NetworkPredictor(engine, description.input, description.output, description.identity(engine.backend))
