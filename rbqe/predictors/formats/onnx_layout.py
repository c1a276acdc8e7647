"""Bringing a foreign ONNX graph to one layout: fp32 in and out, channels first."""

import math
from dataclasses import dataclass
from typing import Any

from onnx import TensorProto, helper

from rbqe.core.words import counted

Dimensions = tuple[int | None, ...]
_STRIDES = (1, 2, 4, 8, 16, 32)
_RESHAPING = ("Cast", "Flatten", "Identity", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(frozen=True)
class ImageInput:
    value: Any
    channels_last: bool
    shape: Dimensions
    """Height and width, None where they are free."""
    channels: int = 3


@dataclass(frozen=True)
class OutputLayout:
    """How the values of an output are ordered. A flat one lists the pixels row by row."""

    classes: int
    height: int
    width: int
    classes_last: bool = False
    flat: bool = False

    def __str__(self) -> str:
        order = "" if self.classes == 1 else f", with the classes {'last' if self.classes_last else 'first'}"
        maps = f"{counted(self.classes, 'map')} of {self.height} × {self.width}{order}"
        return f"{maps}, row by row" if self.flat else maps


def dimensions(value: Any) -> Dimensions:
    return tuple(side.dim_value if side.dim_value > 0 else None for side in value.type.tensor_type.shape.dim)


def image_input(model: Any) -> ImageInput | None:
    """The graph's only input, if that is a batch of one image, in colour or grey."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    shape = dimensions(inputs[0]) if len(inputs) == 1 else ()
    if len(shape) != 4 or shape[0] not in (None, 1):
        return None
    if shape[3] == 3:
        return ImageInput(inputs[0], True, shape[1:3])
    if shape[3] == 1:
        return ImageInput(inputs[0], True, shape[1:3], 1)
    return ImageInput(inputs[0], False, shape[2:], shape[1] or 3) if shape[1] in (None, 1, 3) else None


def final_node(model: Any) -> Any:
    """The last node that changes the first output's values, or None."""
    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers.get(model.graph.output[0].name)
    for _ in makers:
        if node is None or node.op_type not in _RESHAPING:
            break
        node = makers.get(node.input[0])
    return node


def standardise(model: Any) -> None:
    """Make the graph take fp32 with the channels first, and give fp32."""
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
    image.value.CopyFrom(helper.make_tensor_value_info("rbqe_in", TensorProto.FLOAT, [1, image.channels, *image.shape]))
    for output in model.graph.output:
        _append(model, output, "Cast", to=TensorProto.FLOAT)


def output_layouts(shape: tuple[int, ...], size: tuple[int, int]) -> list[OutputLayout]:
    """Every way to read an output's `shape` as maps that cover an input of `size`.

    >>> output_layouts((1, 48 * 96, 2), (48, 96))
    [OutputLayout(classes=2, height=48, width=96, classes_last=True, flat=True)]
    >>> len(output_layouts((1, 150, 128, 128), (512, 512))), len(output_layouts((1, 64, 64, 64), (256, 256)))
    (1, 2)
    """
    sides = [side for side in shape if side != 1]
    if len(sides) == 1:
        return [OutputLayout(1, *size, flat=True)] if sides[0] == size[0] * size[1] else []
    layouts = map_layouts(shape)
    if len(sides) == 2:
        classes, pixels = sorted(sides)
        grids = [(math.ceil(size[0] / stride), math.ceil(size[1] / stride)) for stride in _STRIDES]
        flat = [OutputLayout(classes, *grid, sides[1] == classes, True) for grid in grids if math.prod(grid) == pixels]
        layouts += flat[:1] if classes < pixels else []
    # A stride rounds each side by up to one cell.
    skews = [abs(layout.height * size[1] - layout.width * size[0]) for layout in layouts]
    allowed = 0 if 0 in skews else sum(size)
    return [layout for layout, skew in zip(layouts, skews, strict=True) if skew <= allowed]


def map_layouts(shape: tuple[int, ...]) -> list[OutputLayout]:
    """The ways to read `shape` as maps with a height and a width, of whatever proportions."""
    sides = [side for side in shape if side != 1]
    if len(sides) == 3:
        return [OutputLayout(sides[0], sides[1], sides[2]), OutputLayout(sides[2], sides[0], sides[1], True)]
    return [OutputLayout(1, sides[0], sides[1])] if len(sides) == 2 else []


def put_classes_first(model: Any, layout: OutputLayout) -> None:
    """Turn the first output into batch × class × height × width."""
    output, grid = model.graph.output[0], (layout.height, layout.width)
    shape = (1, *grid, layout.classes) if layout.classes_last else (1, layout.classes, *grid)
    _reshape(model, output, shape)
    if layout.classes_last:
        _append(model, output, "Transpose", perm=[0, 3, 1, 2])


def add_class_axis(model: Any) -> None:
    """Turn a first output of batch × height × width, of any size, into batch × 1 × height × width."""
    output = model.graph.output[0]
    _reshape(model, output, (0, 0, 0, 1))
    _append(model, output, "Transpose", perm=[0, 3, 1, 2])


def _reshape(model: Any, output: Any, shape: tuple[int, ...]) -> None:
    sides = helper.make_tensor("rbqe_sides", TensorProto.INT64, [4], shape)
    model.graph.node.append(helper.make_node("Constant", [], ["rbqe_sides"], value=sides))
    _append(model, output, "Reshape", "rbqe_sides")


def _append(model: Any, output: Any, operator: str, *inputs: str, **attributes: Any) -> None:
    name = f"{output.name}/rbqe_{operator}"
    model.graph.node.append(helper.make_node(operator, [output.name, *inputs], [name], **attributes))
    output.CopyFrom(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
