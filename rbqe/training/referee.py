"""Fine-tuning the DINOv2 referee from Python, with the settings of `rbqe train model=dinov2` and without Hydra."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import albumentations as A
import torch

from rbqe.core.hashing import file_sha256, json_sha256, short_hash
from rbqe.core.prediction import Predictor
from rbqe.data.datasets.layouts import Dataset, Sample, polyp_free_samples
from rbqe.data.datasets.split import Digest
from rbqe.predictors.architectures import dinov2
from rbqe.predictors.loading import load_predictor
from rbqe.predictors.weights.fetch import find_weights, portable_weights
from rbqe.predictors.weights.files import weights_file
from rbqe.training.job import Compute, TrainRequest
from rbqe.training.lightning.recipe import DenseRecipe
from rbqe.training.lightning.setup import quieten_lightning
from rbqe.training.train_model import train_model

# Those of the profiles `paper` and `cpu`. A test holds them equal to the files in conf/.
_BY_DEVICE: dict[str, dict[str, Any]] = {
    "cuda": {"size": 448, "epochs": 30, "tuned_blocks": 12, "lr": 3e-5},
    "cpu": {"size": 308, "epochs": 10, "tuned_blocks": 6, "lr": 1e-4},
}


@dataclass(frozen=True)
class FullTrainer:
    """Fine-tunes referees on one data set, or on parts of it."""

    dataset: Dataset
    negatives: Path | None
    digests: Mapping[Sample, Digest]
    weights: str
    work: Path

    @cached_property
    def key(self) -> str:
        """A hash of all that the referee learns from. The groups decide which frames choose its epoch."""
        parts = self.dataset.samples, polyp_free_samples(self.negatives) if self.negatives else []
        seen = [[(self.digests[one].frame, self.digests[one].truth, one.group) for one in part] for part in parts]
        start = file_sha256(weights_file(find_weights(self.weights, "--weights")))
        return json_sha256(_BY_DEVICE[Compute().device], start, seen)

    def train(self, destination: Path) -> None:
        self._train(self.dataset.samples, destination)

    def predictor(self, samples: Sequence[Sample]) -> Predictor:
        folder = self.work / short_hash(json_sha256(self.key, [sample.image for sample in samples])) / "referee"
        self._train(samples, folder)
        return load_predictor(folder)

    def _train(self, samples: Sequence[Sample], destination: Path) -> None:
        """A killed run resumes and a finished one is kept. A model that was trained on other data is replaced."""
        quieten_lightning()
        # The user's split has been used up by now, and training makes its own.
        dataset = replace(self.dataset, samples=[replace(sample, split="") for sample in samples])
        compute, negatives = Compute(), str(self.negatives) if self.negatives else None
        recipe = referee_recipe(compute.device, self.weights, negatives)
        settings = _BY_DEVICE[compute.device] | {"name": recipe.name, "weights": portable_weights(self.weights)}
        train_model(
            TrainRequest(recipe, settings, dataset, compute, destination, replace_outdated=True),
            lambda: nullcontext([]),
        )


def referee_recipe(device: str, weights: str, negatives: str | None) -> DenseRecipe:
    settings = _BY_DEVICE[device]
    return DenseRecipe(
        name="referee",
        seed_offset=None,
        weights=weights,
        negatives=negatives,
        size=settings["size"],
        epochs=settings["epochs"],
        batch_size=8,
        network=partial(dinov2.build, tuned_blocks=settings["tuned_blocks"]),
        optimizer=partial(torch.optim.AdamW, lr=settings["lr"], weight_decay=0.05),
        augmentation=_strong_augmentation(),
        head_lr=1e-3,
        cosine_schedule=True,
        gradient_clip=1.0,
        polyp_free_share=0.2,
        distant_share=0.2,
    )


def _strong_augmentation() -> list[A.BasicTransform]:
    geometry = {"scale": (0.6, 1.6), "translate_percent": (-0.12, 0.12), "rotate": (-45, 45)}
    degradations = [
        A.GaussianBlur(sigma_limit=(0.5, 2.5)),
        A.MotionBlur(blur_limit=(3, 11)),
        A.ImageCompression(quality_range=(35, 85)),
    ]
    return [
        A.D4(),
        A.Affine(**geometry, balanced_scale=True, keep_ratio=True, p=0.7),
        A.ColorJitter(brightness=0.35, contrast=0.3, saturation=0.4, hue=0.06, p=0.8),
        A.OneOf(degradations, p=0.35),
    ]
