"""The end of a sweep: one scores table of all its jobs, and the whole study of it."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from omegaconf import DictConfig

from rbqe.core.cells import unprotect
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.hashing import file_sha256
from rbqe.experiment.configs import build
from rbqe.experiment.outcome import Outcome
from rbqe.experiment.tracking.summary import log_summary
from rbqe.report.terminal import print_summary
from rbqe.scores.meta import ScoresMeta, meta_path, relative_location
from rbqe.scores.write import write_scores
from rbqe.workflows.analyze import analyze

SCORES_NAME = "scores.csv"


def summarise(config: DictConfig, folder: Path, outcomes: Sequence[Outcome]) -> Outcome:
    """The jobs that succeeded are summarised even where others failed."""
    summary = Outcome(name="summary")
    if finished := [outcome for outcome in outcomes if outcome.succeeded]:
        failed = dict.fromkeys(outcome.name for outcome in outcomes if not outcome.succeeded)
        notices = [f"A job of the referee {name} failed, and is left out." for name in failed]
        try:
            join_scores([outcome.folder / SCORES_NAME for outcome in finished], folder / SCORES_NAME, notices)
            thresholds = sorted({outcome.threshold for outcome in finished if outcome.threshold})
            study = analyze([folder / SCORES_NAME], folder, thresholds)
            print_summary(study)
            summary.offline_runs = log_summary(build(config.logger), study, folder, config.sweep_id)
        except RbqeError as error:
            summary.error = str(error)
    return summary


def join_scores(paths: Sequence[Path], joined: Path, notices: Sequence[str] = ()) -> None:
    """Jobs that differ only in their threshold have the same rows, which stand once."""
    metas = {path: _moved(ScoresMeta.load(meta_path(path)), path, joined) for path in paths}
    distinct: dict[tuple[object, ...], Path] = {}
    for path, meta in metas.items():
        first = distinct.setdefault(tuple((model.name, model.seed) for model in meta.models), path)
        if file_sha256(first) != file_sha256(path):
            raise InputError(
                f"{first} and {path} hold other scores under the same names, so they cannot share a table. "
                "A summary joins referees, primaries, seeds and thresholds; give these to `rbqe analyze` one by one."
            )
    parts = [metas[path] for path in distinct.values()]
    meta = parts[0].model_copy(
        update={
            "synthetic": any(part.synthetic for part in parts),
            "benchmark_referee": next(filter(None, (part.benchmark_referee for part in parts)), None),
            "models": list({(m.name, m.role, m.seed): m for part in parts for m in part.models}.values()),
            "frames": {name: place for part in parts for name, place in part.frames.items()},
            "truths": {name: place for part in parts for name, place in part.truths.items()},
            "notices": list(dict.fromkeys([*(notice for part in parts for notice in part.notices), *notices])),
        }
    )
    write_scores(joined, (row for path in distinct.values() for row in _rows(path)))
    meta.save(meta_path(joined))


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {column: unprotect(cell) for column, cell in row.items()}


def _moved(meta: ScoresMeta, old: Path, new: Path) -> ScoresMeta:
    def move(place: str) -> str:
        return relative_location(old.parent / place, new)

    for places in (meta.frames, meta.truths, *(model.masks for model in meta.models)):
        places.update({name: move(place) for name, place in places.items()})
    for model in meta.models:
        model.cache = model.cache and move(model.cache)
    return meta
