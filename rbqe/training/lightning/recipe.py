"""Training SegFormer, UNet++ and DINOv2 under Lightning."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import albumentations as A
import torch
from lightning.pytorch import Callback, LightningModule, Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from rbqe.core.atomic import write_bytes
from rbqe.core.console import command_line
from rbqe.core.errors import InputError
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.checkpoints import read_checkpoint, serialise
from rbqe.training.job import Fitted, Recipe, TrainingJob
from rbqe.training.lightning.datamodule import FramesModule, TrainingFrames, ValidationFrames
from rbqe.training.lightning.module import SegmentationModule
from rbqe.training.lightning.setup import single_machine
from rbqe.training.pace import Pace


@dataclass(frozen=True, kw_only=True)
class DenseRecipe(Recipe):
    network: Callable[[str | None], Network]
    optimizer: Callable[..., torch.optim.Optimizer]
    augmentation: Sequence[A.BasicTransform] = ()
    head_lr: float | None = None
    cosine_schedule: bool = False
    gradient_clip: float | None = None
    polyp_free_share: float = 0.0
    distant_share: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        shares = self.polyp_free_share, self.distant_share
        if not all(isinstance(share, int | float) and share >= 0 for share in shares) or sum(shares) >= 1:
            raise InputError(f"model.polyp_free_share and model.distant_share must add up to under 1, not {shares}.")

    def fit(self, job: TrainingJob) -> Fitted:
        seed_everything(job.seed, verbose=False)
        network = self.network(self.weights)
        self.require_size_multiple(network.size_multiple)
        spec = InputSpec(size=self.size)
        module = SegmentationModule(network, self.optimizer, self.head_lr, self.cosine_schedule)
        module.to(memory_format=job.compute.memory_format)
        last = job.folder / "last.ckpt"
        self._trainer(job).fit(module, self._data(job, spec), ckpt_path=last if last.exists() else None)
        module.load_state_dict(read_checkpoint(job.folder / "best.ckpt")["state_dict"])
        network.cpu().to(memory_format=torch.contiguous_format)
        return Fitted(network, spec, DenseOutput(), network.description)

    def _data(self, job: TrainingJob, spec: InputSpec) -> FramesModule:
        training = TrainingFrames(
            [*job.split.train, *job.negatives],
            spec,
            A.Compose(list(self.augmentation)),
            job.seed,
            self.polyp_free_share,
            self.distant_share,
        )
        validation = ValidationFrames(job.split.validation, spec)
        return FramesModule(training, validation, self.batch_size, job.compute.resolved_workers)

    def _trainer(self, job: TrainingJob) -> Trainer:
        keep = {"dirpath": job.folder, "enable_version_counter": False}
        return Trainer(
            accelerator=job.compute.device,
            devices=job.compute.devices,
            # Spawned, because the other strategies start the whole command again, and with it a sweep's other jobs.
            strategy="ddp_spawn" if job.compute.devices > 1 else "auto",
            precision=job.compute.resolved_precision,
            max_epochs=self.epochs,
            gradient_clip_val=self.gradient_clip,
            callbacks=[
                _Epochs(Pace(self.name, self.epochs), job.seed),
                ModelCheckpoint(filename="best", monitor="validation/dice", mode="max", save_weights_only=True, **keep),
                ModelCheckpoint(filename="last", **keep),
            ],
            plugins=[_AtomicCheckpoints(), *single_machine()],
            logger=list(job.loggers) or False,
            log_every_n_steps=1,
            default_root_dir=job.folder,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_progress_bar=sys.stderr.isatty(),
            enable_model_summary=False,
        )


class _Epochs(Callback):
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


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        write_bytes(Path(path), serialise(checkpoint))

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))
