"""The check before training."""

import re
from collections.abc import Sequence
from pathlib import Path

from rbqe.core.shell import shell_command
from rbqe.experiment.preflight.needs import check_all_weights, check_common, require_modules, require_training_set
from rbqe.experiment.preflight.problems import PreflightProblems, grouped
from rbqe.experiment.sweep.jobs import Job, Plan, Planner
from rbqe.experiment.sweep.overrides import as_typed

STUDY_MODELS = ("yolo_primary", "yolo", "segformer", "unetpp")
"""The paper's primary, and those of its referees that are trained."""
_SHARED_KEYS = ("profile", "seed", "data", "data_dir", "output_dir", "models_dir")
_SHARED_DATA_KEYS = ("data.root", "data.train", "data.split_seed", "data.classes", "data.ignore", "data.groups")


def check_training(plan: Plan, planner: Planner, by_itself: bool = True) -> PreflightProblems:
    """Training is not `by_itself` where an evaluation has started it."""
    problems = PreflightProblems(plan.jobs)
    check_common(plan, problems)
    problems.require(require_training_set, lambda job: job.config["data"])
    problems.require(require_modules, lambda job: job.config["model"])
    weights: dict[tuple[str, str], list[Job]] = {}
    for job in plan.jobs:
        if (source := job.config["model"].get("weights")) and (job.config["overwrite"] or not _folder(job).exists()):
            weights.setdefault((str(source), "model.weights"), []).append(job)
    check_all_weights(weights, problems)
    _check_names(plan, planner, problems)
    if problems.runnable and by_itself:
        _note_the_primary(plan, planner, problems)
    return problems


def shared_settings(job: Job, without: Sequence[str] = ()) -> list[str]:
    """Those overrides of a job that decide which data a model learns from and where it is kept."""
    keys = {*_SHARED_KEYS, *_SHARED_DATA_KEYS}.difference(without)
    return [setting.line for setting in job.settings if setting.key in keys]


def train_arguments(models: Sequence[str], settings: Sequence[str], planner: Planner) -> list[str]:
    sweeps = len(models) > 1 or any(re.match(r"seed=.*,|hydra[/.]launcher", line) for line in settings)
    flags = [*(["-m"] if sweeps else []), *(["--config-dir", planner.config_dir] if planner.config_dir else [])]
    return [*flags, f"model={','.join(models)}", *map(as_typed, settings)]


def train_command(models: Sequence[str], settings: Sequence[str], planner: Planner) -> str:
    return shell_command("rbqe", "train", *train_arguments(models, settings, planner))


def is_reserved(name: str, options: Sequence[str]) -> bool:
    """Whether a variant of this name would pass for a stock model. Users' variants are older than some of those."""
    return name in options and name not in ("ensemble", "fpn18", "quick")


def _folder(job: Job) -> Path:
    return Path(str(job.config["models_dir"])) / job.name


def _check_names(plan: Plan, planner: Planner, problems: PreflightProblems) -> None:
    options = planner.options("model")
    for job in plan.jobs:
        if job.overrides("model.name") and is_reserved(job.name, options) and job.name != job.choices["model"]:
            problems.stop(
                [job],
                f"model={job.choices['model']} cannot be named {job.name}, which is the name of another model. "
                "Choose another model.name.",
            )
    if crowded := [folder for folder, jobs in grouped(plan.jobs, lambda job: str(_folder(job))) if len(jobs) > 1]:
        stem = "${hydra:runtime.choices.model}" if "model" in plan.swept_keys else plan.jobs[0].name
        parts = [f"${{{key}}}" for key in plan.swept_keys if key not in ("model", "seed", "profile")]
        problems.stop(
            plan.jobs,
            f"Several jobs would save their models in {crowded[0]}. To give each a name of its own, add:\n"
            f"  {shell_command('model.name=' + '_'.join([stem, *parts]))}",
        )


def _note_the_primary(plan: Plan, planner: Planner, problems: PreflightProblems) -> None:
    """Someone who trains one of the study's referees learns now, and not hours later, that it is not enough."""
    job, names = plan.jobs[0], {job.name for job in plan.jobs}
    missing = [name for name in STUDY_MODELS if name not in names and not _folder(job).with_name(name).exists()]
    if STUDY_MODELS[0] in missing and names & set(STUDY_MODELS):
        problems.notice(
            f"An evaluation also needs a primary model, which by default is {STUDY_MODELS[0]}. "
            "It will offer to train the models that it lacks. This command trains those of the paper's study now:\n"
            f"  {train_command(missing, shared_settings(job), planner)}"
        )
