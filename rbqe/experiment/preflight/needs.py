"""What both training and evaluation need: data, weights, modules, a launcher and W&B."""

import logging
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError, MissingWeightsError
from rbqe.data.datasets.known import known_dataset
from rbqe.data.datasets.phantoms import DOMAINS
from rbqe.experiment.configs import build, job_mask_options
from rbqe.experiment.preflight.problems import PreflightProblems
from rbqe.experiment.sweep.jobs import Job, Plan
from rbqe.experiment.tracking.runs import release_service
from rbqe.predictors.engines.gpu import gpu_problem

MAX_SEED = 10**9
_ON_THIS_MACHINE = ("basic", "processes", "ray_local")
Weights = Mapping[tuple[str, str], Sequence[Job]]
"""For each source of weights and the setting that names it, the jobs that need it."""


def check_common(plan: Plan, problems: PreflightProblems) -> None:
    problems.require(_require_seed, lambda job: job.config["seed"])
    problems.require(build, lambda job: job.config["logger"])
    if plan.launcher != "basic":
        release_service()
    if plan.launcher in _ON_THIS_MACHINE and (problem := gpu_problem()):
        problems.notice(problem)
    if plan.launcher != "basic" and not plan.multirun:
        problems.notice(f"The launcher {plan.launcher} is used only with -m, so this job runs here.")
    elif plan.launcher in ("slurm", "submitit_slurm"):
        _check_slurm(problems)


def _require_seed(seed: object) -> None:
    if not isinstance(seed, int) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed must be a whole number from 0 to {MAX_SEED:,}, not {seed!r}.")


def _check_slurm(problems: PreflightProblems) -> None:
    if not shutil.which("sbatch"):
        problems.stop(
            problems.jobs,
            "Slurm's sbatch is not on this machine. Run the command on your cluster's login node, "
            "or use hydra/launcher=processes to run the jobs here.",
        )
    elif not _slurm_keeps_accounts():
        problems.notice(
            "This Slurm keeps no job accounts, so a job that it cancels or kills goes unnoticed. If this command is "
            "still waiting when `squeue` shows none of its jobs, stop it and run it again. Finished work is kept."
        )
        # The launcher would say the same at each of its polls.
        logging.getLogger("submitit").addFilter(lambda record: "Bypassing sacct error" not in record.getMessage())


def _slurm_keeps_accounts() -> bool:
    try:
        return subprocess.run(["sacct", "--jobs=1"], capture_output=True, timeout=2).returncode == 0
    except subprocess.TimeoutExpired:
        return True
    except OSError:
        return False


def require_training_set(config: dict[str, Any]) -> int:
    """Returns the number of its frames."""
    data = build(config)
    if data.phantoms:
        return own.sequences * own.frames_per_sequence if (own := DOMAINS.get(data.train)) else 0
    with _quietly():
        return len(data.training_set().samples)


def check_test_sets(config: Mapping[str, Any], problems: PreflightProblems) -> None:
    """Only some of the paper's test sets need to be there."""
    data, options = build(config["data"]), job_mask_options(config)
    if data.phantoms:
        return
    names = data.test if isinstance(data.test, list) else [data.test]
    with _quietly():
        found = {dataset.name for dataset in data.test_data(options).datasets}
    public = [known.name for name in names if (known := known_dataset(str(name)))]
    if found & set(public) and (missing := [name for name in public if name not in found]):
        problems.notice(f"The results will leave out some test sets. {data.how_to_get(missing)}")


def check_all_weights(weights: Weights, problems: PreflightProblems) -> None:
    """Ask the servers at the same time, so that a machine without a network waits only once."""
    if not weights:
        return
    from rbqe.predictors.weights.fetch import check_weights

    with ThreadPoolExecutor(len(weights)) as pool:
        answers = {need: pool.submit(check_weights, *need) for need in weights}
    for (source, setting), answer in answers.items():
        try:
            if answer.result() == "to download":
                problems.notice(f"The weights {source} will be downloaded.")
        except MissingWeightsError as error:
            problems.stop(weights[source, setting], str(error))


def require_modules(config: Any) -> None:
    """Check that the package of each `_target_` can be found, without importing it."""
    if not isinstance(config, Mapping):
        return
    module = str(config.get("_target_", "rbqe")).partition(".")[0]
    if not module.isidentifier() or find_spec(module) is None:
        raise InputError(
            f"The _target_ {config['_target_']} needs the module {module}, which Python cannot find. "
            f"Put {module}.py in the working folder, or add its folder to PYTHONPATH."
        )
    for inner in config.values():
        require_modules(inner)


@contextmanager
def _quietly() -> Iterator[None]:
    """Opening a data set prints how it is read, which the first job will do again."""
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before
