"""`rbqe.score` and its command: from masks to a scores table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.words import as_list, counted
from rbqe.data.groups import read_groups
from rbqe.data.masks.arrays import ArrayMasks, array_classes, is_sequence
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import mask_options
from rbqe.data.pairing import Role
from rbqe.data.scans import data_set_of
from rbqe.gate.gate import Gate
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.cases.images import note_passed_over
from rbqe.pipeline.inputs import open_scorer
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.parallel import on_all_cores
from rbqe.pipeline.request import ScoringRequest, build_request, checked_names, parse_shard
from rbqe.pipeline.spec import ModelSpec, ScoringSpec, StoredMasks
from rbqe.pipeline.writers.scores import ScoresWriter, result_files
from rbqe.scores.meta import load_meta
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.plugins import load_plugins

if TYPE_CHECKING:
    import pandas as pd

_ONE_KIND = "Give the primary, the referees, the truth and the groups all as paths, or all as sequences."


def score(*, out: str | PathLike[str] | None = None, **options: Any) -> "pd.DataFrame":
    """Compare the masks of any models, and return the scores table.

    It takes the options of `rbqe score` under the same names, and does what that command does.

    Args:
        out: Where to write the table, if anywhere.
        options: `primary`, `truth` and each of the `referees`, a dict by name, are all paths or all sequences of
            masks. With sequences, `groups` is a sequence too, and a row's `image` is its position.

    >>> import numpy as np
    >>> masks = [np.eye(8, dtype=bool)]
    >>> score(primary=masks, referees={"second": [np.tri(8, dtype=bool)]})["area_ratio"].round(2).tolist()
    [0.22]
    """
    from rbqe.scores.primary import as_data_frame
    from rbqe.scores.read import read_scores

    with TemporaryDirectory() as scratch:
        path = write_scores_table(out=Path(scratch, "scores.csv") if out is None else out, **options).path
        return as_data_frame(read_scores([path]), load_meta(path))


def write_scores_table(
    *,
    primary: Any,
    out: str | PathLike[str],
    referees: Any = None,
    truth: Any = None,
    groups: Any = None,
    gate: Gate | str | PathLike[str] | None = None,
    dataset: str | None = None,
    shard: str | None = None,
    boundary_tolerance: float | None = None,
    plugin: str | Sequence[str] | None = None,
    **reading: Any,
) -> ScoresWriter:
    """`score`, without reading a table of any size back into memory."""
    path, options = Path(out).expanduser(), mask_options(**reading)
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"--out must name a CSV file, such as {path / 'scores.csv'}, but is {path}.")
    settings: dict[str, Any] = {"dataset": dataset, "plugins": as_list(plugin)}
    if is_sequence(primary):
        load_plugins(settings["plugins"])
        gate = gate if isinstance(gate, Gate | None) else Gate.load(gate)
        spec = ScoringSpec((), None, options, None, boundary_tolerance)
        request = ScoringRequest(spec, shard=parse_shard(shard), **settings)
        return _written(*_of_arrays(request, primary, referees, truth, groups, gate), path)
    named = [f"{name}={place}" for name, place in referees.items()] if isinstance(referees, Mapping) else None
    places = [primary, truth, groups, *(referees.values() if named else as_list(referees))]
    if not all(isinstance(each, str | PathLike | None) for each in places):
        raise InputError(_ONE_KIND)
    request = build_request(
        str(primary),
        [str(each) for each in as_list(referees)] if named is None else named,
        options=options,
        truth=truth and Path(truth).expanduser(),
        groups=groups and str(groups),
        gate=gate,
        shard=shard,
        boundary_tolerance=boundary_tolerance,
        **settings,
    )
    request.refuse_overwriting(result_files(path))
    return _written(*_of_files(request), path)


def _of_arrays(
    request: ScoringRequest, primary: Any, referees: Any, truth: Any, groups: Any, gate: Gate | None
) -> tuple[ScoringRequest, Cases, Notices]:
    referees = referees if isinstance(referees, Mapping) else {} if referees is None else {"referee": referees}
    checked_names((str(name), Path("MASKS")) for name in ("primary", *referees))
    models = {"primary": primary, **referees}
    for name, items in (models | {"truth": truth, "groups": groups}).items():
        if items is not None and not is_sequence(items):
            raise InputError(_ONE_KIND)
        if items is not None and len(items) != len(primary):
            raise InputError(f"primary has {counted(len(primary), 'mask')}, but {name} has {len(items):,}.")
    cases, options = Cases(request.dataset or "", list(map(str, range(len(primary))))), request.spec.options
    cases.groups = {} if groups is None else dict(zip(cases.images, map(str, groups), strict=True))
    sources = [*models.values(), *([] if truth is None else [truth])]
    if not (options.classes or gate) and (classes := array_classes(sources, options)):
        options = options.model_copy(update={"classes": classes})
    spec = replace(request.spec, models=tuple(ModelSpec(name, {}) for name in models), options=options, gate=gate)

    def stored(name: str, items: Any, role: Role) -> StoredMasks:
        own = spec.truth_options if role == "truth" else spec.model_options
        return {cases.dataset: ArrayMasks(items, name, role, own)}

    named = tuple(ModelSpec(name, stored(name, items, "prediction")) for name, items in models.items())
    spec = replace(spec, models=named, truth=None if truth is None else stored("truth", truth, "truth"))
    return replace(request, spec=spec), cases, Notices()


def _of_files(request: ScoringRequest) -> tuple[ScoringRequest, Cases, Notices]:
    """The primary's masks decide which images there are, and the grid on which they are compared."""
    notices, spec, options = Notices(), request.spec, request.spec.model_options
    path, *referees = request.models.values()
    masks = open_masks(path, "prediction", options, request.truth)
    if masks.absent_is_empty and request.truth:
        masks.complete_from(open_masks(request.truth, "truth", spec.truth_options))
    elif masks.absent_is_empty and referees:
        masks.complete_from(open_masks(referees[0], "prediction", options))
    images = masks.images()
    cases = Cases(request.dataset_name(request.truth or path), images)
    cases.volumes = bool(label_volumes(masks))
    cases.groups = read_groups(request.groups, images) if request.groups else {}
    note_passed_over(masks.entries, masks.own_entries(), notices)
    models = (replace(spec.models[0], model={cases.dataset: masks}), *spec.models[1:])
    return replace(request, spec=replace(spec, models=models)), cases, notices


def _written(request: ScoringRequest, cases: Cases, notices: Notices, out: Path) -> ScoresWriter:
    scorer, part = open_scorer(request, cases, notices), request.shard.part(len(cases.images))
    scans = data_set_of(request.truth) if cases.volumes and request.truth else None
    frames = {cases.dataset: scans} if scans else None
    writer = ScoresWriter(out, scorer, notices, frames)
    writer.meta["shard"] = request.shard.recorded
    with writer.open():
        # Another process would need a copy of the arrays, and would not know a notebook's own signals.
        has_own = any(each.function and not each.built_in for each in SIGNALS.values())
        shared = not scorer.primary.locations() or (has_own and not request.plugins)
        scored = on_all_cores(scorer.score, cases.read(part), len(part), request.plugins, cases.volumes, shared)
        for frame in progress(scored, "Scoring", len(part)):
            writer.add(frame)
    return writer
