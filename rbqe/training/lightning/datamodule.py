"""The Lightning data module. An item is a pure function of the seed, the epoch and its index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import albumentations as A
import cv2
import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from rbqe.core.prediction import Frame, Mask
from rbqe.data.datasets.layouts import Sample
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.lightning.crops import distant_view, polyp_free_view

Item = tuple[torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class TrainingFrames(Dataset):
    """Indexed by (epoch, index). Albumentations ignores torch's seed, so it is reseeded for every item."""

    samples: Sequence[Sample]
    spec: InputSpec
    augmentation: A.Compose
    seed: int
    polyp_free_share: float = 0.0
    distant_share: float = 0.0

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, key: tuple[int, int]) -> Item:
        random = np.random.default_rng((self.seed, *key))
        frame, truth = self._view(*self.samples[key[1]].read(), random)
        self.augmentation.set_random_seed(int(random.integers(2**31)))
        augmented = self.augmentation(image=self.spec.resize(frame), mask=_resize_truth(truth, self.spec))
        return _tensors(augmented["image"], augmented["mask"], self.spec)

    def _view(self, frame: Frame, truth: Mask, random: np.random.Generator) -> tuple[Frame, Mask]:
        draw = random.random()
        if draw >= self.polyp_free_share + self.distant_share:
            return frame, truth
        mucosa = polyp_free_view(frame, truth, random)
        if mucosa is None:
            return frame, truth
        if draw < self.distant_share:
            return distant_view(frame, truth, mucosa, random)
        return mucosa, np.zeros_like(truth)


@dataclass(frozen=True)
class ValidationFrames(Dataset):
    samples: Sequence[Sample]
    spec: InputSpec

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Item:
        frame, truth = self.samples[index].read()
        return _tensors(self.spec.resize(frame), _resize_truth(truth, self.spec), self.spec)


class EpochSampler(DistributedSampler):
    """Hands the epoch to the workers with each index, so that no epoch replays another's augmentations."""

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter([(self.epoch, index) for index in super().__iter__()])


class FramesModule(LightningDataModule):
    def __init__(self, training: TrainingFrames, validation: ValidationFrames, batch_size: int, workers: int) -> None:
        super().__init__()
        self.training, self.validation, self.batch_size = training, validation, batch_size
        self.loading = {"num_workers": workers, "persistent_workers": workers > 0}

    def train_dataloader(self) -> DataLoader:
        trainer = self.trainer
        sampler = EpochSampler(self.training, trainer.world_size, trainer.global_rank, seed=self.training.seed)
        # Workers fetch the first batches of a resumed run before Lightning sets its epoch.
        sampler.set_epoch(trainer.fit_loop.epoch_progress.current.processed)
        # The batch is shared out, so that more devices do not change the recipe.
        batch_size = max(self.batch_size // trainer.world_size, 1)
        return DataLoader(self.training, batch_size, sampler=sampler, **self.loading)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation, self.batch_size, **self.loading)


def _resize_truth(truth: Mask, spec: InputSpec) -> np.ndarray:
    return cv2.resize(truth.view(np.uint8), (spec.size, spec.size), interpolation=cv2.INTER_NEAREST_EXACT)


def _tensors(image: Frame, truth: np.ndarray, spec: InputSpec) -> Item:
    return torch.from_numpy(spec.normalise(image)), torch.from_numpy(truth[None] != 0).float()
