"""The models that an evaluation lacks: how long they take to train, and the commands that train them."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.experiment.preflight.training import shared_settings, train_arguments, train_command
from rbqe.experiment.sweep.jobs import Job, Plan, Planner
from rbqe.experiment.sweep.overrides import quoted
from rbqe.predictors.engines.threads import usable_cores
from rbqe.training.pace import cpu_seconds, duration


@dataclass
class Untrained:
    folder: Path
    settings: tuple[str, ...]
    """Those of its training, but for the model and the seed."""
    seed: int
    recipe: Mapping[str, Any] | None
    """None for a variant, whose settings only its user knows."""
    jobs: list[Job] = field(default_factory=list)
    """Those that wait for it."""
    is_primary: bool = False
    frames: int = 0
    """Of the training set. There are none where it is missing."""

    @classmethod
    def at(cls, folder: Path, job: Job, trainer: Planner) -> "Untrained":
        seed = training_seed(job, folder)
        assert seed is not None
        settings = shared_settings(job, without=["seed"])
        if job.overrides("models_dir") and seed != job.config["seed"]:
            settings = shared_settings(job, without=["seed", "models_dir"])
            settings.append(f"models_dir={quoted(folder.parent.as_posix())}")
        try:
            recipe = trainer.plan([f"model={folder.name}", *settings], multirun=False).jobs[0].config["model"]
        except InputError:
            recipe = None
        return cls(folder, tuple(settings), seed, recipe)

    def seconds(self, cores: int) -> float:
        recipe = self.recipe or {}
        return cpu_seconds((recipe.get("cpu_seconds_per_frame") or 0) * recipe.get("epochs", 1), self.frames, cores)


def training_seed(job: Job, folder: Path) -> int | None:
    """The seed at which `rbqe train` keeps a model in `folder`, or None if it keeps none there."""
    models = Path(str(job.config["models_dir"]))
    if folder.parent == models:
        return job.config["seed"]
    other = re.fullmatch(r"seed-(\d+)", folder.parent.name)
    return int(other[1]) if other and folder.parent.parent == models.parent else None


def trainings(models: Iterable[Untrained], plan: Plan) -> list[tuple[list[str], list[str]]]:
    """The models and the settings of each command. Models that lack the same seeds share one."""
    seeds: dict[tuple[tuple[str, ...], str], set[int]] = {}
    for model in models:
        seeds.setdefault((model.settings, model.folder.name), set()).add(model.seed)
    # A model trains where the jobs would run, and is logged as they would be.
    launcher = [each.line for each in plan.hydra_settings if re.match(r"hydra[/.]launcher", each.key)]
    logger = [each.line for each in plan.jobs[0].settings if each.key.partition(".")[0] == "logger"]
    commands: dict[tuple[str, ...], list[str]] = {}
    for (settings, name), own in seeds.items():
        is_default = own == {plan.jobs[0].config["seed"]} and not plan.jobs[0].overrides("seed")
        seed = [] if is_default else [f"seed={','.join(map(str, sorted(own)))}"]
        commands.setdefault((*settings, *seed, *logger, *launcher), []).append(name)
    return [(names, list(settings)) for settings, names in commands.items()]


def listing(models: Sequence[Untrained]) -> str:
    cores = usable_cores()
    timed = [(model, model.seconds(cores)) for model in sorted(models, key=lambda model: model.seed)]
    lines = ["This model is not trained yet:" if len(models) == 1 else "These models are not trained yet:"]
    for model, seconds in timed:
        time = f", about {duration(seconds)}" if seconds else ""
        lines.append(f"  {model.folder}{' (the primary)' if model.is_primary else ''}{time}")
    if all(seconds for _, seconds in timed):
        total = duration(sum(seconds for _, seconds in timed))
        lines.append(f"That is about {total} on {counted(cores, 'CPU core')}. A GPU needs a small part of it.")
    return "\n".join(lines)


def refusal(models: Sequence[Untrained], plan: Plan, planner: Planner) -> str:
    them = "it" if len(models) == 1 else "them"
    commands = "".join(f"\n  {train_command(*training, planner)}" for training in trainings(models, plan))
    message = f"{listing(models)}\nTo train {them} and go on, add train_missing=true. Or first run:{commands}"
    own = "\nTo use a model of your own as the primary, set primary=file primary.path=PATH."
    return message + own if any(model.is_primary for model in models) else message


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def agreed_trainings(models: Sequence[Untrained], plan: Plan, planner: Planner) -> list[list[str]]:
    """List the models, and ask unless the command has said yes. Returns the arguments of each `rbqe train`."""
    log.warning("%s", listing(models))
    question = f"Train {'it' if len(models) == 1 else 'them'} now?"
    if not (plan.jobs[0].config.get("train_missing") or _says_yes(question)):
        return []
    return [train_arguments(*training, planner) for training in trainings(models, plan)]


def _says_yes(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
