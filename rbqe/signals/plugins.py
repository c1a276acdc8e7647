"""Loading a user's own signals. A plug-in is loaded only where the user names it, never from a stored file."""

import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from rbqe.core.errors import InputError, RbqeError
from rbqe.signals.catalog import Signal, register


def load_plugins(plugins: Iterable[str]) -> list[Signal]:
    """Import each module or `.py` file, and return the signals that they declare. A worker process must call it too."""
    return [signal for plugin in plugins for signal in _load(str(plugin))]


def _load(plugin: str) -> list[Signal]:
    try:
        module = _import(plugin)
    except RbqeError:
        raise
    except Exception as error:  # It is the user's own code.
        raise InputError(f"The plug-in {plugin} cannot be loaded. {type(error).__name__}: {error}") from error
    functions = (value for value in vars(module).values() if callable(value))
    declared = [
        signal for function in functions for signal in getattr(function, "__dict__", {}).get("rbqe_signals", ())
    ]
    if not declared:
        raise InputError(
            f'The plug-in {plugin} declares no signal. Put @rbqe.signal(better="higher") above a function.'
        )
    return [register(signal) for signal in declared]


def _import(plugin: str) -> ModuleType:
    """An installed command does not import from the current folder, so a file there is loaded by its path."""
    path = Path(plugin).expanduser() if plugin.endswith(".py") else Path(*plugin.split(".")).with_suffix(".py")
    if not (plugin.endswith(".py") or path.is_file()):
        return import_module(plugin)
    spec = spec_from_file_location(f"rbqe_plugin_{path.stem}", path.resolve())
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
