"""Reading weights files, with one clear error for a file that is damaged or belongs to another network."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.predictors.weights.fetch import WEIGHT_FILES


def weights_file(path: Path) -> Path:
    if path.is_file():
        return path
    for name in WEIGHT_FILES:
        if (path / name).is_file():
            return path / name
    raise MissingWeightsError(f"{path} holds neither {' nor '.join(WEIGHT_FILES)}.")


def read_tensors(path: Path) -> dict[str, torch.Tensor]:
    """Read a state dict onto the CPU, wherever it was saved, without running its pickle."""
    file = weights_file(path)
    with fitting(file, "a network"):
        return load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)


@contextmanager
def fitting(path: Path, network: str) -> Iterator[None]:
    """Turn a library's complaint about a weights file into one message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, RuntimeError, SafetensorError,
            pickle.UnpicklingError) as error:  # fmt: skip
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path} is damaged or does not hold the weights of {network}: {reason}") from error
