"""Loads a model from its path, on the fastest backend that can run it."""

from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.install import explain_missing_packages
from rbqe.predictors.engines.backends import CUDA_GRAPHS, INT8, choose_backends
from rbqe.predictors.engines.openvino import OpenVinoEngine
from rbqe.predictors.export.converted import converted
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.formats.detect import TorchSource, is_onnx, onnx_source, read_overrides, torch_source
from rbqe.predictors.network_predictor import ConversionError, Engine, EngineError, LoadedPredictor, NetworkPredictor
from rbqe.predictors.probe import measure_probe
from rbqe.predictors.processing.classes import (
    Classes,
    count_classes,
    counted_classes,
    decode_classes,
    needs_class,
    numbered,
)
from rbqe.predictors.processing.decoding import ANY_CLASS, Outputs
from rbqe.predictors.processing.inputs import probe_frame


def load_predictor(
    path: str | Path, backend: str = "auto", *, prefer: str | None = None, classes: Classes | None = None
) -> LoadedPredictor:
    """Load a trained model, an Ultralytics `.pt`, a transformers or smp folder, an ONNX file, or a YAML that names one.

    Args:
        path: The model.
        backend: `auto` for the fastest that this machine has, `torch` for fp32 PyTorch on the CPU, or a name as
            `predictor.identity.backend` gives it.
        prefer: A backend that `auto` tries first if this machine has it, such as the one that calibrated a gate.
        classes: The classes that `predictor.classes` will be asked for. They are checked now, and with them a model
            of many classes needs no `class:` in a YAML.
    """
    path = Path(path).expanduser()
    overrides = read_overrides(path)
    backends = choose_backends(backend, onnx_only=is_onnx(overrides.model), prefer=prefer)
    try:
        with explain_missing_packages(f"{path} is not a whole file from `rbqe export`, so it"):
            source = onnx_source(overrides) if is_onnx(overrides.model) else torch_source(overrides)
            int8 = source.int8 if isinstance(source, TorchSource) else source.description.int8
            return _on_first_that_works(path, source, [INT8] if int8 else backends, classes)
    except EngineError as error:
        raise InputError(f"{path} is damaged, or this backend cannot run it. {error}") from error


def _on_first_that_works(
    path: Path, source: OnnxModel | TorchSource, backends: list[str], classes: Classes | None
) -> LoadedPredictor:
    backend, *others = backends
    try:
        return _load(path, source, backend, classes)
    except EngineError as error:
        if isinstance(error, ConversionError):
            others = [other for other in others if other.startswith("torch")]
        if not others:
            raise
        log.warning("%s does not run on %s, so %s is tried. %s", path, backend, others[0], error)
    return _on_first_that_works(path, source, others, classes)


def _load(path: Path, source: OnnxModel | TorchSource, backend: str, classes: Classes | None) -> LoadedPredictor:
    predictor = made_ready(path, *_on_backend(source, backend), classes)
    predictor.path = path.resolve()
    return predictor


def made_ready(
    path: Path | str, predictor: LoadedPredictor, description: Description, classes: Classes | None
) -> LoadedPredictor:
    """Check a network on its engine, and measure the answers by which a gate knows it. `path` names it."""
    outputs = predictor.outputs(probe_frame())
    predictor.grader, predictor.neighbours = description.grader, description.neighbours
    predictor.class_names = description.classes or numbered(count_classes(predictor.output, outputs))
    is_undecided = predictor.output.class_index == ANY_CLASS or len(classes or ()) > 1
    predictor.many_classes = len(predictor.class_names) > 1 and is_undecided
    _check(path, predictor, outputs, classes)
    probe = measure_probe(predictor.outputs, predictor.spec, predictor.output, description.int8)
    predictor.identity = predictor.identity.model_copy(update={"probe": probe})
    if description.assumed:
        log.warning("%s: %s", path, description.assumed)
    log.info("%s runs on %s.", path, predictor.identity.backend)
    return predictor


def _check(path: Path | str, predictor: LoadedPredictor, outputs: Outputs, classes: Classes | None) -> None:
    """Decode once, so that a model that cannot be used fails here and not on every frame."""
    names, output = predictor.class_names, predictor.output
    if classes and predictor.many_classes:
        indices = predictor.indices(classes, outputs, path).items()
        meanings = (f"{name} is its class {' + '.join(names[index] for index in own)}" for name, own in indices)
        if list(classes) != list(names):
            log.info("%s: %s.", path, "; ".join(meanings))
    elif needs_class(output):
        raise InputError(
            f"{path} has {counted_classes(names)}. Choose one with `class:` in a YAML that names it, or several "
            "with --classes."
        )
    decode_classes(output, outputs, predictor.spec, predictor.spec.shape, {"": [max(output.class_index, 0)]})


def _on_backend(source: OnnxModel | TorchSource, backend: str) -> tuple[LoadedPredictor, Description]:
    runtime, device, precision = backend.split("-")
    engine: Engine
    if isinstance(source, TorchSource) and runtime == "torch":
        from rbqe.predictors.engines.cuda_graph import DevicePredictor
        from rbqe.predictors.engines.torch import TorchEngine

        network, description = source.load()
        if backend == CUDA_GRAPHS:
            return DevicePredictor(network, description), description
        engine = TorchEngine(network, device)
    else:
        model = converted(source) if isinstance(source, TorchSource) else source
        description = model.description
        if runtime == "onnxruntime":
            from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine

            engine = OnnxRuntimeEngine(model.graph, device)
        else:
            engine = OpenVinoEngine(model.graph, precision)
    return NetworkPredictor(engine, description.input, description.output, description.identity(backend)), description
