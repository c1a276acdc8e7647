"""Notices, progress and the last word on an error. All go to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import TypeVar

from rbqe.core.errors import OUT_OF_MEMORY, RbqeError
from rbqe.core.install import explain_missing_packages

Item = TypeVar("Item")
LOG_EVERY_SECONDS = 15

log = logging.getLogger("rbqe")
"""`log.warning` is a notice to the user and `log.info` a step."""


@cache
def warn_once(notice: str | None) -> None:
    if notice:
        log.warning("%s", notice)


@contextmanager
def command_line() -> Iterator[None]:
    """Print the package's log, and turn a user's error into one message and exit code 1."""
    handler = logging.StreamHandler(sys.stderr)
    before = log.handlers, log.level, log.propagate
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        with explain_missing_packages():
            yield
    except (RbqeError, OSError, MemoryError) as error:
        print(f"Error: {OUT_OF_MEMORY if isinstance(error, MemoryError) else error}", file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        log.handlers, level, log.propagate = before
        log.setLevel(level)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """A bar on a terminal, and a line now and then in a log file."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, escape(description), total=total, console=Console(stderr=True), transient=True)
        return
    last = monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if monotonic() - last > LOG_EVERY_SECONDS:
            log.info("%s: %d%s", description, done, f" of {total}" if total else "")
            last = monotonic()
