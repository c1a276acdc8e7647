"""`rbqe score`: from stored masks to a scores table."""

from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.data.groups import read_groups
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.volumes.scans import data_set_of
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.cases.images import note_passed_over
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.parallel import on_all_cores
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.sources.loading import open_scorer
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.writers.scores import ScoresWriter, result_files


def score_masks(request: ScoringRequest, out: Path) -> ScoresWriter:
    """The primary's masks decide which images there are, and the grid on which they are compared."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"--out must name a CSV file, such as {out / 'scores.csv'}, but is {out}.")
    request.refuse_overwriting(result_files(out))
    notices, path = Notices(), request.models[request.primary]
    masks = open_masks(path, "prediction", request.options, request.truth)
    if masks.absent_is_empty and (other := request.truth or next(map(request.models.get, request.referees), None)):
        masks.complete_from(open_masks(other, "truth" if request.truth else "prediction", request.options))
    images = masks.images()
    cases = Cases(request.dataset_name(request.truth or path), images)
    cases.volumes = bool(label_volumes(masks))
    cases.groups = read_groups(request.groups, images) if request.groups else {}
    part = request.shard.part(len(images))
    note_passed_over(masks.entries, masks.own_entries(), notices)
    primary = PrecomputedSource(request.primary, {cases.dataset: masks}, {cases.dataset: images})
    primary.describe(notices)
    scorer = open_scorer(request, cases, notices, primary)
    scans = data_set_of(request.truth) if cases.volumes and request.truth else None
    frames = {cases.dataset: scans} if scans else None
    writer = ScoresWriter(out, scorer, notices, request.options, frames, volumes=cases.volumes)
    writer.meta["shard"] = request.shard.recorded
    with writer.open():
        scored = on_all_cores(scorer.score, cases.read(part), len(part), request.plugins, large=cases.volumes)
        for frame in progress(scored, "Scoring", len(part)):
            writer.add(frame)
    return writer
