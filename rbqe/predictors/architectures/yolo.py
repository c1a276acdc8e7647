"""YOLO's network, from Ultralytics. Its letterbox and decoding are ours, so a mask never depends on batch mates."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from rbqe.predictors.architectures.network import Network
from rbqe.predictors.architectures.ultralytics_import import SegmentationModel
from rbqe.predictors.weights.files import fitting, read_tensors


class Yolo(Network):
    """Returns the candidates and the mask prototypes."""

    family = "yolo"

    def __init__(self, model: SegmentationModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        candidates, prototypes = self.model(images)[0]
        return candidates, prototypes

    def save(self, folder: Path) -> None:
        architecture = {key: value for key, value in self.model.yaml.items() if key != "yaml_file"}
        (folder / "config.json").write_text(json.dumps(architecture), encoding="utf-8")
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        save_file(tensors, folder / "model.safetensors")


def load(folder: Path) -> Yolo:
    with fitting(folder, "YOLO"):
        model = restore(json.loads((folder / "config.json").read_bytes()), read_tensors(folder))
    return Yolo(model.eval().fuse(verbose=False))


def restore(architecture: dict[str, Any], tensors: dict[str, Tensor]) -> SegmentationModel:
    model = SegmentationModel(dict(architecture), verbose=False)
    # A model tuned from COCO keeps a class branch as wide as 80 classes need, and its architecture does not say so.
    width = tensors[f"model.{len(model.model) - 1}.cv3.0.2.weight"].shape[1]
    if width != model.model[-1].cv3[0][-1].in_channels:
        model.load(SegmentationModel(dict(architecture), nc=width, verbose=False), verbose=False)
    model.load_state_dict(tensors)
    return model
