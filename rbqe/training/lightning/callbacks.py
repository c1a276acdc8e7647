"""What a training run does around its epochs: seeding, reporting, checking and saving."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from rbqe.core.atomic import write_bytes
from rbqe.core.console import command_line
from rbqe.core.errors import InputError
from rbqe.training.checkpoints import read_checkpoint, write_checkpoint
from rbqe.training.job import FULL_PRECISION
from rbqe.training.pace import Pace

OVERFLOW_MARKER = "overflowed"
"""A file in the run's folder, which keeps a resumed run in fp32."""


class FiniteLoss(Callback):
    """Stops a run whose loss is not finite, before that epoch's weights reach a checkpoint.

    A gradient scaler guards only the gradients. An overflow in the forward pass ruins the batch norm statistics.
    """

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder

    def on_train_epoch_end(self, trainer: Trainer, _: LightningModule) -> None:
        if trainer.callback_metrics["train/loss"].isfinite():
            return
        if trainer.precision != FULL_PRECISION:
            write_bytes(self.folder / OVERFLOW_MARKER, b"")
        raise InputError(
            f"The training of {self.name} diverged in epoch {trainer.current_epoch + 1}: its loss is no longer a "
            "finite number. Try a lower learning rate with model.optimizer.lr."
        )


class Epochs(Callback):
    """Reports the pace, and seeds each epoch, so that a resumed run goes on as the killed one would have."""

    def __init__(self, pace: Pace, seed: int) -> None:
        self.pace, self.seed = pace, seed

    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        self._report(trainer, self.pace.start, trainer.current_epoch)

    def on_train_batch_start(self, trainer: Trainer, _: LightningModule, batch: Any, batch_index: int) -> None:
        if batch_index == 0:
            torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._report(trainer, self.pace.step, trainer.current_epoch, trainer.num_training_batches)

    def on_train_epoch_end(self, trainer: Trainer, _: LightningModule) -> None:
        loss, dice = (float(trainer.callback_metrics[name]) for name in ("train/loss", "validation/dice"))
        self._report(trainer, self.pace.epoch, trainer.current_epoch, loss, dice)

    @staticmethod
    def _report(trainer: Trainer, event: Callable[..., None], *facts: float) -> None:
        if trainer.world_size == 1:
            event(*facts)
        elif trainer.is_global_zero:
            # A spawned process starts with no log handler.
            with command_line():
                event(*facts)


class BestEpoch(ModelCheckpoint):
    """Keeps the weights with the best validation Dice. Epochs before `first_epoch` saw smaller frames."""

    def __init__(self, folder: Path, first_epoch: int) -> None:
        super().__init__(
            folder, "best", monitor="validation/dice", mode="max", save_weights_only=True, enable_version_counter=False
        )
        self.first_epoch = first_epoch

    @property
    def state_key(self) -> str:
        # Unfinished runs of earlier releases keep their best Dice under the name of Lightning's class.
        return super().state_key.replace(type(self).__qualname__, ModelCheckpoint.__qualname__)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.current_epoch >= self.first_epoch:
            super().on_train_epoch_end(trainer, module)


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        write_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))
