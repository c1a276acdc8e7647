"""An ONNX file: one that rbqe or Ultralytics exported, or any other with a YAML."""

import ast
import hashlib
import json
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.formats.description import METADATA_KEY, Description, OnnxModel
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.formats.onnx_layout import (
    Dimensions,
    classes_first,
    dimensions,
    final_operator,
    image_input,
    standardise,
)
from rbqe.predictors.processing.inputs import InputSpec, probe_frame, yolo_input

_EXAMPLE = "model: {name}\n  size: 352\n  normalisation: imagenet\n  activation: sigmoid"


def load(overrides: ModelYaml) -> OnnxModel:
    model, weights_sha256 = _read(overrides.model)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if METADATA_KEY in metadata:
        overrides.refuse("a file that rbqe exported", *overrides.settings)
        return OnnxModel(model.SerializeToString(), _own_description(metadata[METADATA_KEY], overrides.model))
    shape = _input_shape(model, overrides)
    if metadata.get("author") == "Ultralytics":
        description = _describe_ultralytics(overrides, metadata, shape)
        standardise(model)
    else:
        description = _describe_foreign(overrides, model, shape)
    # Another output of the same file is another model.
    weights_sha256 = json_sha256(weights_sha256, overrides.output) if overrides.output else weights_sha256
    return OnnxModel(model.SerializeToString(), description.of_weights(weights_sha256))


def _read(path: Path) -> tuple[Any, str]:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        beside = any(tensor.external_data for tensor in model.graph.initializer)
        onnx.load_external_data_for_model(model, str(path.parent))
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"{path} is damaged, is not ONNX, or lacks the data file beside it: {error}") from error
    if not model.graph.node:
        raise InputError(f"{path} holds no network. Export it again.")
    if not beside:
        return model, file_sha256(path)
    tensors = [hashlib.sha256(tensor.raw_data).hexdigest() for tensor in model.graph.initializer]
    return model, json_sha256(file_sha256(path), tensors)


def _own_description(text: str, path: Path) -> Description:
    try:
        fields = json.loads(text)
        if fields["format_version"] <= Description.model_fields["format_version"].default:
            return Description.model_validate(fields)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The description inside {path} is damaged. Export it again.") from error
    raise InputError(f"{path} has format version {fields['format_version']}, which a newer rbqe wrote. Upgrade rbqe.")


def _input_shape(model: Any, overrides: ModelYaml) -> Dimensions:
    image = image_input(model)
    if image is None:
        found = ", ".join(f"{value.name} {dimensions(value)}" for value in model.graph.input[:4])
        raise InputError(f"{overrides.model} must take one input, a batch of one colour image, but takes {found}.")
    if overrides.size and all(image.shape) and InputSpec(size=overrides.size).shape != image.shape:
        raise InputError(
            f"{overrides.model} takes only the height and width {image.shape}. Correct `size:` in its YAML."
        )
    return image.shape


def _describe_ultralytics(overrides: ModelYaml, metadata: dict[str, str], shape: Dimensions) -> Description:
    if metadata.get("task") != "segment":
        raise InputError(f"{overrides.model} is a {metadata.get('task')} model. Export one for the segment task.")
    size, stride, names, arguments, end_to_end = (
        ast.literal_eval(metadata.get(key, "{}")) for key in ("imgsz", "stride", "names", "args", "end2end")
    )
    return Description(
        input=overrides.input(yolo_input(tuple(size), 0 if all(shape) else stride)),
        output=overrides.yolo_output([str(name) for name in names.values()], bool(end_to_end or arguments.get("nms"))),
        model=ModelIdentity(origin="YOLO, the user's ONNX export from Ultralytics", family="yolo"),
    )


def _describe_foreign(overrides: ModelYaml, model: Any, shape: Dimensions) -> Description:
    needed = {
        "size": overrides.size or all(shape),
        "normalisation": overrides.normalisation,
        "activation": overrides.activation,
    }
    if missing := [key for key, known in needed.items() if not known]:
        raise InputError(
            f"{overrides.model} does not state its {', '.join(missing)}. Describe it in a YAML, and pass that instead. "
            f"For example:\n  {_EXAMPLE.format(name=overrides.model.name)}"
        )
    _keep_one_output(model, overrides)
    if overrides.activation != "none" and (last := final_operator(model)) in ("Sigmoid", "Softmax", "ArgMax"):
        raise InputError(f"{overrides.model} ends in a {last} already. Set `activation: none` in its YAML.")
    spec = overrides.input(InputSpec.model_validate({"size": overrides.size or shape, "interpolation": "linear"}))
    standardise(model)
    # A file's declared shapes are often missing or symbolic, so one pass finds them.
    found = OnnxRuntimeEngine(model.SerializeToString())(spec.prepare(probe_frame()))[0].shape
    if len(found) not in (2, 3, 4) or min(sorted(found)[-2:]) < 2:
        raise InputError(f"The output of {overrides.model} has shape {found}, and so is no map. Export its logits.")
    output = overrides.dense_output([str(index) for index in range(classes_first(model, found))])
    return Description(input=spec, output=output, model=ModelIdentity(origin="the user's ONNX model"))


def _keep_one_output(model: Any, overrides: ModelYaml) -> None:
    names = [output.name for output in model.graph.output]
    if overrides.output not in names and (overrides.output or len(names) != 1):
        raise InputError(
            f"{overrides.model} has the outputs {', '.join(names)}. Choose one with `output:` in its YAML."
        )
    for index in reversed(range(len(names))):
        if names[index] != (overrides.output or names[0]):
            del model.graph.output[index]
