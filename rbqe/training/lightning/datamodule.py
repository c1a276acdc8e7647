"""The Lightning data module. An item is a pure function of the seed, the epoch and its index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import albumentations as A
import cv2
import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from rbqe.core.prediction import Frame
from rbqe.data.datasets.dataset import Sample
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.labels import BACKGROUND, IGNORED, OBJECT, Labels, read_training_pair
from rbqe.training.lightning.crops import distant_view, polyp_free_view

Item = tuple[torch.Tensor, torch.Tensor]
Pair = tuple[Frame, Labels]
"""A frame and its truth, at the size of the network's input."""

MEMORY_BYTES = 128 * 1024**2
"""For the resized frames of one part of the split, in each loader process."""


@dataclass(frozen=True)
class _Frames(Dataset):
    samples: Sequence[Sample]
    spec: InputSpec
    _kept: dict[int, Pair] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.samples)

    def resized(self, index: int) -> Pair:
        """Keep as many as `MEMORY_BYTES` allows, since decoding a frame can cost a third as much as a training step."""
        if index in self._kept:
            return self._kept[index]
        pair = _resize(*read_training_pair(self.samples[index]), self.spec)
        if len(self._kept) * sum(part.nbytes for part in pair) < MEMORY_BYTES:
            self._kept[index] = pair
        return pair


@dataclass(frozen=True)
class TrainingFrames(_Frames):
    """Indexed by (epoch, index). Albumentations ignores torch's seed, so it is reseeded for every item."""

    augmentation: A.Compose
    seed: int
    polyp_free_share: float = 0.0
    distant_share: float = 0.0

    def __getitem__(self, key: tuple[int, int]) -> Item:
        random = np.random.default_rng((self.seed, *key))
        image, truth = self._view(key[1], random)
        self.augmentation.set_random_seed(int(random.integers(2**31)))
        # Copies, in case a transform writes into its input.
        augmented = self.augmentation(image=image.copy(), mask=truth.copy())
        return _tensors(augmented["image"], augmented["mask"], self.spec)

    def _view(self, index: int, random: np.random.Generator) -> Pair:
        draw = random.random()
        if draw >= self.polyp_free_share + self.distant_share:
            return self.resized(index)
        frame, labels = read_training_pair(self.samples[index])
        # Ignored pixels may hide an object, so they are kept out of a view that is said to hold none.
        background = polyp_free_view(frame, labels != BACKGROUND, random)
        if background is not None and draw >= self.distant_share:
            return _resize(background, np.zeros_like(labels), self.spec)
        if background is not None and IGNORED not in labels:
            frame, truth = distant_view(frame, labels == OBJECT, background, random)
            labels = truth.view(np.uint8)
        return _resize(frame, labels, self.spec)


class ValidationFrames(_Frames):
    def __getitem__(self, index: int) -> Item:
        return _tensors(*self.resized(index), self.spec)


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
        batch_size = batch_share(self.batch_size, trainer.world_size)
        # Batch norm after global pooling, as in DeepLabV3, fails on a last batch of one frame.
        lone_frame = len(sampler) > batch_size and len(sampler) % batch_size == 1
        return DataLoader(self.training, batch_size, sampler=sampler, drop_last=lone_frame, **self.loading)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation, self.batch_size, **self.loading)


def batch_share(batch_size: int, devices: int) -> int:
    """Each device takes a share of the batch, so that more devices do not change the recipe."""
    return max(batch_size // devices, 1)


def _resize(frame: Frame, labels: Labels, spec: InputSpec) -> Pair:
    return spec.resize(frame), cv2.resize(labels, spec.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _tensors(image: Frame, labels: Labels, spec: InputSpec) -> Item:
    return torch.from_numpy(spec.normalise(image)), torch.from_numpy(labels[None].copy())
