"""Planning a command's jobs: the overrides of each, and its whole configuration."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException, MissingConfigException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rbqe.core.errors import InputError
from rbqe.core.shell import shell_command
from rbqe.experiment.configs import job_name, plain
from rbqe.experiment.sweep.overrides import Setting, expand, quoted
from rbqe.experiment.sweep.roles import ROLES, TRAINED, is_trained, owners, with_name

_LAUNCHER_EXTRAS = {"slurm": "slurm", "processes": "slurm", "ray_local": "ray", "ray_cluster": "ray"}


@dataclass(frozen=True, eq=False)
class Job:
    settings: list[Setting]
    config: dict[str, Any]
    """With its interpolations resolved."""
    choices: dict[str, str]
    """The option of each config group."""

    @property
    def name(self) -> str:
        return job_name(self.config)

    def overrides(self, key: str) -> bool:
        return any(setting.key == key for setting in self.settings)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    multirun: bool
    hydra_settings: list[Setting]
    """The overrides of Hydra's own configuration, which all jobs share."""
    lines: list[str]
    """The other overrides, as they were typed."""
    swept_keys: list[str]
    launcher: str


class Planner:
    """Composes the config groups once for each combination, so that a large sweep is planned as fast as a small one."""

    def __init__(self, config_loader: Any, config_name: str, config_dir: str | None = None) -> None:
        self.loader, self.config_name, self.config_dir = config_loader, config_name, config_dir
        self._composed: dict[tuple[Setting, ...], DictConfig] = {}

    def options(self, group: str) -> list[str]:
        return list(self.loader.get_group_options(group))

    def plan(self, lines: Sequence[str], multirun: bool) -> Plan:
        """Raises an `InputError` that lists every unknown model and key."""
        axes = expand(lines, self.loader)
        if swept := [axis[0].key for axis in axes if len(axis) > 1 and axis[0].parsed.is_hydra_override()]:
            raise InputError(f"{swept[0]} is one of Hydra's own settings, which cannot be swept.")
        shared = [axis[0] for axis in axes if axis[0].parsed.is_hydra_override()]
        hydra = self._compose([*shared, *(axis[0] for axis in axes if self._is_group(axis[0]))]).hydra
        if multirun := multirun or hydra.mode == RunMode.MULTIRUN:
            if hydra.runtime.choices["hydra/sweeper"] != "basic":
                raise InputError("A sweep runs every combination of its settings, so hydra/sweeper must stay basic.")
            params = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
            axes = expand([*params, *lines], self.loader)
        swept = [axis[0].key for axis in axes if len(axis) > 1]
        if swept and not multirun:
            raise InputError(
                f"{swept[0]} has several values. Add -m to run a job for each. A list is written as {swept[0]}=[a,b]."
            )
        axes = [axis for axis in axes if axis[0] not in shared]
        jobs: list[Job] = []
        faults: dict[str, None] = {}
        for settings in self._scoped([[*settings] for settings in product(*axes)], shared):
            try:
                jobs.append(self._job(settings, shared, len(jobs)))
            except InputError as error:
                faults |= dict.fromkeys(str(error).splitlines())
        if faults:
            raise InputError("\n".join(faults))
        typed = [line for line in lines if Setting(line) not in shared]
        return Plan(jobs, multirun, shared, typed, swept, hydra.runtime.choices["hydra/launcher"])

    def _scoped(self, combinations: list[list[Setting]], shared: list[Setting]) -> Iterator[list[Setting]]:
        """Leave each job only those overrides of its primary and referee that are meant for them."""
        chosen: dict[str, dict[str, Any]] = {role: {} for role in ROLES}
        models = [self._models(settings, shared) for settings in combinations]
        for role, (name, config) in (item for each in models for item in each.items()):
            chosen[role][name] = config
        distinct: dict[tuple[Setting, ...], None] = {}
        for settings, each in zip(combinations, models, strict=True):
            kept: list[Setting] = []
            for setting in settings:
                role, dot, _ = setting.key.partition(".")
                if not dot or role not in each:
                    kept.append(setting)
                elif each[role][0] in owners(setting, chosen[role], any(s.key == f"{role}.name" for s in settings)):
                    kept += with_name(setting)
            distinct[tuple(kept)] = None
        return map(list, distinct)

    def _models(self, settings: list[Setting], shared: list[Setting]) -> dict[str, tuple[str, Any]]:
        """For each role, the name that the command chose and the config file behind it."""
        groups = [setting for setting in settings if self._is_group(setting)]
        config = self._compose([*shared, *groups])
        names = dict(config.hydra.runtime.choices) | {setting.key: str(setting.value) for setting in groups}
        models: dict[str, tuple[str, Any]] = {
            role: (names.get(role, ""), OmegaConf.to_container(config[role])) for role in ROLES if role in config
        }
        for name, model in models.values():
            if isinstance(model, dict) and is_trained(model):
                model["name"] = name
        return models

    def _job(self, settings: list[Setting], shared: list[Setting], number: int) -> Job:
        groups = [setting for setting in settings if self._is_group(setting)]
        config = copy.deepcopy(self._compose([*shared, *groups]))
        variants = [setting for setting in groups if self._is_variant(setting)]
        # A name such as `unetpp_r50` becomes `referee=trained` with that folder, which Hydra can compose by itself.
        folders = [Setting(f"{variant.key}.path={quoted(f'${{models_dir}}/{variant.value}')}") for variant in variants]
        names = [Setting(f"{variant.key}.name={quoted(str(variant.value))}") for variant in variants]
        values = [*folders, *names, *(setting for setting in settings if setting not in groups)]
        _apply(values, config)
        choices = dict(config.hydra.runtime.choices)
        resolved = _resolve(config, number)
        for variant in variants:
            self._require_trained(variant, Path(str(resolved["models_dir"])).expanduser())
        return Job([*map(self._composable, groups), *values], resolved, choices)

    def _compose(self, settings: Iterable[Setting]) -> DictConfig:
        key = tuple(dict.fromkeys(map(self._composable, settings)))
        if key not in self._composed:
            try:
                self._composed[key] = self.loader.load_configuration(
                    self.config_name, [setting.line for setting in key], RunMode.RUN
                )
            except (ConfigCompositionException, MissingConfigException) as error:
                raise InputError(self._explain(error, key)) from error
        return self._composed[key]

    def _explain(self, error: Exception, settings: Iterable[Setting]) -> str:
        for setting in filter(self._is_group, settings):
            if isinstance(setting.value, str) and setting.value not in (options := self.options(setting.key)):
                return f"There is no {setting.key} named {setting.value}. Choose from: {', '.join(options)}."
            if setting.key == "hydra/launcher" and "hydra/launcher" in str(error) and setting.value in _LAUNCHER_EXTRAS:
                install = shell_command("pip", "install", f".[{_LAUNCHER_EXTRAS[setting.value]}]")
                return f"{setting.line} needs an optional package. In rbqe's folder, run: {install}"
        return " ".join(str(error).partition("\nConfig search path")[0].split())

    def _require_trained(self, variant: Setting, models_dir: Path) -> None:
        if not (models_dir / str(variant.value)).is_dir():
            known = {*self.options(variant.key), *(path.name for path in models_dir.glob("[!.]*") if path.is_dir())}
            raise InputError(
                f"There is no {variant.key} named {variant.value}, and no model of that name in {models_dir}. "
                f"Choose from: {', '.join(sorted(known - {TRAINED}))}."
            )

    def _is_group(self, setting: Setting) -> bool:
        return self.loader.repository.group_exists(setting.key) and not isinstance(setting.value, dict)

    def _is_variant(self, setting: Setting) -> bool:
        is_name = setting.key in ROLES and isinstance(setting.value, str | int)
        return is_name and str(setting.value) not in self.options(setting.key)

    def _composable(self, setting: Setting) -> Setting:
        return Setting(f"{setting.key}={TRAINED}") if self._is_variant(setting) else setting


def _apply(settings: Iterable[Setting], config: DictConfig) -> None:
    faults = []
    for setting in settings:
        try:
            if setting.key in ROLES:
                raise ConfigCompositionException(f"Set the keys one by one, as in {setting.key}.path=PATH.")
            ConfigLoaderImpl._apply_overrides_to_config([setting.parsed], config)
        except ConfigCompositionException as error:
            unknown = str(error).startswith("Could not override")
            faults.append(_unknown_key(setting.key, config) if unknown else " ".join(str(error).split()))
    if faults:
        raise InputError("\n".join(faults))


def _unknown_key(key: str, config: DictConfig) -> str:
    group = key.partition(".")[0]
    choice = config.hydra.runtime.choices.get(group)
    keys = [name for name, _ in _entries(OmegaConf.to_container(config)) if not name.startswith("hydra")]
    close = get_close_matches(key, keys, n=1, cutoff=0.7)
    hint = f"Did you mean {close[0]}?" if close else "--help lists the settings."
    return f"There is no setting {key}{f' for {group}={choice}' if choice else ''}. {hint}"


def _entries(values: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key of nested dictionaries, with its value."""
    for name, value in values.items() if isinstance(values, dict) else ():
        yield f"{prefix}{name}", value
        yield from _entries(value, f"{prefix}{name}.")


def _resolve(config: DictConfig, number: int) -> dict[str, Any]:
    """A value may refer to Hydra's own configuration, as `${hydra:runtime.cwd}` does, which only a running job has."""
    config.hydra.job.num, config.hydra.runtime.output_dir = number, "."
    hydra, before = HydraConfig.instance(), HydraConfig.instance().cfg
    hydra.set_config(config)
    try:
        task = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        if missing := [key for key, value in _entries(OmegaConf.to_container(task)) if value == MISSING]:
            raise InputError("\n".join(f"The setting {key} needs a value. Add {key}=VALUE." for key in missing))
        return plain(task)
    except OmegaConfBaseException as error:
        raise InputError(f"The setting {error.full_key} cannot be used: {str(error).splitlines()[0]}") from error
    finally:
        hydra.cfg = before
