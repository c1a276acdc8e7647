"""Training a network that gives one map of logits, under Lightning."""

import copy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import albumentations as A
import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment

from rbqe.core.console import log
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.formats.description import Description
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.checkpoints import read_checkpoint
from rbqe.training.graph import checked_graph
from rbqe.training.job import FULL_PRECISION, Fitted, Recipe, TrainingJob
from rbqe.training.lightning.callbacks import OVERFLOW_MARKER, AtomicCheckpoints, BestEpoch, Epochs, FiniteLoss
from rbqe.training.lightning.datamodule import FramesModule, TrainingFrames, ValidationFrames, batch_share
from rbqe.training.lightning.distributed import SPAWN, SyncBatchNorm, plain_errors
from rbqe.training.lightning.module import SegmentationModule
from rbqe.training.lightning.networks import build_network, require_trainable
from rbqe.training.pace import Pace


@dataclass(frozen=True, kw_only=True)
class DenseRecipe(Recipe):
    network: Callable[..., torch.nn.Module]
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
        precision, overflowed = job.compute.resolved_precision, job.folder / OVERFLOW_MARKER
        if precision != FULL_PRECISION and not overflowed.exists():
            try:
                return self._fit(job)
            except RbqeError:
                if not overflowed.exists():
                    raise
                log.warning("%s: the loss overflowed in %s, so the epoch is repeated in fp32.", self.name, precision)
        return self._fit(replace(job, compute=replace(job.compute, precision=FULL_PRECISION)))

    def _fit(self, job: TrainingJob) -> Fitted:
        seed_everything(job.seed, verbose=False)
        network, spec = build_network(self.network, self.weights), InputSpec(size=self.size)
        self._require_usable(network, spec, job)
        sizes = self.epoch_sizes(network.size_multiple)
        module = SegmentationModule(network, self.optimizer, self.head_lr, self.cosine_schedule, sizes)
        if network.channels_last:
            module.to(memory_format=job.compute.memory_format)
        last = job.folder / "last.ckpt"
        with plain_errors():
            self._trainer(job, sizes).fit(module, self._data(job, spec), ckpt_path=last if last.exists() else None)
        module.load_state_dict(read_checkpoint(job.folder / "best.ckpt")["state_dict"])
        network.cpu().to(memory_format=torch.contiguous_format)
        return Fitted(network, spec, DenseOutput(), job.compute.resolved_precision)

    def _require_usable(self, network: Network, spec: InputSpec, job: TrainingJob) -> None:
        """Refuse now what would fail in training, or could not be loaded afterwards."""
        self.require_size_multiple(network.size_multiple)
        require_trainable(network, self.size, batch_share(self.batch_size, job.compute.devices))
        if network.family == "custom":
            description = Description(input=spec, output=DenseOutput(), model=ModelIdentity(origin=network.description))
            checked_graph(copy.deepcopy(network), description, job.split.validation)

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

    def _trainer(self, job: TrainingJob, sizes: Sequence[int]) -> Trainer:
        # Without its own environment, Lightning takes a Slurm job for its own.
        plugins = [AtomicCheckpoints(), LightningEnvironment()]
        if job.compute.devices > 1 and job.compute.device == "cuda":
            plugins.append(SyncBatchNorm())
        return Trainer(
            accelerator=job.compute.device,
            devices=job.compute.devices,
            strategy=SPAWN if job.compute.devices > 1 else "auto",
            precision=job.compute.resolved_precision,
            max_epochs=self.epochs,
            gradient_clip_val=self.gradient_clip,
            callbacks=[
                FiniteLoss(self.name, job.folder),
                Epochs(Pace(self.name, sizes), job.seed),
                BestEpoch(job.folder, first_epoch=sizes.index(self.size)),
                ModelCheckpoint(job.folder, "last", enable_version_counter=False),
            ],
            plugins=plugins,
            logger=list(job.loggers) or False,
            log_every_n_steps=1,
            default_root_dir=job.folder,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_progress_bar=sys.stderr.isatty(),
            enable_model_summary=False,
        )
