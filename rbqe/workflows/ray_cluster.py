"""Spreading the inputs of a run over a Ray cluster whose nodes share the inputs, the models and the results folder."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import shorten

from rbqe.core.errors import InputError
from rbqe.data.masks.mask_set import holds_masks
from rbqe.pipeline.sources.loading import calibrated_backend
from rbqe.pipeline.spec import ScoringSpec
from rbqe.workflows.input_task import InputResult, InputTask

RETRIES = 3
"""How often an input is taken up again after its worker died. Each try resumes where the last one stopped."""
GPU_SHARE = 0.25
"""One core cannot decode frames fast enough to fill a GPU."""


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
    except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address}. Check the address, and run this on one of the cluster's "
            f"machines. Another must first join it with `ray start --address`. Ray says: {shorten(str(error), 200)}"
        ) from error
    try:
        gpus = gpu_share(tasks[0].request.spec, bool(ray.cluster_resources().get("GPU")))
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)(_run_in)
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


def gpu_share(spec: ScoringSpec, cluster_has_gpus: bool) -> float:
    """Tasks that ask for no GPU would all crowd onto the first, or land on a node that has none."""
    networks = [each for each in spec.models if isinstance(each.model, Path) and not holds_masks(each.model)]
    if spec.backend not in (None, "auto"):
        wanted = bool(networks) and "cuda" in str(spec.backend)
        if wanted and not cluster_has_gpus:
            raise InputError(f"--backend {spec.backend} needs a GPU, and the Ray cluster has none. Leave it out.")
    else:
        backends = (calibrated_backend(spec.gate, None if each is spec.models[0] else each.name) for each in networks)
        wanted = any(backend is None or "cuda" in backend for backend in backends)
    return GPU_SHARE if wanted and cluster_has_gpus else 0


def _run_in(folder: Path, task: InputTask) -> InputResult:
    # The user's paths are relative to where the command was typed.
    os.chdir(folder)
    return task.run()
