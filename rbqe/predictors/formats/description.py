"""The preprocessing, decoding and identity of a network. An exported ONNX file holds them in its metadata."""

from dataclasses import dataclass

from rbqe.core.identity import ModelIdentity
from rbqe.core.stored import StoredRecord
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.processing.decoding import Output
from rbqe.predictors.processing.inputs import InputSpec, Interpolation

METADATA_KEY = "rbqe"
USUAL_SIZE = 512


class Description(StoredRecord):
    """Version 2 added `classes` and label maps. Version 3 added `grader`, `neighbours`, `int8` and `features`."""

    format_version: int = 3
    input: InputSpec
    output: Output
    model: ModelIdentity
    """Its settings and backend are filled in by `identity`."""
    classes: list[str] = []
    """The names of the network's classes, by index."""
    grader: str = ""
    """A quick referee's grader, as ONNX in base64."""
    neighbours: bool = False
    """It learnt from volumes. Its three channels are a slice, in the middle, and the slices on either side."""
    int8: bool = False
    """The graph computes in int8. It then runs on ONNX Runtime's CPU backend, whichever is asked for."""
    assumed: str = ""
    """A notice of what was assumed because the model's files did not say it. It is shown at every load."""

    def identity(self, backend: str) -> ModelIdentity:
        settings = self.input.model_dump(mode="json") | self.output.model_dump(mode="json")
        return self.model.model_copy(update={"settings": settings, "backend": backend})

    def of_weights(self, weights_sha256: str) -> "Description":
        return self.model_copy(update={"model": self.model.model_copy(update={"weights_sha256": weights_sha256})})


@dataclass(frozen=True)
class OnnxModel:
    graph: bytes
    """Takes a normalised fp32 batch of one, channels first."""
    description: Description


def assumed_input(overrides: ModelYaml, interpolation: Interpolation) -> tuple[InputSpec, str]:
    """The input to assume for a model whose files do not describe one, and a notice of what was assumed."""
    guesses = {"size": f"{USUAL_SIZE} × {USUAL_SIZE} pixels", "normalisation": "ImageNet's normalisation"}
    left_open = {key: guess for key, guess in guesses.items() if key not in overrides.settings}
    notice = (
        f"Its files do not describe its input, so it is run with {' and '.join(left_open.values())}. "
        f"If it was trained otherwise, set {' and '.join(f'`{key}:`' for key in left_open)} in a YAML that names it."
    )
    return overrides.input(InputSpec(size=USUAL_SIZE, interpolation=interpolation)), notice if left_open else ""
