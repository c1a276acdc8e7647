"""`train.py` and `evaluate.py`: plan the jobs, check what they need, run them, and report once at the end."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from hydra._internal.utils import get_args_parser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from rbqe.core.console import log
from rbqe.core.errors import RbqeError
from rbqe.core.shell import shell_command
from rbqe.core.words import counted
from rbqe.experiment.outcome import Outcome, read_outcomes, record_outcome
from rbqe.experiment.preflight.evaluation import check_evaluation
from rbqe.experiment.preflight.problems import PreflightProblems
from rbqe.experiment.preflight.training import check_training
from rbqe.experiment.sweep.jobs import Plan, Planner
from rbqe.experiment.sweep.overrides import hydra_arguments
from rbqe.experiment.sweep.run import Launch, Task, hydra_app, leave_to_hydra, run_jobs
from rbqe.experiment.tracking.runs import waiting_runs

_PRINTING_FLAGS = ("help", "hydra_help", "cfg", "info", "shell_completion", "experimental_rerun")


class RememberLaunch(Callback):
    """Copies of the first release's `common.yaml` name this callback. It has nothing left to do."""


Check = Callable[[Plan, Planner], PreflightProblems]


def train(arguments: Sequence[str] | None = None) -> None:
    _train(arguments, check_training)


def _train(arguments: Sequence[str] | None, check: Check) -> None:
    if started := _start("train", _train_job, check, arguments):
        launch, problems = started
        _finish(launch, problems, read_outcomes(launch.folder, launch.sweep_id))


def evaluate(arguments: Sequence[str] | None = None) -> None:
    if started := _start("evaluate", _evaluate_job, check_evaluation, arguments):
        from rbqe.experiment.summary import summarise

        launch, problems = started
        outcomes = read_outcomes(launch.folder, launch.sweep_id)
        summary = summarise(launch.config, launch.folder, outcomes, problems.left_out)
        _finish(launch, problems, [*outcomes, summary])


def _start(
    name: str, task: Task, check: Check, arguments: Sequence[str] | None
) -> tuple[Launch, PreflightProblems] | None:
    """Returns None where Hydra only printed something, such as its help."""
    words = hydra_arguments(sys.argv[1:] if arguments is None else arguments)
    options = get_args_parser().parse_args(words)
    if any(getattr(options, flag) for flag in _PRINTING_FLAGS):
        leave_to_hydra(name, task, words)
        return None
    _find_own_modules()
    config_name = options.config_name or name
    with hydra_app(name, options) as app:
        planner = Planner(app.config_loader, config_name, options.config_dir)
        plan = planner.plan(options.overrides, options.multirun)
        problems = check(plan, planner)
        if not problems.trainings:
            problems.announce()
            return run_jobs(app, config_name, plan, problems.runnable, task), problems
    # Hydra runs one application at a time, so the evaluation starts anew after the training.
    for training in problems.trainings:
        _train(training, partial(check_training, by_itself=False))
    return _start(name, task, partial(check_evaluation, may_train=False), arguments)


def _find_own_modules() -> None:
    """A `_target_` may name a module in the working folder, which an installed command does not search by itself."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _train_job(config: DictConfig) -> None:
    _find_own_modules()
    record_outcome(config, import_module("rbqe.experiment.train_job").train_job)


def _evaluate_job(config: DictConfig) -> None:
    _find_own_modules()
    record_outcome(config, import_module("rbqe.experiment.evaluation.job").evaluate_job)


def _finish(launch: Launch, problems: PreflightProblems, outcomes: Sequence[Outcome]) -> None:
    if waiting := waiting_runs(launch.folder):
        log.info(
            "W&B does not have %s of this folder yet. To upload, run `wandb login` and then:\n  %s",
            counted(len(waiting), "run"),
            shell_command("rbqe", "publish", launch.folder),
        )
    failures: dict[str, dict[str, None]] = {}
    if problems.left_out:
        failures["left out, as announced at the start."] = dict.fromkeys(problems.left_out)
    if launch.error:
        failures[launch.error] = {"the launcher": None}
    for outcome in outcomes:
        if outcome.error:
            failures.setdefault(outcome.error, {})[outcome.name] = None
    if len(failures) == 1 and not launch.error and not any(outcome.succeeded for outcome in outcomes):
        raise RbqeError(next(iter(failures)))
    if failures:
        causes = "".join(f"\n  {', '.join(names)}: {error}" for error, names in failures.items())
        raise RbqeError(f"Not every job succeeded.{causes}")
