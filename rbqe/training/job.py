"""The records of a training run: the request, the recipe, the machine and the result."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import Logger

from rbqe.core.errors import InputError
from rbqe.core.machine import hardware
from rbqe.core.words import counted
from rbqe.data.datasets.dataset import Dataset, Sample
from rbqe.data.datasets.split import Digest, Split
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.engines.gpu import gpu_problem
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.resizing import progressive_sizes

FULL_PRECISION = "32-true"
PRECISIONS = (FULL_PRECISION, "bf16-mixed", "16-mixed")
_STOCK_SEED_OFFSETS = {1000: "yolo_primary", 2000: "yolo", 3000: "segformer", 4000: "unetpp", 5000: "dinov2"}


@dataclass(frozen=True)
class Compute:
    """Where training runs. None of it belongs to the recipe, so a run may resume on another machine."""

    accelerator: str = "auto"
    devices: int = 1
    precision: str = "auto"
    workers: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.accelerator not in ("auto", "cpu", "cuda", "gpu"):
            raise InputError(f"trainer.accelerator must be auto, cpu or cuda, not {self.accelerator!r}.")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError(gpu_problem() or "trainer.accelerator asks for a GPU, but PyTorch finds none.")
        if self.precision not in ("auto", *PRECISIONS):
            raise InputError(f"trainer.precision must be auto, {', '.join(PRECISIONS)}, not {self.precision!r}.")
        require_count("trainer.devices", self.devices)

    @property
    def device(self) -> str:
        wanted = torch.cuda.is_available() if self.accelerator == "auto" else self.accelerator != "cpu"
        return "cuda" if wanted else "cpu"

    @property
    def resolved_precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        if self.device == "cuda":
            return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        # Emulated bf16 is many times slower than fp32.
        return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else FULL_PRECISION

    @property
    def description(self) -> str:
        device = torch.cuda.get_device_name() if self.device == "cuda" else hardware(torch.get_num_threads())
        return f"{device} ({self.resolved_precision})"

    @property
    def memory_format(self) -> torch.memory_format:
        """Channels-last is faster only in half precision."""
        return torch.contiguous_format if self.resolved_precision == FULL_PRECISION else torch.channels_last

    @property
    def resolved_workers(self) -> int:
        """On a CPU the network needs the cores more than the loader does."""
        if self.workers is not None:
            return self.workers
        return min(torch.get_num_threads(), 8) if self.device == "cuda" else 0


@dataclass(frozen=True)
class TrainingJob:
    dataset: Dataset
    split: Split
    negatives: Sequence[Sample]
    digests: Mapping[Sample, Digest]
    seed: int
    folder: Path
    """Holds the state from which a killed run resumes."""
    compute: Compute
    loggers: Sequence[Logger] = ()


@dataclass(frozen=True)
class Fitted:
    network: Network
    input: InputSpec
    output: DenseOutput | YoloOutput
    precision: str | None = None
    """The precision that training ended in, if that can differ from the one asked for."""
    int8: bool = False
    """As in `ModelCard`."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one model is trained: the `model` group of the configuration."""

    name: str
    seed_offset: int | None
    weights: str | None
    size: int
    epochs: int
    batch_size: int
    negatives: str | None = None
    progressive_resizing: bool = False
    cpu_seconds_per_frame: float | None = None
    """A training step's cost on one core in fp32, for the estimates that are given before a run."""

    def __post_init__(self) -> None:
        for setting in ("size", "epochs", "batch_size"):
            require_count(f"model.{setting}", getattr(self, setting))
        if not isinstance(self.name, str) or not re.fullmatch(r'[^.\\/:*?"<>|][^\\/:*?"<>|]*', self.name):
            raise InputError(f"model.name must be able to name a folder, such as unetpp_r50, but is {self.name!r}.")
        if self.seed_offset is not None and not (isinstance(self.seed_offset, int) and 0 <= self.seed_offset <= 10**9):
            raise InputError(f"model.seed_offset must be null or a whole number from 0, not {self.seed_offset!r}.")

    def model_seed(self, run_seed: int) -> int:
        """Return this model's own seed, so that no two models of a run are twins.

        A renamed variant inherits the offset of the model that it was copied from, so its name gives it another.
        """
        if self.seed_offset is None or _STOCK_SEED_OFFSETS.get(self.seed_offset, self.name) != self.name:
            return run_seed + zlib.crc32(self.name.encode()) % 10**9
        return run_seed + self.seed_offset

    @property
    def schedule(self) -> str:
        return counted(self.epochs, "epoch")

    def epoch_sizes(self, multiple: int) -> list[int]:
        if self.progressive_resizing:
            return progressive_sizes(self.size, self.epochs, multiple)
        return [self.size] * self.epochs

    def fit(self, job: TrainingJob) -> Fitted:
        """Train or resume, and return the full-size epoch with the best validation Dice."""
        raise NotImplementedError

    def require_size_multiple(self, multiple: int) -> None:
        if self.size % multiple:
            raise InputError(f"model.size must be a multiple of {multiple} for {self.name}, but is {self.size}.")


@dataclass(frozen=True)
class TrainRequest:
    """One model to train. `settings` are the recipe's plain values, by which a trained model is recognised."""

    recipe: Recipe
    settings: Mapping[str, Any]
    dataset: Dataset
    compute: Compute
    destination: Path
    split_seed: int = 0
    seed: int = 1
    overwrite: bool = False
    """Train from the start, whatever is already there."""
    replace_outdated: bool = False
    """Replace a model in `destination` that was trained with other settings or data, instead of refusing."""


def require_count(setting: str, value: Any) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{setting} must be a whole number from 1, not {value!r}.")
