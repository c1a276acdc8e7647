"""An Ultralytics checkpoint, run as its own `predict` runs a single frame."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.architectures.ultralytics_import import SegmentationModel
from rbqe.predictors.architectures.yolo import Yolo
from rbqe.predictors.formats.description import Description
from rbqe.predictors.formats.model_yaml import WAYS_TO_LOAD_WEIGHTS, ModelYaml
from rbqe.predictors.processing.inputs import yolo_input

_DEFAULT_SIZE = 640
# Imported by name, so that it comes after `ultralytics_import` has set the library up.
_tasks: Any = import_module("ultralytics.nn.tasks")


def load(overrides: ModelYaml) -> tuple[nn.Module, Description]:
    model, size = _read(overrides.model)
    if not isinstance(model, SegmentationModel | _tasks.SemanticSegmentationModel):
        raise InputError(
            f"{overrides.model} holds a {type(model).__name__}, which gives no masks. "
            "Use a YOLO that was trained for the segment or the semantic task."
        )
    stride = max(int(model.stride.max()), 32)
    spec = overrides.input(yolo_input(size, stride))
    if any(side % stride for side in spec.shape):
        # Ultralytics too rounds a size up to its stride.
        spec = spec.model_copy(update={"size": tuple(side + -side % stride for side in spec.shape)})
    classes = [str(name) for name in model.names.values()]
    name = Path(model.yaml.get("yaml_file", "YOLO").replace("\\", "/")).stem
    identity = ModelIdentity(origin=f"{name}, the user's Ultralytics checkpoint", family="yolo")
    if not isinstance(model, SegmentationModel):
        overrides.refuse("a semantic YOLO", "output", "layout")
        dense = overrides.dense_output(classes)
        return model.fuse(verbose=False), Description(input=spec, output=dense, classes=classes, model=identity)
    if model.end2end:
        model.end2end = False
    output = overrides.yolo_output(classes, suppressed=model.end2end)
    return Yolo(model.fuse(verbose=False)), Description(input=spec, output=output, classes=classes, model=identity)


def _read(path: Path) -> tuple[Any, Any]:
    """The network and the image size of its training.

    Ultralytics' own loader is not used. It drops apostrophes from a path and then looks on GitHub for the file, and
    it runs a checkpoint's code if the user imported the library before rbqe did.
    """
    try:
        with _tasks._SafeLoad.loading(path):
            checkpoint = torch.load(path, "cpu", weights_only=True)
        model = (checkpoint.get("ema") or checkpoint["model"]).float().eval()
    except Exception as error:  # A pickle can fail in any way.
        raise InputError(
            f"{path} is not an Ultralytics checkpoint that loads without running code of its own, or it is damaged. "
            + WAYS_TO_LOAD_WEIGHTS.format(stem=path.stem)
        ) from error
    for layer in model.modules():
        # Checkpoints from before PyTorch 1.11 lack it.
        if isinstance(layer, nn.Upsample):
            vars(layer).setdefault("recompute_scale_factor", None)
    return model, checkpoint.get("train_args", {}).get("imgsz", _DEFAULT_SIZE)
