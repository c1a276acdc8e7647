"""The small YAML in which users describe a model whose own files do not say how to run it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, field_validator

from rbqe.core.errors import InputError
from rbqe.core.stored import describe_invalid
from rbqe.predictors.processing.classes import class_index
from rbqe.predictors.processing.decoding import ANY_CLASS, Activation, DenseOutput, LabelMapOutput, YoloOutput
from rbqe.predictors.processing.inputs import IMAGENET_MEAN, IMAGENET_STD, InputSpec, Interpolation, Side

YAML_SUFFIXES = (".yaml", ".yml")
MAX_BYTES = 65_536
WAYS_TO_LOAD_WEIGHTS = """There are two ways to use a network of your own. Build it, load its weights, and then either:

1. Give it to rbqe in Python, which exports it into the bundle:
     rbqe.fit(primary=network, train=TRAIN, validation=VALIDATION, out="bundle")

2. Export it, and describe the file in a YAML that you pass as the model:
     torch.onnx.export(network.eval(), (torch.zeros(1, 3, 352, 352),), "{stem}.onnx")
   {stem}.yaml:
     model: {stem}.onnx
     normalisation: imagenet
     activation: sigmoid"""
_NORMALISATIONS = {
    "imagenet": {"mean": IMAGENET_MEAN, "std": IMAGENET_STD},
    "unit": {"mean": 0, "std": 1},
    "none": {"mean": 0, "std": 1 / 255},
}
_Spread = Annotated[float, Field(gt=0)]


class Normalisation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mean: tuple[float, float, float]
    std: tuple[_Spread, _Spread, _Spread]

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _for_each_channel(cls, value: Any) -> Any:
        values = list(value) if isinstance(value, list | tuple) else [value]
        return values * 3 if len(values) == 1 else values

    @field_validator("mean", "std")
    @classmethod
    def _on_the_unit_scale(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if max(values) > 1:
            raise ValueError("it applies to pixels scaled to 0–1, so divide it by 255")
        return values


class ModelYaml(BaseModel):
    """A field is None where the model's own files decide."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[1] = 1
    model: Path
    size: Side | tuple[Side, Side] | None = None
    letterbox: bool | None = None
    interpolation: Interpolation | None = None
    channels: Literal["rgb", "bgr"] | None = None
    normalisation: Normalisation | None = Field(None, validation_alias=AliasChoices("normalisation", "normalization"))
    activation: Activation | None = None
    class_: NonNegativeInt | str | None = Field(None, alias="class")
    output: str | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    """Of the output, where its shape leaves that open."""
    confidence: Annotated[float, Field(gt=0, lt=1)] | None = None

    @field_validator("interpolation", "channels", "activation", "layout", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("normalisation", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        if isinstance(value, str) and value.lower() not in _NORMALISATIONS:
            raise ValueError(f"write {', '.join(_NORMALISATIONS)}, or a mean and a std")
        return _NORMALISATIONS[value.lower()] if isinstance(value, str) else value

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that the user has set, apart from the model's path."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"model", "format_version"})

    def input(self, own: InputSpec, grey: bool = False) -> InputSpec:
        """`grey` says that the network has one input channel."""
        given = self.model_dump(include={"size", "letterbox", "interpolation", "channels"}, exclude_none=True)
        spec = InputSpec(**own.model_dump() | given | (self.normalisation.model_dump() if self.normalisation else {}))
        if grey and len(set(zip(spec.mean, spec.std, strict=True))) > 1:
            raise InputError(
                f"{self.model} takes one channel, so it needs one mean and one std. In a YAML that names it, set "
                "`normalisation: unit` or, for example, `normalisation: {mean: 0.45, std: 0.22}`."
            )
        return spec.model_copy(update={"channels": "grey"}) if grey else spec

    def dense_output(self, classes: list[str]) -> DenseOutput:
        """`classes` names the output's maps."""
        self.refuse("a model that is no YOLO", "confidence")
        activation = self.activation or ("sigmoid" if len(classes) == 1 else "softmax")
        if activation == "softmax" and len(classes) == 1:
            raise InputError(f"{self.model} gives one map, whose softmax is 1 everywhere. Set `activation: sigmoid`.")
        return DenseOutput(activation=activation, class_index=self._class_index(classes, _usual_class(classes)))

    def label_output(self, classes: list[str]) -> LabelMapOutput:
        self.refuse("a model that is no YOLO", "confidence")
        return LabelMapOutput(class_index=self._class_index(classes, _usual_class(classes)))

    def yolo_output(self, classes: list[str], suppressed: bool) -> YoloOutput:
        self.refuse("YOLO", "activation", "output", "layout")
        given = self.model_dump(include={"confidence"}, exclude_none=True)
        return YoloOutput(**given, class_index=self._class_index(classes, ANY_CLASS), suppressed=suppressed)

    def refuse(self, kind: str, *keys: str) -> None:
        """Raise an error if one of `keys` is set, since it would have no effect on this `kind` of model."""
        if given := [key for key in keys if key in self.settings]:
            raise InputError(f"`{given[0]}` cannot be set for {kind}, as {self.model} is. Remove it from the YAML.")

    def _class_index(self, classes: list[str], default: int) -> int:
        return default if self.class_ is None else class_index(self.class_, classes, self.model)


def read_model_yaml(path: Path) -> ModelYaml:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1024} KB, so it is not the description of a model.")
    try:
        fields = yaml.load(path.read_bytes(), _OncePerKey)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict) or not isinstance(fields.get("model"), str):
        raise InputError(f"{path} needs a line `model: FILE_OR_FOLDER`, which names the weights that it describes.")
    model = path.parent / Path(fields["model"].replace("\\", "/")).expanduser()
    try:
        return ModelYaml.model_validate(fields | {"model": model})
    except ValidationError as error:
        keys = ", ".join(field.alias or name for name, field in ModelYaml.model_fields.items())
        raise InputError(f"{path} cannot be used: {describe_invalid(error)}. Its keys are {keys}.") from error


class _OncePerKey(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [key.value for key, _ in node.value]
            raise yaml.YAMLError(f"the key {max(keys, key=keys.count)} appears twice.")
        return mapping


def _usual_class(classes: list[str]) -> int:
    """The only class, or of two the one that is not the background. Among more, the user must choose."""
    if len(classes) > 2:
        return ANY_CLASS
    return 0 if classes[-1].casefold() == "background" else len(classes) - 1
