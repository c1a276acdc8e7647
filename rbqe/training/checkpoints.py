"""The state from which a killed run resumes."""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from rbqe.core.atomic import write_bytes
from rbqe.core.errors import RbqeError


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    # In memory, so that a full disk is an OSError of our own write and not one of torch's assertions.
    content = io.BytesIO()
    torch.save(state, content)
    write_bytes(path, content.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    with resuming_from(path):
        return torch.load(path, "cpu", weights_only=True)


@contextmanager
def resuming_from(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
        raise RbqeError(f"The checkpoint {path} is damaged. Train again from the start with overwrite=true.") from error
