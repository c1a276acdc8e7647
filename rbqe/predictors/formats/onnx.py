"""An ONNX file that Ultralytics exported, or any other that a YAML describes."""

import ast
import hashlib
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.formats import onnx_layout
from rbqe.predictors.formats.description import METADATA_KEY, Description, OnnxModel
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.formats.onnx_layout import ImageInput, OutputLayout, dimensions, image_input, standardise
from rbqe.predictors.processing.classes import numbered
from rbqe.predictors.processing.decoding import DenseOutput, LabelMapOutput, Output
from rbqe.predictors.processing.inputs import InputSpec, probe_frame, yolo_input

_MOST_LABELS = 256
"""Taken as the number of classes of a label map whose graph does not show it."""
_INTEGERS = (onnx.TensorProto.UINT8, onnx.TensorProto.INT16, onnx.TensorProto.INT32, onnx.TensorProto.INT64)
_EXAMPLE = "model: {name}\n  size: 352\n  normalisation: imagenet\n  activation: sigmoid"


def load(overrides: ModelYaml) -> OnnxModel:
    model, weights_sha256 = _read(overrides.model)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    image = _image_input(model, overrides)
    if metadata.get("author") == "Ultralytics":
        description = _describe_ultralytics(overrides, model, metadata, image)
    else:
        description = _describe_foreign(overrides, model, image)
    # Another output of the same file, or another layout of it, is another model.
    for choice in filter(None, (overrides.output, overrides.layout)):
        weights_sha256 = json_sha256(weights_sha256, choice)
    return OnnxModel(model.SerializeToString(), description.of_weights(weights_sha256))


def self_described(model: OnnxModel) -> bytes:
    """The graph with its description inside, so that it needs no other file."""
    graph = onnx.load_from_string(model.graph)
    onnx.helper.set_model_props(graph, {METADATA_KEY: model.description.model_dump_json()})
    return graph.SerializeToString()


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


def _image_input(model: Any, overrides: ModelYaml) -> ImageInput:
    image = image_input(model)
    if image is None:
        found = ", ".join(f"{value.name} {dimensions(value)}" for value in model.graph.input[:4])
        raise InputError(f"{overrides.model} must take one input, a batch of one image, but takes {found}.")
    if overrides.size and all(image.shape) and InputSpec(size=overrides.size).shape != image.shape:
        raise InputError(
            f"{overrides.model} takes only the height and width {image.shape}. Correct `size:` in its YAML."
        )
    return image


def _describe_ultralytics(overrides: ModelYaml, model: Any, metadata: dict[str, str], image: ImageInput) -> Description:
    if (task := metadata.get("task")) not in ("segment", "semantic"):
        raise InputError(f"{overrides.model} is a {task} model. Export one for the segment or the semantic task.")
    size, stride, names, arguments, end_to_end = (
        ast.literal_eval(metadata.get(key, "{}")) for key in ("imgsz", "stride", "names", "args", "end2end")
    )
    classes, is_label_map = [str(name) for name in names.values()], len(dimensions(model.graph.output[0])) == 3
    standardise(model)
    if task == "segment":
        output: Output = overrides.yolo_output(classes, bool(end_to_end or arguments.get("nms")))
    elif is_label_map:
        overrides.refuse("a semantic YOLO's label map", "activation", "output", "layout")
        onnx_layout.add_class_axis(model)
        classes = ["background", *classes] if len(classes) == 1 else classes
        output = overrides.label_output(classes)
    else:
        overrides.refuse("a semantic YOLO", "output", "layout")
        output = overrides.dense_output(classes)
    return Description(
        input=overrides.input(yolo_input(tuple(size), 0 if all(image.shape) else stride), image.channels == 1),
        output=output,
        classes=classes,
        model=ModelIdentity(origin="YOLO, the user's ONNX export from Ultralytics", family="yolo"),
    )


def _describe_foreign(overrides: ModelYaml, model: Any, image: ImageInput) -> Description:
    needed = {
        "size": overrides.size or all(image.shape),
        "normalisation": overrides.normalisation,
        "activation": overrides.activation,
    }
    if missing := [key for key, known in needed.items() if not known]:
        raise InputError(
            f"{overrides.model} does not state its {', '.join(missing)}. Describe it in a YAML, and pass that instead. "
            f"For example:\n  {_EXAMPLE.format(name=overrides.model.name)}"
        )
    _keep_one_output(model, overrides)
    last = onnx_layout.final_node(model)
    if overrides.activation != "none" and last and last.op_type in ("Sigmoid", "Softmax", "ArgMax"):
        raise InputError(f"{overrides.model} ends in a {last.op_type} already. Set `activation: none` in its YAML.")
    arg_max = last if last and last.op_type == "ArgMax" else None
    gives_integers = model.graph.output[0].type.tensor_type.elem_type in _INTEGERS
    usual = InputSpec.model_validate({"size": overrides.size or image.shape, "interpolation": "linear"})
    spec = overrides.input(usual, image.channels == 1)
    standardise(model)
    found, labels = _measure_output(model, spec, arg_max)
    layout, assumed = _choose_layout(found, spec, overrides)
    onnx_layout.put_classes_first(model, layout)
    if labels is None and gives_integers and layout.classes == 1 and overrides.class_:
        labels = _MOST_LABELS
    classes = numbered(labels or layout.classes)
    if labels is None:
        output: DenseOutput | LabelMapOutput = overrides.dense_output(classes)
    elif labels == 2 and overrides.class_ is None:
        # It is a 0/1 mask, and stored gates know such a model by these settings.
        classes = numbered(1)
        output = overrides.dense_output(classes)
    else:
        output = overrides.label_output(classes)
    identity = ModelIdentity(origin="the user's ONNX model")
    return Description(input=spec, output=output, classes=classes, model=identity, assumed=assumed)


def _measure_output(model: Any, spec: InputSpec, arg_max: Any) -> tuple[tuple[int, ...], int | None]:
    """The output's shape, and the number of classes that a final arg-max chooses from.

    A file's declared shapes are often missing or symbolic, so one forward pass finds them.
    """
    if arg_max:
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(arg_max.input[0]))
    outputs = OnnxRuntimeEngine(model.SerializeToString())(spec.prepare(probe_frame()))
    del model.graph.output[1:]
    if not arg_max:
        return outputs[0].shape, None
    axis = next((attribute.i for attribute in arg_max.attribute if attribute.name == "axis"), 0)
    return outputs[0].shape, outputs[1].shape[axis]


def _choose_layout(shape: tuple[int, ...], spec: InputSpec, overrides: ModelYaml) -> tuple[OutputLayout, str]:
    """The one layout of the output that fits the input, with a notice where it had to be assumed."""
    fitting, stretched = onnx_layout.output_layouts(shape, spec.shape), onnx_layout.map_layouts(shape)
    height, width = spec.shape
    found = f"The output of {overrides.model} has shape {shape}"
    # A list of pixels in an unknown grid would pass for a very narrow image.
    plausible = [each for each in stretched if max(each.height, each.width) <= 4 * min(each.height, each.width)]
    if not (layouts := fitting or plausible):
        raise InputError(f"{found}, which is no map of its input of {height} × {width}. Export its logits as maps.")
    if overrides.layout:
        layouts = [each for each in layouts if each.classes == 1 or each.classes_last == (overrides.layout == "nhwc")]
        if not layouts:
            raise InputError(f"{found}, which does not fit `layout: {overrides.layout}`. Remove that from its YAML.")
    if len(layouts) > 1:
        raise InputError(
            f"{found}. That can be {layouts[0]}, or {layouts[1]}. Set `layout: nchw` or `layout: nhwc` in its YAML."
        )
    if layouts[0].flat or layouts[0].classes_last:
        log.info("%s. It is read as %s.", found, layouts[0])
    notice = (
        f"Its output of shape {shape} has other proportions than its input. It is read as {layouts[0]}, and stretched "
        "over the input. To confirm that, set `layout: nchw` or `layout: nhwc` in its YAML."
    )
    return layouts[0], "" if fitting or overrides.layout else notice


def _keep_one_output(model: Any, overrides: ModelYaml) -> None:
    names = [output.name for output in model.graph.output]
    if overrides.output not in names and (overrides.output or len(names) != 1):
        raise InputError(
            f"{overrides.model} has the outputs {', '.join(names)}. Choose one with `output:` in its YAML."
        )
    for index in reversed(range(len(names))):
        if names[index] != (overrides.output or names[0]):
            del model.graph.output[index]
