"""`rbqe score`: from folders of masks to a scores table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.data.masks.folder import MaskFolder
from rbqe.pipeline.monitor import check_gate
from rbqe.pipeline.parallel import on_all_cores
from rbqe.pipeline.request import Job
from rbqe.pipeline.sources.precomputed import MaskFile, Partners
from rbqe.pipeline.writers.scores import Ledger, Scored, result_files
from rbqe.scores.classes import join_classes
from rbqe.scores.meta import ModelRecord
from rbqe.scores.rows import FrameKey, Row, frame_rows


@dataclass(frozen=True)
class _Task:
    key: FrameKey
    primary_name: str
    primary: MaskFile
    referees: dict[str, MaskFile]
    truth: MaskFile | None
    boundary_tolerance: float


def score_folders(job: Job, out: Path) -> Ledger:
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"--out must name a CSV file, such as {out / 'scores.csv'}, but is {out}.")
    job.refuse_overwriting(result_files(out))
    ledger = Ledger(job, job.dataset_name(job.truth or job.models[job.primary]), out)
    if job.gate:
        for caveat in check_gate(job.gate, None, dict.fromkeys(job.referees)):
            ledger.notice(caveat)
    count, tasks = _plan(job, ledger)
    models = [
        ModelRecord(name=name, role="primary" if name == job.primary else "referee", masks=ledger.place(folder))
        for name, folder in job.models.items()
    ]

    def rows() -> Iterator[Row]:
        for scored in progress(on_all_cores(_score, tasks, count), "Scoring", count):
            ledger.enter(scored)
            yield from scored.rows

    ledger.write(rows(), lambda: models)
    return ledger


def _plan(job: Job, ledger: Ledger) -> tuple[int, Iterator[_Task]]:
    own = MaskFolder(job.models[job.primary], "prediction", job.reading)
    images = own.names().own()
    part = job.shard.part(len(images))
    groups = job.groups_of(images)
    referees = {
        name: Partners(MaskFolder(job.models[name], "prediction", job.reading), images) for name in job.referees
    }
    truth = Partners(MaskFolder(job.truth, "truth", job.reading), images) if job.truth else None
    ledger.passed_over(own.files, images)
    for name, partners in referees.items():
        partners.report(name, images, part, ledger)
        if partners.folder.samefile(own.folder):
            ledger.notice(f"The referee {name} is the primary's own folder, so its agreement says nothing.")
    if truth:
        truth.report("the truth", images, part, ledger)
    return len(part), (
        _Task(
            FrameKey(ledger.dataset, images[position], groups.get(images[position], "")),
            job.primary,
            MaskFile(own.folder, own.files[images[position]], own.reader),
            {name: file for name, partners in referees.items() if (file := partners.file(position))},
            truth.file(position) if truth else None,
            job.boundary_tolerance,
        )
        for position in part
    )


def _score(task: _Task) -> Scored:
    scored = Scored(task.key)
    primary = task.primary.layers(None, scored)
    if primary is None:
        return scored
    size = next(iter(primary.values())).mask.shape
    referees = {name: layers for name, file in task.referees.items() if (layers := file.layers(size, scored))}
    truth = task.truth.layers(size, scored) if task.truth else None
    by_class = {
        label: frame_rows(
            task.key,
            task.primary_name,
            drawn,
            {name: layers[label] for name, layers in referees.items()},
            truth[label].mask if truth else None,
            boundary_tolerance=task.boundary_tolerance,
        )
        for label, drawn in primary.items()
    }
    scored.rows = by_class.get("") or [
        join_classes(dict(zip(by_class, rows, strict=True))) for rows in zip(*by_class.values(), strict=True)
    ]
    return scored
