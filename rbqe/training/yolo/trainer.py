"""Ultralytics' trainer, selecting on Dice, saving atomically and reporting only to us."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rbqe.core.atomic import atomic_path
from rbqe.data.datasets.dataset import Sample
from rbqe.predictors.architectures.ultralytics_import import SegmentationTrainer
from rbqe.predictors.architectures.yolo import Yolo
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.processing.decoding import YoloOutput
from rbqe.predictors.processing.inputs import yolo_input
from rbqe.training.checkpoints import write_checkpoint
from rbqe.training.job import TrainingJob
from rbqe.training.labels import dice
from rbqe.training.pace import Pace
from rbqe.training.resizing import shrink

BEST_NAME = "best.ckpt"
LAST_NAME = "weights/last.pt"


class DiceTrainer(SegmentationTrainer):
    """Ultralytics would keep the epoch with the best mAP, while every other model here is chosen on Dice."""

    best_fitness: float | None
    last: Path

    def __init__(self, settings: dict[str, Any], job: TrainingJob, pace: Pace) -> None:
        self.job, self.pace = job, pace
        threads = torch.get_num_threads()
        super().__init__(overrides=settings)
        # Choosing the CPU has just taken a core away from the whole process.
        torch.set_num_threads(threads)
        self.spec = yolo_input(self.args.imgsz)
        self.validation = [
            (self.spec.resize(frame), truth) for frame, truth in map(Sample.read_labelled, job.split.validation)
        ]

    def run_callbacks(self, event: str) -> None:
        """Run only our callbacks. Ultralytics' own send usage events, and upload to any tracker that is set up."""
        if event == "on_train_start":
            self.pace.start(self.start_epoch)
        elif event == "on_train_batch_end":
            self.pace.step(self.epoch, len(self.train_loader))

    def get_model(self, *arguments: Any, **settings: Any) -> torch.nn.Module:
        return super().get_model(*arguments, **settings).to(memory_format=torch.channels_last)

    def _model_train(self) -> None:
        super()._model_train()
        self.model.__dict__.pop("predict", None)
        if self.device.type == "cpu" and self.job.compute.resolved_precision == "bf16-mixed":
            self.model.predict = _in_bf16(self.model.predict)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch = super().preprocess_batch(batch)
        if (size := self.pace.sizes[self.epoch]) < self.args.imgsz:
            batch["img"] = shrink(batch["img"], size)
        return batch

    def validate(self) -> tuple[dict[str, float], float]:
        engine, spec, dices = TorchEngine(Yolo(self.ema.ema), self.device), yolo_input(self.pace.sizes[self.epoch]), []
        for start in range(0, len(self.validation), self.batch_size):
            batch = self.validation[start : start + self.batch_size]
            outputs = engine(np.concatenate([spec.prepare(frame) for frame, _ in batch]))
            for index, (_, truth) in enumerate(batch):
                own = [output[index : index + 1] for output in outputs]
                dices.append(dice(YoloOutput().decode(own, spec, truth.mask.shape).mask, truth))
        mean_dice, loss = float(np.mean(dices)), float(sum(self.tloss.values()))
        if spec == self.spec and (self.best_fitness is None or mean_dice > self.best_fitness):
            self.best_fitness = mean_dice
            best = {"architecture": self.ema.ema.yaml, "state_dict": self.ema.ema.state_dict()}
            write_checkpoint(self.job.folder / BEST_NAME, best)
        self.pace.epoch(self.epoch, loss, mean_dice)
        for logger in self.job.loggers:
            logger.log_metrics({"epoch": self.epoch, "train/loss": loss, "validation/dice": mean_dice}, self.epoch)
            logger.save()
        return {"validation/dice": mean_dice}, mean_dice

    def save_model(self) -> bool:
        # Ultralytics refuses to resume from the final epoch, so a kill just after it repeats that epoch.
        if self.epoch + 1 >= self.epochs:
            return False
        last = self.last
        try:
            with atomic_path(last) as draft:
                self.last = self.best = draft
                return super().save_model()
        finally:
            self.last = last

    def read_results_csv(self) -> dict[str, Any]:
        """The history is in our own log."""
        return {}

    def final_eval(self) -> None:
        """The saved model is evaluated as every other one is."""


def _in_bf16(predict: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """Ultralytics refuses bf16 on a CPU, so only the network runs in it, and the loss gets fp32."""

    def to_float(value: Any) -> Any:
        return [part.float() for part in value] if isinstance(value, list) else value.float()

    def predict_in_bf16(images: torch.Tensor) -> dict[str, Any]:
        with torch.autocast("cpu", torch.bfloat16):
            return {name: to_float(value) for name, value in predict(images).items()}

    return predict_in_bf16
