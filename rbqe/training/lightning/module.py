"""The LightningModule around a network that gives one map of logits."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn import functional
from torchmetrics import MeanMetric
from torchmetrics.functional.classification import binary_f1_score

from rbqe.predictors.architectures.network import Network
from rbqe.training.labels import IGNORED, OBJECT
from rbqe.training.resizing import shrink

WARMUP_SHARE = 0.05


class SegmentationModule(LightningModule):
    def __init__(
        self,
        network: Network,
        optimizer: Callable[..., torch.optim.Optimizer],
        head_lr: float | None,
        cosine_schedule: bool,
        epoch_sizes: Sequence[int],
    ) -> None:
        super().__init__()
        # from_pretrained leaves a model in evaluation mode, and Lightning keeps the mode that it finds.
        self.network = network.train()
        self.make_optimizer, self.head_lr, self.cosine_schedule = optimizer, head_lr, cosine_schedule
        self.epoch_sizes = epoch_sizes
        self.validation_dice = MeanMetric()

    def forward(self, images: Tensor) -> Tensor:
        """Return the logits at the size of the input."""
        logits = self.network(shrink(images, self.epoch_sizes[self.current_epoch])).float()
        return functional.interpolate(logits, images.shape[2:], mode="bilinear")

    def training_step(self, batch: tuple[Tensor, Tensor], _: int) -> Tensor:
        images, labels = batch
        loss = segmentation_loss(self(images), labels)
        self.log("train/loss", loss, on_step=False, on_epoch=True, sync_dist=True)
        return loss

    def validation_step(self, batch: tuple[Tensor, Tensor], _: int) -> None:
        images, labels = batch
        masks, truths = ((self(images) > 0) & (labels != IGNORED)).long(), (labels == OBJECT).long()
        # Dice is the F1 score of the pixels. torchmetrics' DiceScore would drop a frame rightly left blank.
        dices = binary_f1_score(masks, truths, multidim_average="samplewise", validate_args=False, zero_division=1)
        self.validation_dice.update(dices)
        self.log("validation/dice", self.validation_dice)

    def configure_optimizers(self) -> Any:
        head = list(self.network.head().parameters())
        in_head = set(head)
        body = [weight for weight in self.network.parameters() if weight.requires_grad and weight not in in_head]
        head_settings = {} if self.head_lr is None else {"lr": self.head_lr}
        optimizer = self.make_optimizer([{"params": body}, {"params": head, **head_settings}])
        if not self.cosine_schedule:
            return optimizer
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: warm_cosine(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy plus each frame's own soft Dice, so that a small object counts as much as a large one.

    Ignored pixels are left out of both.
    """
    truths, counted, pixels = (labels == OBJECT).float(), (labels != IGNORED).float(), (1, 2, 3)
    probabilities = logits.sigmoid() * counted
    dice = (2 * (probabilities * truths).sum(pixels) + 1) / (probabilities.sum(pixels) + truths.sum(pixels) + 1)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, truths, weight=counted, reduction="sum")
    return cross_entropy / counted.sum().clamp(min=1) + 1 - dice.mean()


def warm_cosine(step: int, steps: float) -> float:
    return min((step + 1) / (WARMUP_SHARE * steps), 1) * (1 + math.cos(math.pi * step / steps)) / 2
