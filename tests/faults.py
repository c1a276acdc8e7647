"""A full disk, and a process that is killed."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

_KILLED = """
import itertools, os, sys
from importlib import import_module
from rbqe.cli.main import main

module, name, survives = import_module(sys.argv[1]), sys.argv[2], int(sys.argv[3])
function, calls = getattr(module, name), itertools.count()
setattr(module, name, lambda *a, **k: function(*a, **k) if next(calls) < survives else os.kill(os.getpid(), 9))
main(sys.argv[4:])
"""


@contextmanager
def disk_full_after(size):
    """No file can grow past `size` bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def killed_at(function, survives, *arguments):
    """Run `rbqe` in a process that is killed once `function`, a dotted name, has been called `survives` times."""
    command = [sys.executable, "-c", _KILLED, *function.rsplit(".", 1), str(survives), *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode in (-9, 9), ended.stderr
