"""This machine and this process: the hardware, the libraries, the cache folder and the garbage collector."""

import atexit
import gc
import os
import platform
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from platformdirs import user_cache_path

from rbqe.core.words import counted


def hardware(threads: int | None = None) -> str:
    """Names no host and no user."""
    threads = threads or os.cpu_count() or 1
    return f"{platform.machine()} CPU, {counted(threads, 'thread')}, {platform.system()}"


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    return {package: metadata.version(package) for package in packages}


def cache_home() -> Path:
    """For what can be made again and holds no frame, such as converted models."""
    return Path(os.environ.get("RBQE_CACHE_DIR") or user_cache_path("rbqe"))


def collect_garbage_rarely() -> None:
    """For a process of rbqe's own. A full collection walks every object of every imported library.

    Those collections, and the one at exit, would take a fifth of a short command. Young garbage is collected as usual.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)
