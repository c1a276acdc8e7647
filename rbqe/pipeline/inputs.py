"""From what a command was given to its cases and its scorer."""

from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.data.datasets.layouts import is_dataset, open_dataset
from rbqe.data.folders import find_parts
from rbqe.data.groups import folder_level, read_groups
from rbqe.data.io.images import is_picture
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.cases.datasets import dataset_cases
from rbqe.pipeline.cases.images import open_images
from rbqe.pipeline.cases.volumes import open_volumes
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.precomputed import PrecomputedSource


def open_cases(path: Path, request: ScoringRequest, notices: Notices) -> Cases:
    """The cases of an image, a video, a volume, a folder of images or volumes, or labelled data, with their groups."""
    if not path.exists():
        raise InputError(f"There is no {path}. Give an image, a video, a volume, or a folder of images or volumes.")
    dataset, groups, options = request.dataset_name(path), request.groups, request.spec.truth_options
    cases: Cases
    if volumes := open_volumes(path, dataset, request.scans, options, notices):
        cases = volumes
    elif (parts := find_parts(path)) and len(parts) == 1 and parts[0].frames:
        cases = open_images(parts[0].frames, dataset, options, notices)
    elif parts or (path.is_file() and is_dataset(path)):
        labelled = open_dataset(path, options)
        notices.left_out([file.name for file in labelled.unpaired], "of the data set's files had no partner")
        cases = dataset_cases(labelled)
        cases.dataset = request.dataset or labelled.name
    elif path.is_dir() or is_picture(path):
        cases = open_images(path, dataset, options, notices)
    else:
        from rbqe.pipeline.cases.video import VideoCases

        cases = VideoCases(path, dataset, notices, request.video_group)
        groups = None if groups and folder_level(groups) else groups
    cases.groups = read_groups(groups, cases.images) if groups else {}
    return cases


def open_scorer(request: ScoringRequest, cases: Cases, notices: Notices) -> Scorer:
    """The request's scorer, with notices on its models, and on frames and stored masks that have no partner."""
    scorer = build_scorer(request.spec, [cases])
    part = [cases.images[position] for position in request.shard.part(len(cases.images))]
    for source in (scorer.truth, *scorer.models):
        if isinstance(source, PrecomputedSource):
            source.report(cases.dataset, part, notices)
    notices.add(*scorer.notices)
    return scorer
