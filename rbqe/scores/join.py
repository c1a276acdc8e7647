"""Several scores tables as one, with their meta files."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from rbqe.core.cells import unprotect
from rbqe.core.errors import InputError
from rbqe.scores.conditions import Conditions
from rbqe.scores.meta import ModelRecord, ScoresMeta, load_meta, meta_path
from rbqe.scores.write import write_scores


def join_tables(paths: Sequence[Path], joined: Path, notices: Sequence[str] = ()) -> None:
    """Join tables that rbqe wrote, cell for cell and in order, holding one row at a time."""
    parts = [(load_meta(path) or ScoresMeta()).moved(path, joined) for path in paths]
    if len({part.volumes for part in parts}) > 1:
        raise InputError("Volumes and frames cannot share a table. Give each kind its own --out.")
    models: dict[tuple[object, ...], ModelRecord] = {}
    for model in (model for part in parts for model in part.models):
        models.setdefault((model.name, model.role, model.seed), model).masks.update(model.masks)
    meta = parts[0].model_copy(
        update={
            "synthetic": any(part.synthetic for part in parts),
            "conditions": Conditions.joined([part.known_conditions for part in parts]),
            "benchmark_referee": next(filter(None, (part.benchmark_referee for part in parts)), None),
            "models": list(models.values()),
            "frames": {name: place for part in parts for name, place in part.frames.items()},
            "truths": {name: place for part in parts for name, place in part.truths.items()},
            "own_signals": {name: signal for part in parts for name, signal in part.own_signals.items()},
            "notices": list(dict.fromkeys([*(notice for part in parts for notice in part.notices), *notices])),
        }
    )
    write_scores(joined, (row for path in paths for row in _rows(path)))
    meta.save(meta_path(joined))


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {unprotect(column): unprotect(cell) for column, cell in row.items()}
