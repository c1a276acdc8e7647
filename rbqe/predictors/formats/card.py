"""`rbqe-model.json`, the file that describes a trained model in its folder."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from rbqe.core.errors import InputError
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.stored import StoredRecord
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec

CARD_NAME = "rbqe-model.json"
GRAPH_NAME, DROPOUT_GRAPH_NAME = "rbqe-graph.onnx", "rbqe-dropout.onnx"
Family = Literal["yolo", "segformer", "unetpp", "dinov2", "dinov2_quick", "smp", "custom"]
"""The module of `architectures` that loads the weights. A `custom` network is run from its stored graph instead."""


class SplitRecord(BaseModel):
    """Each part maps its images' names to the `short_hash` of their pixels."""

    dataset: str
    seed: int
    train: dict[str, str]
    validation: dict[str, str]
    held_out: dict[str, str]


class ModelCard(StoredRecord):
    """Version 2 added `architecture`, `classes`, `graph_sha256` and three families.

    Version 3 added `neighbours`, `int8` and `dropout_graph_sha256`.
    """

    format_version: int = 3
    name: str
    family: Family
    architecture: str | None = None
    """Which architecture it is, such as `fpn`, where the family holds several."""
    origin: str
    classes: list[str] = []
    """The classes of the training data that the model finds. Only a quick referee tells them apart."""
    input: InputSpec
    output: Annotated[DenseOutput | YoloOutput, Field(discriminator="kind")]
    weights_sha256: str
    graph_sha256: str | None = None
    dropout_graph_sha256: str | None = None
    neighbours: bool = False
    """As in `Description`."""
    int8: bool = False
    """Its head learnt from the encoder in int8, so that is how it runs."""
    seed: int
    synthetic: bool = False
    split: SplitRecord
    recipe: dict[str, Any] = {}
    recipe_sha256: str = ""
    """A hash of the recipe, the seed and the data. It tells whether a request would train this model again."""
    validation_dice: float | None = None
    held_out_dice: float | None = None
    hardware: str | None = None
    versions: dict[str, str] = {}

    def identity(self, backend: str) -> ModelIdentity:
        return ModelIdentity(
            origin=self.origin,
            family=self.architecture or self.family,
            weights_sha256=self.weights_sha256,
            settings=self.input.model_dump(mode="json") | self.output.model_dump(mode="json"),
            backend=backend,
            synthetic=self.synthetic,
            trained_on=tuple(sorted({*self.split.train.values(), *self.split.validation.values()})),
        )


def weights_sha256(folder: Path) -> str:
    """Hash all safetensors files in a model's folder."""
    files = sorted(folder.rglob("[!.]*.safetensors"), key=Path.as_posix)
    return json_sha256(*map(file_sha256, files))


def stored_graph(folder: Path, name: str = GRAPH_NAME) -> Path | None:
    """Return the ONNX file that runs a trained network of the user's own class, or None for any other model."""
    if not (folder / CARD_NAME).is_file():
        return None
    card, graph = ModelCard.load(folder / CARD_NAME), folder / name
    expected = card.graph_sha256 if name == GRAPH_NAME else card.dropout_graph_sha256
    if expected is None:
        return None
    if not graph.is_file() or file_sha256(graph) != expected:
        raise InputError(f"{graph} is missing or damaged. Copy the model's folder again, or train it again.")
    return graph
