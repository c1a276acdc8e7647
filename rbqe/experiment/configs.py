"""Reading a job's configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pydantic import ValidationError

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.stored import describe_invalid
from rbqe.data.masks.options import MaskOptions, mask_options


def build(config: DictConfig | dict[str, Any]) -> Any:
    """Instantiate with plain lists and dicts: OmegaConf's containers break checkpoints and JSON."""
    try:
        return instantiate(config, _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, RbqeError):
            raise error.__cause__ from None
        cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
        raise InputError(" ".join(str(cause).split())) from error


def plain(config: DictConfig) -> dict[str, Any]:
    values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    assert isinstance(values, dict)
    return {str(key): value for key, value in values.items()}


def model_name(config: Mapping[Any, Any]) -> str:
    """The name of a primary or a referee. A file without one is named after the last part of its path."""
    if config.get("name") is not None:
        return str(config["name"])
    if "path" not in config:
        raise InputError(f"The configuration with the _target_ {config.get('_target_')} needs a name.")
    path = Path(str(config["path"])).expanduser().resolve()
    return path.name if path.is_dir() else path.stem


def job_name(config: Mapping[Any, Any]) -> str:
    """A job is known by the model that it trains, or else by its referee."""
    return model_name(config["model"] if "model" in config else config["referee"])


def names_in(config: Mapping[str, Any], key: str) -> list[str]:
    """A setting that lists names. A single one needs no brackets."""
    names = config.get(key) or []
    return [str(name) for name in (names if isinstance(names, list) else [names])]


def job_mask_options(config: Mapping[str, Any]) -> MaskOptions:
    try:
        return mask_options(**config.get("masks") or {})
    except ValidationError as error:
        raise InputError(f"The setting masks.{describe_invalid(error)}.") from error


def launch_folder() -> Path:
    """The folder of the whole sweep, or of the single run."""
    hydra = HydraConfig.get()
    return Path(hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else hydra.run.dir)
