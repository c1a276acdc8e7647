"""The check before an evaluation."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError, RbqeError, require_fraction
from rbqe.experiment.configs import model_name, names_in
from rbqe.experiment.ensemble import is_ensemble, referees_of
from rbqe.experiment.preflight.needs import (
    check_all_weights,
    check_common,
    check_test_sets,
    require_modules,
    require_training_set,
)
from rbqe.experiment.preflight.problems import PreflightProblems, grouped
from rbqe.experiment.preflight.training import is_reserved
from rbqe.experiment.preflight.untrained import Untrained, agreed_trainings, can_ask, refusal, training_seed
from rbqe.experiment.sweep.jobs import Job, Plan, Planner
from rbqe.experiment.sweep.roles import ROLES
from rbqe.scores.columns import PANEL
from rbqe.signals.catalog import signal_named, temporary_signals
from rbqe.signals.descriptors import require_boundary_tolerance
from rbqe.signals.plugins import load_plugins

_JOINED_KEYS = (*ROLES, "seed", "threshold", "logger", "signal")
"""The summary joins jobs that differ in these."""
_SWITCHES = {"views": "tta", "dropout": "mc_dropout"}
_SIGNAL_KEYS = ("plugins", "signal", "data", *_SWITCHES.values())


def check_evaluation(plan: Plan, planner: Planner, may_train: bool = True) -> PreflightProblems:
    """Where models are untrained and all else is in order, it may ask the user whether to train them."""
    problems = PreflightProblems(plan.jobs)
    check_common(plan, problems)
    problems.require(lambda value: require_fraction("threshold", value), lambda job: job.config["threshold"])
    problems.require(require_boundary_tolerance, lambda job: job.config["boundary_tolerance"])
    problems.require(
        lambda config: check_test_sets(config, problems),
        lambda job: {"data": job.config["data"], "masks": job.config.get("masks")},
    )
    for key in ("mc_dropout", "train_missing"):
        problems.require(partial(_require_switch, key), lambda job, key=key: job.config.get(key))  # type: ignore[misc]
    _check_names(plan, planner, problems)
    weights: dict[tuple[str, str], list[Job]] = {}
    for job, role, model in _models(plan):
        if str(model.get("_target_")).endswith(".load_medsam") and model.get("weights") is not None:
            weights.setdefault((str(model["weights"]), f"{role}.weights"), []).append(job)
        elif model.get("_target_") == "rbqe.load_predictor" and not _path(model).exists() and not _trained(job, model):
            key = "paths" if is_ensemble(job.config[role]) else "path"
            problems.stop([job], f"There is no model at {_path(model)}. Correct {role}.{key}.")
    for role in ROLES:
        problems.require(require_modules, lambda job, role=role: job.config[role])  # type: ignore[misc]
    untrained = _check_trained(plan, planner, weights, problems)
    check_all_weights(weights, problems)
    # Last, since a plug-in is the user's code and may be slow to import.
    problems.require(_require_signals, lambda job: {key: job.config.get(key) for key in _SIGNAL_KEYS})
    if apart := [key for key in plan.swept_keys if key.partition(".")[0] not in _JOINED_KEYS]:
        problems.notice(
            f"The jobs differ in {apart[0]}. If that changes their scores, each job will write its own tables, but "
            "there will be no joint report. That needs jobs which differ only in primary, referee, seed or threshold."
        )
    wanted = plan.jobs[0].config.get("train_missing")
    # A model is not worth training for jobs that cannot run anyway.
    offered = [model for model in untrained if set(model.jobs) & set(problems.runnable)]
    if offered and may_train and (wanted or (wanted is None and can_ask())):
        problems.announce()
        problems.trainings = agreed_trainings(offered, plan, planner)
    if untrained and not problems.trainings:
        problems.stop((job for model in untrained for job in model.jobs), refusal(untrained, plan, planner))
    return problems


def _require_switch(key: str, value: object) -> None:
    if not isinstance(value, bool | None):
        raise InputError(f"{key} must be true or false, not {value!r}.")


def _require_signals(config: Mapping[str, Any]) -> None:
    with temporary_signals():
        if any(signal.fit for signal in load_plugins(names_in(config, "plugins"))):
            require_training_set(config["data"])
        for signal in map(signal_named, names_in(config, "signal")):
            if (key := _SWITCHES.get(signal.needs)) and not config[key]:
                raise InputError(f"The signal {signal.name} is measured only with {key}=true. Add that.")


def _models(plan: Plan) -> Iterator[tuple[Job, str, Mapping[str, Any]]]:
    yield from ((job, "primary", job.config["primary"]) for job in plan.jobs)
    yield from ((job, "referee", referee) for job in plan.jobs for referee in referees_of(job.config))


def _path(model: Mapping[str, Any]) -> Path:
    return Path(str(model.get("path"))).expanduser()


def _trained(job: Job, model: Mapping[str, Any]) -> bool:
    """Whether the model is one that `rbqe train` makes."""
    return "path" in model and training_seed(job, Path(str(model["path"]))) is not None


def _check_names(plan: Plan, planner: Planner, problems: PreflightProblems) -> None:
    """A name must stand for one model in the whole sweep."""
    meanings: dict[tuple[str, object], Mapping[str, Any]] = {}
    # An ensemble's own name, which none of its members has, must stand for one ensemble too.
    ensembles = [(job, "referee", job.config["referee"]) for job in plan.jobs if len(referees_of(job.config)) > 1]
    for job, role, model in (*_models(plan), *ensembles):
        name, option = model_name(model), job.choices.get(role)
        source = {key: value for key, value in model.items() if key != "name"}
        renamed = job.overrides(f"{role}.name") and _trained(job, model) and name != _path(model).name
        if renamed and is_reserved(name, planner.options(role)):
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
    return tuple(
        setting.line for setting in outer if setting.key.partition(".")[0] not in (*ROLES, "threshold", "signal")
    )


def _check_trained(
    plan: Plan, planner: Planner, weights: dict[tuple[str, str], list[Job]], problems: PreflightProblems
) -> list[Untrained]:
    """Find the untrained models that `rbqe train` knows how to make, and also what their training would lack."""
    trainer, found = Planner(planner.loader, "train"), dict[Path, Untrained]()
    for job, role, entry in _models(plan):
        if _trained(job, entry) and not _path(entry).exists():
            if (folder := Path(str(entry["path"]))) not in found:
                found[folder] = Untrained.at(folder, job, trainer)
            found[folder].jobs.append(job)
            found[folder].is_primary |= role == "primary"
    for model in found.values():
        if model.recipe is None:
            settings = f"model.name={model.folder.name} seed={model.seed}"
            problems.stop(model.jobs, f"There is no model at {model.folder}. Train it with {settings}.")
        elif source := model.recipe.get("weights"):
            weights.setdefault((str(source), "model.weights"), []).extend(model.jobs)
    untrained = [model for model in found.values() if model.recipe]
    for data, jobs in grouped((job for model in untrained for job in model.jobs), lambda job: job.config["data"]):
        try:
            frames = require_training_set(data)
        except RbqeError as error:
            problems.stop(jobs, str(error))
        else:
            for model in (model for model in untrained if model.jobs[0] in jobs):
                model.frames = frames
    return untrained
