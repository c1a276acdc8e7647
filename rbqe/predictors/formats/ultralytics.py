"""An Ultralytics checkpoint, run as its own `predict` runs a single frame."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.architectures.ultralytics_import import SegmentationModel, load_checkpoint
from rbqe.predictors.architectures.yolo import Yolo
from rbqe.predictors.formats.description import Description
from rbqe.predictors.formats.model_yaml import ModelYaml
from rbqe.predictors.processing.inputs import yolo_input


def load(overrides: ModelYaml) -> tuple[Yolo, Description]:
    model = _read(overrides.model)
    if not isinstance(model, SegmentationModel):
        raise InputError(f"{overrides.model} holds a {type(model).__name__}. Use a YOLO trained for the segment task.")
    if model.end2end:
        model.end2end = False
    stride, size = max(int(model.stride.max()), 32), model.args["imgsz"]
    spec = overrides.input(yolo_input(size, stride))
    if any(side % stride for side in spec.shape):
        # Ultralytics too rounds a size up to its stride.
        spec = spec.model_copy(update={"size": tuple(side + -side % stride for side in spec.shape)})
    network = Path(model.yaml.get("yaml_file", "YOLO").replace("\\", "/")).stem
    return Yolo(model.fuse(verbose=False)), Description(
        input=spec,
        output=overrides.yolo_output([str(name) for name in model.names.values()], suppressed=model.end2end),
        model=ModelIdentity(origin=f"{network}, the user's Ultralytics checkpoint", family="yolo"),
    )


def _read(path: Path) -> Any:
    try:
        with (
            # It drops apostrophes from a path, and then looks on GitHub for the file that it has lost.
            patch("ultralytics.utils.downloads.attempt_download_asset", str),
            # The switch in the environment comes too late where the user imported Ultralytics first.
            patch("ultralytics.nn.tasks.SAFE_LOAD", True),
        ):
            return load_checkpoint(path.absolute())[0]
    except Exception as error:  # A pickle can fail in any way.
        raise InputError(
            f"{path} is damaged, or is not an Ultralytics checkpoint that loads without running code of its own. "
            "Export any other network to ONNX, and describe it in a YAML."
        ) from error
