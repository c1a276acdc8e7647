"""The quick referee as a model of `rbqe train`, on the same split as the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from transformers import Dinov2Config, Dinov2Model

from rbqe.training.job import Fitted, Recipe, TrainingJob
from rbqe.training.quick.sizes import STANDARD
from rbqe.training.quick.trainer import STEPS, QuickTrainer


@dataclass(frozen=True, kw_only=True)
class QuickRecipe(Recipe):
    """Its schedule is fixed, as in `rbqe fit`."""

    network: Mapping[str, Any] = field(default_factory=dict)
    """Without `weights`, the settings of an encoder that stays random."""
    epochs: int = field(default=1, init=False)
    batch_size: int = field(default=1, init=False)

    @property
    def schedule(self) -> str:
        return f"{STEPS} steps"

    def fit(self, job: TrainingJob) -> Fitted:
        size = replace(STANDARD, input=STANDARD.input.model_copy(update={"size": self.size}))
        dataset, weights = replace(job.dataset, samples=job.split.train), self.weights or self._random_encoder(job)
        trainer = QuickTrainer(dataset, job.negatives, job.digests, weights, size, job.folder, seed=job.seed)
        self.require_size_multiple(trainer.encoder.network.config.patch_size)
        return Fitted(trainer.network(), size.input, trainer.task.output, int8=trainer.encoder.int8)

    def _random_encoder(self, job: TrainingJob) -> str:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(job.seed)
            Dinov2Model(Dinov2Config(**self.network)).save_pretrained(job.folder / "encoder")
        return str(job.folder / "encoder")
