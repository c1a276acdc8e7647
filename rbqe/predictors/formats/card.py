"""`rbqe-model.json`: all that a trained model's folder says about itself."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.identity import ModelIdentity
from rbqe.core.stored import StoredRecord
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec

CARD_NAME = "rbqe-model.json"
Family = Literal["yolo", "segformer", "unetpp", "dinov2", "dinov2_quick"]


class SplitRecord(BaseModel):
    """Each part maps its images' names to the `short_hash` of their pixels."""

    dataset: str
    seed: int
    train: dict[str, str]
    validation: dict[str, str]
    held_out: dict[str, str]


class ModelCard(StoredRecord):
    name: str
    family: Family
    origin: str
    input: InputSpec
    output: Annotated[DenseOutput | YoloOutput, Field(discriminator="kind")]
    weights_sha256: str
    seed: int
    synthetic: bool = False
    split: SplitRecord
    recipe: dict[str, Any] = {}
    recipe_sha256: str = ""
    """Of the recipe, the seed and the data: training the same again would give this model."""
    validation_dice: float | None = None
    held_out_dice: float | None = None
    hardware: str | None = None
    versions: dict[str, str] = {}

    def identity(self, backend: str) -> ModelIdentity:
        return ModelIdentity(
            origin=self.origin,
            family=self.family,
            weights_sha256=self.weights_sha256,
            settings=self.input.model_dump(mode="json") | self.output.model_dump(mode="json"),
            backend=backend,
            synthetic=self.synthetic,
            trained_on=tuple(sorted({*self.split.train.values(), *self.split.validation.values()})),
        )


def weights_sha256(folder: Path) -> str:
    """Of all safetensors files in a model's folder."""
    files = sorted(folder.rglob("[!.]*.safetensors"), key=Path.as_posix)
    return json_sha256(*map(file_sha256, files))
