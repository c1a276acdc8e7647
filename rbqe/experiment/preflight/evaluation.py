"""The check before an evaluation."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError, RbqeError, require_fraction
from rbqe.experiment.configs import model_name, plugin_names
from rbqe.experiment.preflight.needs import (
    check_all_weights,
    check_common,
    check_test_sets,
    require_modules,
    require_training_set,
)
from rbqe.experiment.preflight.problems import PreflightProblems, grouped
from rbqe.experiment.preflight.training import shared_settings, train_command
from rbqe.experiment.sweep.jobs import Job, Plan, Planner
from rbqe.experiment.sweep.roles import ROLES
from rbqe.scores.columns import PANEL
from rbqe.signals.catalog import temporary_signals
from rbqe.signals.descriptors import require_boundary_tolerance
from rbqe.signals.plugins import load_plugins

_JOINED_KEYS = (*ROLES, "seed", "threshold", "logger")
"""The summary joins jobs that differ in these."""


def check_evaluation(plan: Plan, planner: Planner) -> PreflightProblems:
    problems = PreflightProblems(plan.jobs)
    check_common(plan, problems)
    problems.require(lambda value: require_fraction("threshold", value), lambda job: job.config["threshold"])
    problems.require(require_boundary_tolerance, lambda job: job.config["boundary_tolerance"])
    problems.require(
        lambda config: check_test_sets(config, problems),
        lambda job: {"data": job.config["data"], "masks": job.config.get("masks")},
    )
    _check_names(plan, planner, problems)
    weights: dict[tuple[str, str], list[Job]] = {}
    for job, role, model in _models(plan):
        if str(model.get("_target_")).endswith(".load_medsam") and model.get("weights") is not None:
            weights.setdefault((str(model["weights"]), f"{role}.weights"), []).append(job)
        elif model.get("_target_") == "rbqe.load_predictor" and not _path(model).exists() and not _trained(job, model):
            problems.stop([job], f"There is no model at {_path(model)}. Correct {role}.path.")
    for role in ROLES:
        problems.require(require_modules, lambda job, role=role: job.config[role])  # type: ignore[misc]
    untrained = _check_trained(plan, planner, weights, problems)
    check_all_weights(weights, problems)
    for problem, jobs in untrained.items():
        problems.stop(jobs, problem)
    # Last, since a plug-in is the user's code and may be slow to import.
    problems.require(_require_plugins, lambda job: plugin_names(job.config))
    if apart := [key for key in plan.swept_keys if key.partition(".")[0] not in _JOINED_KEYS]:
        problems.notice(
            f"The jobs differ in {apart[0]}. If that changes their scores, each job will write its own tables, but "
            "there will be no joint report. That needs jobs which differ only in primary, referee, seed or threshold."
        )
    return problems


def _require_plugins(plugins: list[str]) -> None:
    with temporary_signals():
        load_plugins(plugins)


def _models(plan: Plan) -> Iterator[tuple[Job, str, Mapping[str, Any]]]:
    return ((job, role, job.config[role]) for role in ROLES for job in plan.jobs)


def _path(model: Mapping[str, Any]) -> Path:
    return Path(str(model.get("path"))).expanduser()


def _trained(job: Job, model: Mapping[str, Any]) -> bool:
    """Whether the model is one that `rbqe train` makes."""
    return "path" in model and Path(str(model["path"])).parent == Path(str(job.config["models_dir"]))


def _check_names(plan: Plan, planner: Planner, problems: PreflightProblems) -> None:
    """A name must stand for one model in the whole sweep."""
    meanings: dict[tuple[str, object], Mapping[str, Any]] = {}
    for job, role, model in _models(plan):
        name, option = model_name(model), job.choices.get(role)
        source = {key: value for key, value in model.items() if key != "name"}
        renamed = job.overrides(f"{role}.name") and _trained(job, model) and name != _path(model).name
        if renamed and name in planner.options(role):
            problems.stop(
                [job], f"{role}={option} cannot be named {name}, which is another model's name. Choose another."
            )
        elif role == "referee" and _path(model).resolve() == _path(job.config["primary"]).resolve() and "path" in model:
            problems.stop([job], f"The referee {name} has the primary's own weights, so it would always agree.")
        elif role == "referee" and name.casefold() in (PANEL, model_name(job.config["primary"]).casefold()):
            problems.stop([job], f"The name {name} is taken. Give the referee another with referee.name=NAME.")
        elif meanings.setdefault((name, _scope(plan, job)), source) != source:
            remedy = f"{role}.path=first=PATH,second=PATH" if "path" in model else "a config file with a name for each"
            problems.stop(plan.jobs, f"Two different models of this sweep are named {name}. Tell them apart: {remedy}.")


def _scope(plan: Plan, job: Job) -> tuple[str, ...]:
    """A name may mean another model at another seed, or wherever something else than the models is swept."""
    outer = (setting for setting in job.settings if setting.key in plan.swept_keys)
    return tuple(setting.line for setting in outer if setting.key.partition(".")[0] not in (*ROLES, "threshold"))


def _check_trained(
    plan: Plan, planner: Planner, weights: dict[tuple[str, str], list[Job]], problems: PreflightProblems
) -> dict[str, list[Job]]:
    """Find the untrained models, and also what their training would lack. Returns their messages, which come last."""
    trainer, untrained = Planner(planner.loader, "train"), {}
    for settings, jobs in grouped(plan.jobs, shared_settings):
        waiting: dict[str, list[Job]] = {}
        for job, _, model in _models(plan):
            if job in jobs and _trained(job, model) and not _path(model).exists():
                waiting.setdefault(_path(model).name, []).append(job)
        for name, stopped in waiting.items():
            try:
                [training] = trainer.plan([f"model={name}", *settings], multirun=False).jobs
            except InputError:
                continue
            if source := training.config["model"].get("weights"):
                weights.setdefault((str(source), "model.weights"), []).extend(stopped)
        if waiting:
            stopped = [job for each in waiting.values() for job in each]
            try:
                require_training_set(jobs[0].config["data"])
            except RbqeError as error:
                problems.stop(stopped, str(error))
            untrained[_untrained(list(waiting), jobs[0], settings, planner)] = stopped
    return untrained


def _untrained(names: list[str], job: Job, settings: list[str], planner: Planner) -> str:
    primary = _path(job.config["primary"]).name
    listed = ", ".join(f"{name} (the primary)" if name == primary else name for name in names)
    message = (
        f"{job.config['models_dir']} has no trained model named {listed}. "
        f"To train {'it' if len(names) == 1 else 'them'}, run:\n  {train_command(names, settings, planner)}"
    )
    own = "\nTo use a model of your own as the primary, set primary=file primary.path=PATH."
    return message + own if primary in names else message
