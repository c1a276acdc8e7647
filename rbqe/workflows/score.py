"""`rbqe score`: from stored masks to a scores table."""

from dataclasses import replace
from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.data.groups import read_groups
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.scans import data_set_of
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.cases.images import note_passed_over
from rbqe.pipeline.inputs import open_scorer
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.parallel import on_all_cores
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.writers.scores import ScoresWriter, result_files


def score_masks(request: ScoringRequest, out: Path) -> ScoresWriter:
    """The primary's masks decide which images there are, and the grid on which they are compared."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"--out must name a CSV file, such as {out / 'scores.csv'}, but is {out}.")
    request.refuse_overwriting(result_files(out))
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
    part = request.shard.part(len(images))
    note_passed_over(masks.entries, masks.own_entries(), notices)
    models = (replace(spec.models[0], model={cases.dataset: masks}), *spec.models[1:])
    scorer = open_scorer(replace(request, spec=replace(spec, models=models)), cases, notices)
    scans = data_set_of(request.truth) if cases.volumes and request.truth else None
    frames = {cases.dataset: scans} if scans else None
    writer = ScoresWriter(out, scorer, notices, frames)
    writer.meta["shard"] = request.shard.recorded
    with writer.open():
        scored = on_all_cores(scorer.score, cases.read(part), len(part), request.plugins, large=cases.volumes)
        for frame in progress(scored, "Scoring", len(part)):
            writer.add(frame)
    return writer
