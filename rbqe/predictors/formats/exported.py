"""A file from `rbqe export`. It is read with ONNX Runtime alone, since the light install lacks the package onnx."""

import json
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.predictors.engines.onnxruntime import read_metadata
from rbqe.predictors.formats.description import METADATA_KEY, Description, OnnxModel
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.network_predictor import EngineError
from rbqe.predictors.processing.classes import class_index


def read_export(overrides: ModelYaml) -> OnnxModel | None:
    """The model in an ONNX file, or None if rbqe did not export that file."""
    path = overrides.model
    graph = path.read_bytes()
    # Searching the bytes spares other files the time that ONNX Runtime takes to open them.
    if b'"format_version"' not in graph:
        return None
    try:
        text = read_metadata(graph).get(METADATA_KEY)
    except EngineError as error:
        raise InputError(f"{path} is damaged. Copy or export it again. {error}") from error
    return None if text is None else OnnxModel(graph, _with_chosen_class(_description(text, path), overrides))


def _description(text: str, path: Path) -> Description:
    try:
        fields = json.loads(text)
        if fields["format_version"] <= Description.model_fields["format_version"].default:
            return Description.model_validate(fields)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The description inside {path} is damaged. Export it again.") from error
    raise InputError(f"{path} has format version {fields['format_version']}, which a newer rbqe wrote. Upgrade rbqe.")


def _with_chosen_class(description: Description, overrides: ModelYaml) -> Description:
    """An export takes no settings but `class:`, and that only if it knows its classes."""
    fixed = [key for key in overrides.settings if key != "class" or not description.classes]
    overrides.refuse("a file that rbqe exported", *fixed)
    if overrides.class_ is None:
        return description
    index = class_index(overrides.class_, description.classes, overrides.model)
    return description.model_copy(update={"output": description.output.model_copy(update={"class_index": index})})
