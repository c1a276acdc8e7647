"""Modules that have moved since a release named them in a `_target_`. Users' configs and models still hold those."""

from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "rbqe.data.selection": "rbqe.data.datasets.selection",
    "rbqe.predictors.dinov2": "rbqe.predictors.architectures.dinov2",
    "rbqe.predictors.medsam": "rbqe.predictors.architectures.medsam",
    "rbqe.predictors.segformer": "rbqe.predictors.architectures.segformer",
    "rbqe.predictors.unetpp": "rbqe.predictors.architectures.unetpp",
    "rbqe.training.dense": "rbqe.training.lightning.recipe",
}
"""From the released name to today's."""
_RELEASED = {today: released for released, today in MOVED.items()}


def with_released_targets(settings: Any) -> Any:
    """A configuration with each `_target_` under its released name, so that moving a module changes no hash.

    >>> with_released_targets({"network": {"_target_": "rbqe.predictors.architectures.unetpp.build"}})
    {'network': {'_target_': 'rbqe.predictors.unetpp.build'}}
    """
    if isinstance(settings, list):
        return [with_released_targets(item) for item in settings]
    if not isinstance(settings, dict):
        return settings
    renamed = {key: with_released_targets(value) for key, value in settings.items()}
    module, _, name = str(settings.get("_target_")).rpartition(".")
    return renamed | {"_target_": f"{_RELEASED[module]}.{name}"} if module in _RELEASED else renamed


class MovedModules(MetaPathFinder, Loader):
    """Makes the released names importable."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        today = vars(import_module(MOVED[module.__name__]))
        vars(module).update({name: value for name, value in today.items() if not name.startswith("_")})
