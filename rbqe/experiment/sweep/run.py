"""Running planned jobs with Hydra's launchers.

This takes the place of Hydra's sweeper, which can neither give its jobs different overrides nor leave one out.
"""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_automatic_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import run_job
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.experiment.sweep.jobs import Job, Plan

CONFIGS = "pkg://rbqe.conf"
VERSION_BASE = "1.3"
Task = Callable[[DictConfig], None]


@dataclass(frozen=True)
class Launch:
    config: DictConfig
    """That of the first job."""
    folder: Path
    sweep_id: str
    error: str = ""
    """Why the launcher gave up, as when Slurm refuses or kills a job."""


def leave_to_hydra(config_name: str, task: Task, arguments: Sequence[str]) -> None:
    """Serve a flag that starts no sweep, such as --help or --cfg."""
    before, sys.argv = sys.argv, [sys.argv[0], *arguments]
    try:
        hydra.main(CONFIGS, config_name, version_base=VERSION_BASE)(task)()
    finally:
        sys.argv = before


@contextmanager
def hydra_app(name: str, options: Namespace) -> Iterator[Hydra]:
    hydra.version.setbase(VERSION_BASE)
    search_path = create_automatic_config_search_path(None, __name__, options.config_path or CONFIGS)
    if options.config_dir is not None:
        if not Path(options.config_dir).is_dir():
            raise InputError(f"There is no folder {options.config_dir}. Give --config-dir the folder of your configs.")
        place = f"file://{Path(options.config_dir).resolve()}"
        search_path.prepend("command-line", place, SearchPathQuery(provider="schema"))
    try:
        yield Hydra.create_main_hydra2(name, search_path)
    finally:
        GlobalHydra.instance().clear()


def run_jobs(app: Hydra, config_name: str, plan: Plan, jobs: Sequence[Job], task: Task) -> Launch:
    mode = RunMode.MULTIRUN if plan.multirun else RunMode.RUN
    lines = [setting.line for setting in (*plan.hydra_settings, *jobs[0].settings)]
    config = app.compose_config(config_name, [*lines, f"hydra.mode={mode.name}"], mode, with_log_configuration=True)
    try:
        # Reading these two fixes the time that they hold, for all jobs.
        folder, sweep_id = Path(config.hydra.sweep.dir if plan.multirun else config.hydra.run.dir), config.sweep_id
    except OmegaConfBaseException as fault:
        raise InputError(f"The setting {fault.full_key} cannot be used: {str(fault).splitlines()[0]}") from fault
    callbacks = Callbacks(config)
    context = HydraContext(app.config_loader, callbacks)
    results, error = [], ""
    if plan.multirun:
        callbacks.on_multirun_start(config=config, config_name=config_name)
        folder.mkdir(parents=True, exist_ok=True)
        config.hydra.overrides.task = plan.lines
        OmegaConf.save(config, folder / "multirun.yaml")
        if plan.launcher != "basic":
            log.info("Starting %s with the launcher %s, in %s.", counted(len(jobs), "job"), plan.launcher, folder)
        if "submitit_folder" in config.hydra.launcher:
            logs = Path(config.hydra.launcher.submitit_folder).parent
            log.info("Each job reports its progress in a file *_log.err under %s.", logs)
        try:
            results = _launch(context, config, jobs, task)
        except Exception as failure:  # Each launcher has errors of its own. The jobs that finished are still wanted.
            error = _explain(failure, config)
        callbacks.on_multirun_end(config=config, config_name=config_name)
    else:
        callbacks.on_run_start(config=config, config_name=config_name)
        results = [run_job(task, config, "hydra.run.dir", None, context)]
        callbacks.on_run_end(config=config, config_name=config_name, job_return=results[0])
    for result in results:
        _ = result.return_value  # This raises what the job raised.
    return Launch(config, folder, sweep_id, error)


def _explain(failure: Exception, config: DictConfig) -> str:
    cause = " ".join(str(failure).split())[:500].rstrip(".") or type(failure).__name__
    if cause.startswith("sbatch:"):
        keys = "partition", "gpus_per_node", "cpus_per_task", "mem_gb", "timeout_min"
        asked = " ".join(f"hydra.launcher.{key}={config.hydra.launcher[key]}" for key in keys).replace("=None", "=null")
        return f"Slurm refused the jobs ({cause}). Change what each job asks for to fit your cluster:\n    {asked}"
    return (
        f"{cause}. Other jobs may still be running. Once they have ended, run the command again. "
        "Trained models and predictions are kept."
    )


def _launch(context: HydraContext, config: DictConfig, jobs: Sequence[Job], task: Task) -> list[Any]:
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
    overrides = [[setting.line for setting in job.settings] for job in jobs]
    size = config.hydra.sweeper.max_batch_size or len(jobs)
    batches = (launcher.launch(overrides[first : first + size], first) for first in range(0, len(jobs), size))
    return [result for batch in batches for result in batch]
