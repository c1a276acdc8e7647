"""Weights & Biases runs that never prompt, never hang, and say nothing about the machine or its files."""

import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError

MODES = ("auto", "online", "offline", "disabled")
PROJECT = "rbqe"
TIMEOUTS = {"init_timeout": 20, "finish_timeout": 120}
"""In seconds. The user's own W&B settings of these names come first."""
_UNFINISHED = "upload-timed-out"
_RUN_SETTINGS = {
    "host": "withheld",
    "username": "withheld",
    "console": "off",
    "quiet": True,
    "symlink": False,
    "finish_timeout_raises": True,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}
_OFFLINE_SETTINGS = {"silent": True, "init_timeout": 300, "finish_timeout": 0}
"""An offline run waits only for the disk, so it is not cut short."""
_given_up: set[str] = set()
"""The sweeps for which W&B has failed once. Their other runs do not wait for it again."""


@dataclass(frozen=True)
class Tracking:
    """The `logger` group of the configuration. What it leaves open follows the user's own W&B settings."""

    mode: str = "auto"
    project: str | None = None
    entity: str | None = None
    share_names: bool = False
    share_images: bool = False

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"logger.mode must be one of {', '.join(MODES)}, not {self.mode!r}.")
        if self.mode == "online" and not logged_in():
            raise InputError("logger.mode=online needs a W&B account. Run `wandb login`, or set logger.mode=offline.")

    @property
    def resolved_mode(self) -> str:
        if self.mode != "auto":
            return self.mode
        wanted = user_settings().mode
        if wanted == "disabled":
            return wanted
        return "online" if wanted not in ("offline", "dryrun") and logged_in() else "offline"

    @contextmanager
    def run(self, folder: Path, name: str, group: str, job_type: str, config: Mapping[str, Any]) -> Iterator[Any]:
        """Yield a run of its own under `folder/wandb`, or None where tracking is off.

        Jobs share a process, so each run is finished here, with its exit code, before the next starts.
        """
        mode = self.resolved_mode
        if mode == "disabled":
            yield None
            return
        from rbqe.experiment.tracking.sharing import anonymous_config

        folder.mkdir(parents=True, exist_ok=True)
        config = dict(config) if self.share_names else anonymous_config(config)
        run = self._start(mode, group, dir=folder, name=name, job_type=job_type, config=config)
        exit_code = 1
        try:
            yield run
            exit_code = 0
        finally:
            _finish(run, exit_code)

    def _start(self, mode: str, group: str, **description: Any) -> Any:
        import wandb

        own = user_settings()
        timeouts = {name: seconds for name, seconds in TIMEOUTS.items() if name not in own.model_fields_set}
        description |= {"project": str(self.project or own.project or PROJECT), "entity": self.entity, "group": group}

        def start(mode: str) -> Any:
            settings = wandb.Settings(**_RUN_SETTINGS, **(timeouts if mode == "online" else _OFFLINE_SETTINGS))
            # With WANDB_RUN_ID set, all jobs would otherwise write to one run.
            return wandb.init(
                mode=mode, id=uuid.uuid4().hex[:12], settings=settings, reinit="create_new", **description
            )

        if mode == "online" and group not in _given_up:
            try:
                run = start("online")
            except wandb.errors.Error as error:
                log.warning("W&B could not start a run, so the runs are kept offline: %s", str(error).splitlines()[0])
                _given_up.add(group)
                wandb.teardown()
            else:
                log.info("W&B run: %s", run.url)
                return run
        return start("offline")


def user_settings() -> Any:
    """What wandb itself makes of its environment variables and of the files that `wandb offline` and others write."""
    import wandb

    return wandb.setup().settings


def logged_in() -> bool:
    """Whether wandb finds a key or a token for its server. It asks neither the user nor the server."""
    import wandb

    settings = user_settings()
    before = settings.mode, settings.silent
    # wandb looks for no key while it is offline, and asks the server for the user's name unless it is silent.
    settings.mode, settings.silent = "online", True
    try:
        return bool(wandb.login(prompt=False, verify=False))
    except wandb.errors.AuthenticationError as error:
        log.warning("The W&B key cannot be used: %s", error)
        return False
    finally:
        settings.mode, settings.silent = before


def release_service() -> None:
    """Stop wandb's helper process. Jobs on other machines would inherit its address, and fail to reach it."""
    if wandb := sys.modules.get("wandb"):
        wandb.teardown()


def waiting_runs(folder: Path) -> list[Path]:
    """The folders of a sweep's runs that W&B does not have yet, or has only in part."""
    runs = [*folder.glob("wandb/offline-run-*"), *(mark.parent for mark in folder.glob(f"wandb/*/{_UNFINISHED}"))]
    return sorted({run for run in runs if not any(run.glob("*.wandb.synced"))})


def _finish(run: Any, exit_code: int) -> None:
    try:
        run.finish(exit_code=exit_code)
    except TimeoutError:
        (Path(run.settings.sync_dir) / _UNFINISHED).touch()
        _given_up.add(run.settings.run_group)
        log.warning(
            "The upload to W&B did not finish within %g s. Nothing is lost, and the other runs are kept offline.",
            run.settings.finish_timeout,
        )
