"""Runs Python as the light install would: with only the packages that light/pyproject.toml brings."""

import sys
import tomllib
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[2] / "light" / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@cache
def absent_modules():
    installed, pending = {"rbqe"}, list(PROJECT["dependencies"])
    while pending:
        requirement = Requirement(pending.pop())
        name = canonicalize_name(requirement.name)
        if name not in installed and (requirement.marker is None or requirement.marker.evaluate({"extra": ""})):
            installed.add(name)
            pending += metadata.requires(name) or []
    owners = metadata.packages_distributions().items()
    absent = {module for module, names in owners if installed.isdisjoint(map(canonicalize_name, names))}
    return sorted(absent - sys.stdlib_module_names - {"rbqe"})


def light_python(code):
    """The command that runs `code`. A module that is None in `sys.modules` cannot be imported or found."""
    return [sys.executable, "-c", f"import sys\nsys.modules.update(dict.fromkeys({absent_modules()}))\n{code}"]


def light_rbqe():
    return light_python("from rbqe.cli.main import main\nmain()")
