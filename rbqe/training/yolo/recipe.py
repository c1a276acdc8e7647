"""Training YOLO through Ultralytics, from the same masks and split as every other model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rbqe.core.atomic import write_text
from rbqe.core.errors import InputError
from rbqe.predictors.architectures.ultralytics_import import load_checkpoint, yaml_model_load
from rbqe.predictors.architectures.yolo import Yolo, restore
from rbqe.predictors.processing.decoding import YoloOutput
from rbqe.predictors.processing.inputs import yolo_input
from rbqe.predictors.weights.fetch import find_weights
from rbqe.predictors.weights.files import fitting
from rbqe.training.checkpoints import read_checkpoint, resuming_from
from rbqe.training.job import Fitted, Recipe, TrainingJob
from rbqe.training.pace import Pace
from rbqe.training.yolo.data import write_yolo_data
from rbqe.training.yolo.trainer import BEST_NAME, LAST_NAME, DiceTrainer

NANO_WIDTH = 0.25
STRIDE = 32


@dataclass(frozen=True, kw_only=True)
class YoloRecipe(Recipe):
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Passed to Ultralytics as they are."""
    width: float = NANO_WIDTH
    """Of a YOLOv8-Seg that starts from scratch."""

    def fit(self, job: TrainingJob) -> Fitted:
        self.require_size_multiple(STRIDE)
        if job.compute.devices > 1:
            raise InputError(f"{self.name} trains on one device. Leave trainer.devices at 1 for it.")
        start, description = self._start(job.folder)
        spec = yolo_input(self.size)
        data = write_yolo_data(job.folder / "data", [*job.split.train, *job.negatives], job.split.validation, spec)
        try:
            trainer = DiceTrainer(self._settings(job, start, data), job, Pace(self.name, self.epoch_sizes(STRIDE)))
        except SyntaxError as error:
            raise InputError(f"model.settings: {str(error).strip().splitlines()[0]}") from error
        trainer.train()
        best = read_checkpoint(job.folder / BEST_NAME)
        network = Yolo(restore(best["architecture"], best["state_dict"]))
        network.description = description
        return Fitted(network, spec, YoloOutput())

    def _start(self, folder: Path) -> tuple[Path, str]:
        if self.weights is None:
            architecture = yaml_model_load("yolov8n-seg.yaml")
            architecture["scales"] = {"n": [0.33, self.width, 1024]}
            write_text(folder / "yolov8n-seg-start.yaml", yaml.safe_dump(architecture))
            return folder / "yolov8n-seg-start.yaml", _description(architecture)
        # Given a name that is no file, Ultralytics would download it unchecked.
        weights = find_weights(self.weights).resolve()
        if not weights.is_file():
            raise InputError(f"model.weights must be an Ultralytics .pt file for {self.name}, but is {self.weights}.")
        with fitting(weights, "a YOLO segmentation model"):
            model, _ = load_checkpoint(str(weights))
        if model.task != "segment":
            raise InputError(
                f"{self.weights} is a model for the task {model.task}. "
                "Set model.weights= to a segmentation model, such as yolov8n-seg.pt."
            )
        return weights, _description(model.yaml)

    def _settings(self, job: TrainingJob, start: Path, data: Path) -> dict[str, Any]:
        last = (job.folder / LAST_NAME).resolve()
        if last.exists():
            with resuming_from(last):
                load_checkpoint(str(last))
        on_gpu = job.compute.device == "cuda"
        return {
            **self.settings,
            "model": str(start),
            "data": str(data),
            "imgsz": self.size,
            "epochs": self.epochs,
            "batch": self.batch_size,
            "seed": job.seed,
            "device": "0" if on_gpu else "cpu",
            # amp=True checks fp16 against a model that it downloads.
            "amp": "bf16" if on_gpu and job.compute.resolved_precision == "bf16-mixed" else False,
            "workers": job.compute.resolved_workers,
            "save_dir": str(job.folder.resolve()),
            "resume": str(last) if last.exists() else False,
            "patience": 0,
            "plots": False,
        }


def _description(architecture: Mapping[str, Any]) -> str:
    nano = yaml_model_load("yolov8n-seg.yaml")
    _, width, *_ = architecture.get("scales", {}).get(architecture.get("scale") or "n", (None, None))
    width = architecture.get("width_multiple", width)
    if architecture["backbone"] != nano["backbone"]:
        return "YOLO-Seg"
    return "YOLOv8n-Seg" if width == NANO_WIDTH else f"YOLOv8-Seg of width {width}"
