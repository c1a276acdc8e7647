"""Spreading the inputs of a run over a Ray cluster whose nodes share the inputs, the models and the results folder."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.workflows.input_task import InputResult, InputTask

RETRIES = 3
"""How often an input is taken up again after its worker died. Each try resumes where the last one stopped."""


def run_on_ray(tasks: Sequence[InputTask], address: str) -> Iterator[InputResult]:
    """The results as they come. Each input has one core, which wastes the least."""
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError('--ray needs Ray. Install it with: pip install "ray>=2.40"') from None
    if address == "local":
        raise InputError("--ray takes the address of a running cluster. Start one with `ray start --head`.")
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from error
    try:
        remote = ray.remote(num_cpus=1, max_retries=RETRIES)(_run_in)
        waiting = {remote.remote(Path.cwd(), task): task for task in tasks}
        while waiting:
            (ready,), _ = ray.wait(list(waiting))
            task = waiting.pop(ready)
            try:
                yield ray.get(ready)
            except ray.exceptions.RayError as error:
                yield InputResult(task.name, error=f"Its worker failed. {str(error).strip().splitlines()[-1]}")
    finally:
        ray.shutdown()


def _run_in(folder: Path, task: InputTask) -> InputResult:
    # The user's paths are relative to where the command was typed.
    os.chdir(folder)
    return task.run()
