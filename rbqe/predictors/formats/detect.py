"""Tells what kind of model a path holds. No library is imported until the network is loaded."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.data.io.documents import read_config
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, stored_graph, weights_sha256
from rbqe.predictors.formats.description import Description, OnnxModel
from rbqe.predictors.formats.model_yaml import WAYS_TO_LOAD_WEIGHTS, YAML_SUFFIXES, ModelYaml, read_model_yaml
from rbqe.predictors.processing.decoding import FAMILIES_WITH_FEATURES

_KINDS = (
    "A model is a folder that rbqe trained, an Ultralytics .pt, a folder from save_pretrained of transformers or "
    "segmentation_models_pytorch, an .onnx file, or a .yaml that describes one of these."
)
_BARE_WEIGHTS = (".pth", ".ckpt", ".safetensors", ".bin", ".tar")


@dataclass(frozen=True)
class TorchSource:
    """A model whose network is PyTorch's."""

    overrides: ModelYaml
    reader: str
    """`trained`, or the library whose files these are."""
    weights_sha256: str
    int8: bool = False

    @property
    def fingerprint(self) -> str:
        """A hash of the files and settings that decide the network and its description."""
        path = self.overrides.model
        configs = sorted([*path.glob("[!.]*.json"), *path.glob("encoder/config.json")]) if path.is_dir() else []
        return json_sha256(self.weights_sha256, self.overrides.settings, *map(file_sha256, configs))

    def load(self) -> tuple[Any, Description]:
        if self.reader != "trained":
            network, description = import_module(f"rbqe.predictors.formats.{self.reader}").load(self.overrides)
            return network.eval(), description.of_weights(self.weights_sha256)
        card = ModelCard.load(self.overrides.model / CARD_NAME)
        network = import_module(f"rbqe.predictors.architectures.{card.family}").load(self.overrides.model)
        network.gives_features = card.family in FAMILIES_WITH_FEATURES
        description = Description(input=card.input, output=card.output, model=card.identity(""), int8=card.int8)
        if card.family == "dinov2_quick":
            own = {"grader": network.learnt.grader_graph(), "classes": card.classes, "neighbours": card.neighbours}
            description = description.model_copy(update=own)
        return network.eval(), description


def read_overrides(path: Path) -> ModelYaml:
    """Read the YAML at `path`, or make an empty one for the model there."""
    if not path.exists():
        raise MissingWeightsError(f"There is no model at {path}. {_KINDS}")
    is_yaml = path.is_file() and path.suffix.lower() in YAML_SUFFIXES
    overrides = read_model_yaml(path) if is_yaml else ModelYaml.model_validate({"model": path})
    if not overrides.model.exists():
        raise MissingWeightsError(f"There is no model at {overrides.model}. Correct `model:` in {path}.")
    return overrides.model_copy(update={"model": stored_graph(overrides.model) or overrides.model})


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and path.is_file()


def onnx_source(overrides: ModelYaml) -> OnnxModel:
    from rbqe.predictors.formats.exported import read_export

    return read_export(overrides) or import_module("rbqe.predictors.formats.onnx").load(overrides)


def torch_source(overrides: ModelYaml) -> TorchSource:
    path = overrides.model
    if path.is_file():
        if path.suffix.lower() == ".pt":
            return TorchSource(overrides, "ultralytics", file_sha256(path))
        if (path.parent / "config.json").is_file():
            raise InputError(f"{path} is not a model that rbqe can run. Name its folder. {_KINDS}")
        if path.suffix.lower() in _BARE_WEIGHTS:
            remedy = WAYS_TO_LOAD_WEIGHTS.format(stem=path.stem)
            raise InputError(f"{path} holds weights, but not the network that runs them. {remedy}")
        raise InputError(f"{path} is not a model that rbqe can run. {_KINDS}")
    if (path / CARD_NAME).is_file():
        overrides.refuse("a model that rbqe trained", *overrides.settings)
        card = ModelCard.load(path / CARD_NAME)
        if weights_sha256(path) != card.weights_sha256:
            raise InputError(f"The weights in {path} are damaged or not those that its {CARD_NAME} describes.")
        return TorchSource(overrides, "trained", card.weights_sha256, card.int8)
    if not (path / "config.json").is_file():
        raise MissingWeightsError(f"There is no model in {path}. {_KINDS}")
    reader = "smp" if "_model_class" in read_config(path / "config.json") else "transformers"
    files = sorted(path.glob("[!.]*.safetensors")) or sorted(path.glob("pytorch_model*.bin"))
    if not files:
        raise MissingWeightsError(f"{path} holds neither model.safetensors nor pytorch_model.bin.")
    return TorchSource(overrides, reader, json_sha256(*map(file_sha256, files)))
