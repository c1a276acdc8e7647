"""Bringing a foreign ONNX graph to one layout: fp32 in and out, channels first."""

from dataclasses import dataclass
from typing import Any

from onnx import TensorProto, helper

Dimensions = tuple[int | None, ...]
_RESHAPING = ("Cast", "Identity", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(frozen=True)
class ImageInput:
    value: Any
    channels_last: bool
    shape: Dimensions
    """Height and width, None where they are free."""


def dimensions(value: Any) -> Dimensions:
    return tuple(side.dim_value if side.dim_value > 0 else None for side in value.type.tensor_type.shape.dim)


def image_input(model: Any) -> ImageInput | None:
    """The graph's only input, if that is a batch of one colour image."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    shape = dimensions(inputs[0]) if len(inputs) == 1 else ()
    if len(shape) != 4 or shape[0] not in (None, 1):
        return None
    if shape[3] == 3:
        return ImageInput(inputs[0], True, shape[1:3])
    return ImageInput(inputs[0], False, shape[2:]) if shape[1] in (None, 3) else None


def final_operator(model: Any) -> str | None:
    """The last that changes the first output's values."""
    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers.get(model.graph.output[0].name)
    for _ in makers:
        if node is None or node.op_type not in _RESHAPING:
            break
        node = makers.get(node.input[0])
    return node.op_type if node else None


def standardise(model: Any) -> None:
    image = image_input(model)
    assert image is not None
    kind = image.value.type.tensor_type.elem_type
    adapters = [
        helper.make_node("Transpose", ["rbqe_in"], ["rbqe_turned"], perm=[0, 2, 3, 1])
        if image.channels_last
        else helper.make_node("Identity", ["rbqe_in"], ["rbqe_turned"]),
    ]
    if kind == TensorProto.UINT8:
        # A cast cuts the fraction off, and 254.99998 must stay 255.
        half = helper.make_tensor("rbqe_half", TensorProto.FLOAT, [], [0.5])
        adapters.append(helper.make_node("Constant", [], ["rbqe_half"], value=half))
        adapters.append(helper.make_node("Add", ["rbqe_turned", "rbqe_half"], ["rbqe_rounded"]))
    adapters.append(helper.make_node("Cast", adapters[-1].output, [image.value.name], to=kind))
    for position, node in enumerate(adapters):
        model.graph.node.insert(position, node)
    image.value.CopyFrom(helper.make_tensor_value_info("rbqe_in", TensorProto.FLOAT, [1, 3, *image.shape]))
    for output in model.graph.output:
        _append(model, output, "Cast", to=TensorProto.FLOAT)


def classes_first(model: Any, shape: tuple[int, ...]) -> int:
    """Turn the first output, which has `shape`, into batch × class × height × width. Returns the classes' number."""
    output = model.graph.output[0]
    if len(shape) < 4:
        sides = helper.make_tensor("rbqe_sides", TensorProto.INT64, [4], (1, 1, *shape)[-4:])
        model.graph.node.append(helper.make_node("Constant", [], ["rbqe_sides"], value=sides))
        _append(model, output, "Reshape", "rbqe_sides")
        return shape[0] if len(shape) == 3 else 1
    if shape[3] < shape[1]:
        _append(model, output, "Transpose", perm=[0, 3, 1, 2])
        return shape[3]
    return shape[1]


def _append(model: Any, output: Any, operator: str, *inputs: str, **attributes: Any) -> None:
    name = f"{output.name}/rbqe_{operator}"
    model.graph.node.append(helper.make_node(operator, [output.name, *inputs], [name], **attributes))
    output.CopyFrom(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
