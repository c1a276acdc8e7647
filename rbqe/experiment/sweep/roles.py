"""Which model of a sweep an override such as `referee.path=X` is meant for.

Hydra gives every override to every job. In `referee=unetpp,file referee.path=X` that would put X in the place of
UNet++ and leave its name in the tables.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError
from rbqe.experiment.sweep.overrides import Setting, quoted

ROLES = ("primary", "referee")
TRAINED = "trained"
"""The option for a model in `models_dir` that has no config file of its own."""
_DEFINING_KEYS = ("name", "path", "weights", "_target_")
_NAMED_PATH = re.compile(r"(\w[\w.-]*)=(.+)", re.DOTALL)


def owners(setting: Setting, chosen: Mapping[str, Mapping[str, Any]], renamed: bool) -> list[str]:
    """Of the chosen models of one role, name those that `setting` applies to.

    Args:
        setting: An override of a key below `primary` or `referee`.
        chosen: Each chosen model's config, with its interpolations unresolved.
        renamed: Whether the command also gives this role a `name`.
    """
    role, key = setting.key.split(".")[:2]
    adds = setting.parsed.is_add() or setting.parsed.is_force_add()
    having = [name for name, config in chosen.items() if key in config]
    if key not in _DEFINING_KEYS:
        # With no owner it goes to all, which then say that they have no such key.
        return list(chosen) if adds else having or list(chosen)
    if len(chosen) == 1 and renamed:
        return list(chosen)
    left_open = [name for name in having if chosen[name][key] in (None, "???")]
    found = left_open or [name for name in (chosen if adds else having) if not is_trained(chosen[name])]
    if len(found) == 1:
        return found
    names = " and ".join(found or chosen)
    if found or key == "name":
        raise InputError(
            f"{setting.key} could be meant for {names}, so it is unclear which of them it should change. "
            "Set it in that model's config file, or evaluate that model in a command of its own."
        )
    raise InputError(
        f"{setting.key} cannot be set for {names}, since the results would then show another model under that name. "
        f"To evaluate a model from elsewhere, choose {role}=file and give its {role}.path."
    )


def with_name(setting: Setting) -> Sequence[Setting]:
    """Split `referee.path=NAME=PATH` into a path and a name, so that one sweep can name several files."""
    role, _, key = setting.key.partition(".")
    named = _NAMED_PATH.fullmatch(str(setting.value)) if key == "path" else None
    if not named or Path(named[0]).exists():
        return [setting]
    return [Setting(f"{role}.path={quoted(named[2])}"), Setting(f"{role}.name={quoted(named[1])}")]


def is_trained(config: Mapping[str, Any]) -> bool:
    """Whether an unresolved config stands for a model that `rbqe train` keeps in `models_dir`."""
    return str(config.get("path")).startswith("${models_dir}/")
