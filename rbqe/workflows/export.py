"""Writing a model as one ONNX file that describes itself."""

from pathlib import Path

from rbqe.core.atomic import write_bytes
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.predictors.export.converted import converted
from rbqe.predictors.formats.description import Description
from rbqe.predictors.formats.detect import is_onnx, onnx_source, read_overrides, torch_source
from rbqe.predictors.formats.onnx import self_described
from rbqe.predictors.network_predictor import EngineError


def export_model(model: Path, out: Path) -> Description:
    """Write the graph that `load_predictor` runs on the CPU, with the source's identity, so a gate holds for both.

    An ONNX model is written again with the settings of its YAML, and any weights that lie beside it, inside.
    """
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"--out must name a file that ends in .onnx, but is {out}.")
    overrides = read_overrides(model)
    if out.exists() and out.samefile(overrides.model):
        raise InputError(f"{out} is ONNX already, and is the model itself. Give --out another name.")
    try:
        exported = onnx_source(overrides) if is_onnx(overrides.model) else converted(torch_source(overrides))
    except EngineError as error:
        raise InputError(f"{model} cannot be exported. {error}") from error
    if exported.description.assumed:
        log.warning("%s: %s", model, exported.description.assumed)
    write_bytes(out, self_described(exported))
    return exported.description
