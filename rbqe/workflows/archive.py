"""`rbqe run` on several inputs: each gets a results folder of its own, and their tables are joined at the end."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rbqe.core.atomic import sole_writer
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.words import counted, printable
from rbqe.data.groups import read_groups
from rbqe.data.masks.mask_set import holds_masks
from rbqe.data.scans import is_scan
from rbqe.data.volumes.dicom import is_dicom_slice
from rbqe.data.volumes.files import volume_stem
from rbqe.pipeline.request import ScoringRequest, Shard
from rbqe.pipeline.spec import ModelSpec
from rbqe.pipeline.writers.results_folder import RESUME, SCORES
from rbqe.pipeline.writers.tally import verdict_lines
from rbqe.scores.join import join_tables
from rbqe.scores.meta import load_meta, relative_location
from rbqe.workflows.input_task import InputResult, InputTask
from rbqe.workflows.ray_cluster import run_on_ray
from rbqe.workflows.run import RunOutputs, run_input

INPUTS = "inputs"


def run_archive(
    sources: Sequence[Path], request: ScoringRequest, out: Path, outputs: RunOutputs, ray_address: str | None = None
) -> tuple[list[str], int]:
    """Returns the lines of a summary, and the number of inputs on which something failed."""
    if not ray_address and all(map(is_scan, sources)):
        # A volume is one case, so several make one run, as their folder would.
        home, scans = _named(sources)
        writer = run_input(home, replace(request, scans=scans), out, outputs)
        return writer.summary(), writer.notices.failures
    tasks = list(_plan(sources, request, out, outputs))
    with sole_writer(out / SCORES, f"Another run is writing to {out}. Wait for it, or choose another --out."):
        _refuse_to_drop_inputs(tasks, out)
        finished = run_on_ray(tasks, ray_address) if ray_address else map(InputTask.run, tasks)
        results = {}
        for done, result in enumerate(finished, 1):
            results[result.name] = result
            state = result.error or counted(result.frames, "frame")
            log.info("%s", printable(f"Finished {done} of {len(tasks)}, {result.name}: {state}"))
        fresh = next((result.table for result in results.values() if result.table), None)
        ordered = [_with_earlier_table(results[task.name], task, fresh) for task in tasks]
        failed = [printable(f"{result.name}: {result.error}") for result in ordered if result.error]
        if not (tables := [result.table for result in ordered if result.table]):
            raise InputError(f"No input could be scored, so no table was written. {failed[0]}")
        join_tables(tables, out / SCORES, failed)
    frames, reasons = (
        sum(result.frames for result in ordered),
        sum((result.reasons for result in ordered), Counter[str]()),
    )
    scored = sum(bool(result.table) for result in results.values())
    lines = [f"Scored {counted(frames, 'frame')} of {scored} of the {counted(len(tasks), 'input')}."]
    lines += [*verdict_lines(reasons), f"Wrote {out / SCORES}, and each input's own results in {out / INPUTS}."]
    if failed:
        lines += [f"Something failed in {counted(len(failed), 'input')}:", *(f"  {line}" for line in failed)]
    return lines, len(failed)


def _with_earlier_table(result: InputResult, task: InputTask, fresh: Path | None) -> InputResult:
    """An input that was finished once keeps its rows if it has since been damaged, unless the models have changed."""
    if result.table or not fresh or not (earlier := task.out / SCORES).is_file():
        return result
    then, now = (
        meta and ([(model.name, model.identity.key) for model in meta.models], meta.judged_by)
        for meta in map(load_meta, (earlier, fresh))
    )
    if not then or then != now:
        return replace(result, error=f"{result.error} Its rows from other models stay in {earlier}.")
    return replace(result, table=earlier, error=f"{result.error} Its rows and verdicts are those of the earlier run.")


def _named(sources: Sequence[Path]) -> tuple[Path, dict[str, Path]]:
    """The folder that all inputs share, and each input by its path below that."""
    paths = [Path(os.path.normpath(source.absolute())) for source in sources]
    home = Path(os.path.commonpath([path.parent for path in paths]))
    stems = (path if path.is_dir() else path.with_name(volume_stem(path.name) or path.stem) for path in paths)
    names = [stem.relative_to(home).as_posix() for stem in stems]
    if folders := [folder for folder, n in Counter(p.parent for p in filter(is_dicom_slice, paths)).items() if n > 1]:
        raise InputError(f"Several inputs are DICOM files in {folders[0]}. Give that folder, which is one series.")
    for name, count in Counter(map(str.casefold, names)).items():
        if count > 1:
            raise InputError(f"{count} inputs are named {name!r}. Give each once, and rename those that share a name.")
    return home, dict(zip(names, paths, strict=True))


def _plan(sources: Sequence[Path], request: ScoringRequest, out: Path, outputs: RunOutputs) -> Iterator[InputTask]:
    """A shard takes whole inputs."""
    if request.dataset:
        raise InputError("With several inputs, the `dataset` column names each input. Leave out --dataset.")
    inputs = list(_named(sources)[1].items())
    videos = [name for name, path in inputs if not path.is_dir()]
    groups = read_groups(request.groups, videos) if request.groups and videos else {}
    # Frames' names repeat across inputs, so stored masks lie in a sub-folder for each.
    stored = {place for place in request.models.values() if holds_masks(place)}
    for position in request.shard.part(len(inputs)):
        name, path = inputs[position]
        own = replace(request, dataset=name, shard=Shard())
        if is_scan(path):
            own = replace(own, scans={name: path})
        else:
            models = (
                ModelSpec(who, place / name if place in stored else place) for who, place in request.models.items()
            )
            spec = replace(request.spec, models=tuple(models), truth=request.truth and request.truth / name)
            own = replace(
                own, spec=spec, groups=request.groups if path.is_dir() else None, video_group=groups.get(name, name)
            )
        yield InputTask(name, path, own, out / INPUTS / name, outputs)


def _refuse_to_drop_inputs(tasks: Sequence[InputTask], out: Path) -> None:
    """An archive may grow from run to run, but its table never loses an input."""
    given = {relative_location(task.source, out / SCORES) for task in tasks}
    meta = load_meta(out / SCORES)
    if (out / RESUME).exists() or (meta and not set(meta.frames.values()) <= given):
        raise InputError(
            f"{out} holds a run of other inputs. Give those too, choose another --out, or delete that folder."
        )
