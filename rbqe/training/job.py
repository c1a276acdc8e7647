"""What a recipe is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import Logger

from rbqe.core.errors import InputError
from rbqe.data.datasets.layouts import Sample
from rbqe.data.datasets.split import Split
from rbqe.predictors.architectures.network import Network
from rbqe.predictors.processing.decoding import DenseOutput, YoloOutput
from rbqe.predictors.processing.inputs import InputSpec

PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")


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
            raise InputError("trainer.accelerator asks for a GPU, but PyTorch finds none.")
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
        return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"

    @property
    def memory_format(self) -> torch.memory_format:
        """Channels-last pays only in half precision."""
        return torch.contiguous_format if self.resolved_precision == "32-true" else torch.channels_last

    @property
    def resolved_workers(self) -> int:
        """On a CPU the network needs the cores more than the loader does."""
        if self.workers is not None:
            return self.workers
        return min(torch.get_num_threads(), 8) if self.device == "cuda" else 0


@dataclass(frozen=True)
class TrainingJob:
    split: Split
    negatives: Sequence[Sample]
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
    description: str


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one model is trained: the `model` group of the configuration."""

    name: str
    seed_offset: int
    weights: str | None
    size: int
    epochs: int
    batch_size: int
    negatives: str | None = None
    cpu_seconds_per_frame: float | None = None
    """A training step's cost on one core in fp32, for the estimate that a CPU run starts with."""

    def __post_init__(self) -> None:
        for setting in ("size", "epochs", "batch_size"):
            require_count(f"model.{setting}", getattr(self, setting))

    def fit(self, job: TrainingJob) -> Fitted:
        """Train or resume, and return the epoch with the best validation Dice."""
        raise NotImplementedError

    def require_size_multiple(self, multiple: int) -> None:
        if self.size % multiple:
            raise InputError(f"model.size must be a multiple of {multiple} for {self.name}, but is {self.size}.")


def require_count(setting: str, value: Any) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{setting} must be a whole number from 1, not {value!r}.")
