"""Finding pretrained weights. What cannot be found is an error, never a random start."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from rbqe.core.errors import InputError, MissingWeightsError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_HUB_NAME = re.compile(r"\w[\w-]*/[\w.-]+")
_FILE_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors")


def find_weights(source: str, remedy: str) -> Path:
    """A local file or folder, or the folder that a Hugging Face name is downloaded to."""
    local = Path(source).expanduser()
    if local.exists():
        return local
    # A mistyped local path is not sent to the hub.
    if not _HUB_NAME.fullmatch(source) or source.endswith(_FILE_SUFFIXES) or local.parent.is_dir():
        raise MissingWeightsError(f"There are no weights at {source}. {remedy}")
    failure = f"The weights {source} could not be fetched from https://huggingface.co/{source}. {remedy}"
    for name in WEIGHT_FILES:
        try:
            folder = Path(snapshot_download(source, allow_patterns=["config.json", name]))
        except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
            raise MissingWeightsError(failure) from error
        if (folder / name).exists():
            return folder
    raise MissingWeightsError(failure)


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


def start_name(source: str | None) -> str:
    """How a model's origin names its start: a hub name whole, a local path by its last part."""
    if source is None:
        return "from scratch"
    local = Path(source).expanduser()
    return f"from {local.resolve().name if local.exists() else source}"
