"""Signals as pure functions. Each module declares its own."""

from importlib import import_module
from pkgutil import iter_modules

# The paper's order comes first, since it is the order of a table's columns.
for _module in ("descriptors", "soft", "morphology", "tta", "confidence", *(m.name for m in iter_modules(__path__))):
    import_module(f"{__name__}.{_module}")
