"""Weights & Biases runs that never prompt, never hang, and say nothing about the machine or its files."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from requests.utils import get_netrc_auth

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.data.datasets.known import known_dataset
from rbqe.data.datasets.phantoms import DOMAINS

MODES = ("auto", "online", "offline", "disabled")
CONNECT_SECONDS = 20
_PRIVATE_SETTINGS = {
    "host": "withheld",
    "username": "withheld",
    "console": "off",
    "silent": True,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}
_LOCATIONS = ("dir", "root", "path", "weights", "negatives")
_unreachable = False


@dataclass(frozen=True)
class Tracking:
    """The `logger` group of the configuration."""

    mode: str = "auto"
    project: str = "rbqe"
    entity: str | None = None
    share_names: bool = False
    share_images: bool = False

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"logger.mode must be one of {', '.join(MODES)}, not {self.mode!r}.")
        if self.mode == "online" and not logged_in():
            raise InputError("logger.mode=online needs `wandb login` or WANDB_API_KEY. logger.mode=offline does not.")

    @property
    def resolved_mode(self) -> str:
        mode = self.mode if self.mode != "auto" else os.environ.get("WANDB_MODE", "online")
        if mode in ("offline", "disabled"):
            return mode
        return "online" if mode == "online" and logged_in() and not _unreachable else "offline"

    @contextmanager
    def run(self, folder: Path, name: str, group: str, job_type: str, config: Mapping[str, Any]) -> Iterator[Any]:
        """Yield a run of its own under `folder/wandb`, or None where tracking is off.

        Jobs share a process, so each run is finished here, with its exit code, before the next starts.
        """
        if self.resolved_mode == "disabled":
            yield None
            return
        folder.mkdir(parents=True, exist_ok=True)
        run = self._start(dir=folder, name=name, group=group, job_type=job_type, config=self.shareable(config))
        exit_code = 1
        try:
            yield run
            exit_code = 0
        finally:
            run.finish(exit_code=exit_code)

    def shareable(self, value: Any, key: str = "") -> Any:
        """A configuration without its locations, and without the names of the user's own data sets."""
        if isinstance(value, Mapping):
            return {name: self.shareable(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.shareable(inner, key) for inner in value]
        if self.share_names or not isinstance(value, str) or key == "_target_":
            return value
        private = key.endswith(_LOCATIONS) or "/" in value or "\\" in value or Path(value).suffix[1:].isalpha()
        if key in ("train", "test"):
            private = not is_public_dataset(value)
        return "withheld" if private and key != "origin" else value

    def _start(self, **description: Any) -> Any:
        import wandb

        global _unreachable
        settings = wandb.Settings(**_PRIVATE_SETTINGS, init_timeout=CONNECT_SECONDS, finish_timeout=120)
        description |= {"project": self.project, "entity": self.entity, "settings": settings, "reinit": "create_new"}
        if self.resolved_mode == "online":
            try:
                return wandb.init(mode="online", **description)
            except wandb.errors.Error as error:
                log.warning("W&B cannot be reached, so its runs stay offline: %s", str(error).splitlines()[0])
                _unreachable = True
                wandb.teardown()
        return wandb.init(mode="offline", **description)


def logged_in() -> bool:
    address = os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    return bool(os.environ.get("WANDB_API_KEY") or get_netrc_auth(address))


def is_public_dataset(name: str) -> bool:
    known = known_dataset(name)
    return name in DOMAINS or (known is not None and known.name == name)


def offline_folder(run: Any) -> str:
    """What `wandb sync` takes to upload this run and those beside it; empty where it is online or absent."""
    return str(Path(run.settings.sync_dir).parent) if run is not None and run.offline else ""
