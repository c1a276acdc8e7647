"""Starting Hydra, and what happens once after all its jobs, wherever they ran."""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.experiment.outcome import Outcome, read_outcomes, record_outcome

_OVERRIDE = re.compile(r"[+~]*\w[\w./@]*=|~\w")
_PATH_OVERRIDE = re.compile(r"(\+*(?:[\w.]*[._](?:dir|path|weights|negatives|root)|data\.train))=(.+)", re.DOTALL)


@dataclass(frozen=True)
class Launch:
    config: DictConfig
    folder: Path
    sweep_id: str


class RememberLaunch(Callback):
    """Hydra swallows what a callback raises, so this one only notes where the jobs will write."""

    latest: ClassVar[Launch | None] = None

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        RememberLaunch.latest = Launch(config, Path(config.hydra.run.dir), config.sweep_id)

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        RememberLaunch.latest = Launch(config, Path(config.hydra.sweep.dir), config.sweep_id)


def train(arguments: Sequence[str] | None = None) -> None:
    if launch := _run_jobs("train", _train_job, arguments):
        _finish(read_outcomes(launch.folder, launch.sweep_id))


def evaluate(arguments: Sequence[str] | None = None) -> None:
    if launch := _run_jobs("evaluate", _evaluate_job, arguments):
        from rbqe.experiment.summary import summarise

        outcomes = read_outcomes(launch.folder, launch.sweep_id)
        summary = summarise(launch.config, launch.folder, outcomes)
        if summary.offline_runs:
            log.info("To upload with a W&B Report: wandb login && rbqe publish %s", shlex.quote(str(launch.folder)))
        _finish([*outcomes, summary])


def quote_path(override: str) -> str:
    """Let a path hold spaces, brackets and `=`, which Hydra's grammar does not. A comma still sweeps."""
    found = _PATH_OVERRIDE.fullmatch(override)
    if not found or found[2] == "null" or found[2][0] in "'\"" or "${" in found[2]:
        return override
    paths = [found[2]] if Path(found[2]).exists() else found[2].split(",")
    return f"{found[1]}={','.join(map(quoted, paths))}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _run_jobs(name: str, job: Callable[[DictConfig], None], arguments: Sequence[str] | None) -> Launch | None:
    """None where Hydra only printed its help or the configuration."""
    RememberLaunch.latest, before = None, sys.argv
    # Hydra's parser refuses a flag such as -m between two overrides.
    ordered = sorted(before[1:] if arguments is None else arguments, key=lambda word: bool(_OVERRIDE.match(word)))
    sys.argv = [before[0], *map(quote_path, ordered)]
    try:
        hydra.main("pkg://rbqe.conf", name, version_base="1.3")(job)()
    finally:
        sys.argv = before
    return RememberLaunch.latest


def _train_job(config: DictConfig) -> None:
    record_outcome(config, import_module("rbqe.experiment.train_job").train_job)


def _evaluate_job(config: DictConfig) -> None:
    record_outcome(config, import_module("rbqe.experiment.evaluation.job").evaluate_job)


def _finish(outcomes: Sequence[Outcome]) -> None:
    if offline := [outcome for outcome in outcomes if outcome.offline_runs]:
        log.info("W&B ran offline. To upload: wandb login && wandb sync %s", shlex.quote(offline[0].offline_runs))
    failures: dict[str, dict[str, None]] = {}
    for outcome in outcomes:
        if outcome.error:
            failures.setdefault(outcome.error, {})[outcome.name] = None
    if len(failures) == 1 and not any(outcome.succeeded for outcome in outcomes):
        raise RbqeError(next(iter(failures)))
    if failures:
        causes = "".join(f"\n  {', '.join(names)}: {error}" for error, names in failures.items())
        raise RbqeError(f"Not every job succeeded.{causes}")
