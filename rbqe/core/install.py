"""The message for something that the light install, rbqe-runtime, lacks the packages for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rbqe.core.errors import RbqeError


@contextmanager
def explain_missing_packages(subject: str = "This command") -> Iterator[None]:
    """Turn a failed import into one message. In a full install it is a fault, and keeps its traceback."""
    try:
        yield
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        raise RbqeError(
            f"{subject} needs the package {str(error.name).partition('.')[0]}, which the light install leaves out. "
            "The light install runs bundles, through `rbqe run --bundle`, `rbqe serve` and `rbqe.Monitor.load`. "
            "For all else, make the full install in another environment: run `pip install .` in a clone of rbqe."
        ) from error
