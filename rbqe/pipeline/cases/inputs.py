"""What kind of input a path is."""

from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.data.datasets.layouts import Dataset, is_dataset, open_dataset
from rbqe.data.folders import find_parts
from rbqe.data.groups import folder_level, read_groups
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.pipeline.cases.case import Cases
from rbqe.pipeline.cases.images import ImageCases, open_images
from rbqe.pipeline.cases.volumes import open_volumes
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.request import ScoringRequest


def open_cases(path: Path, request: ScoringRequest, notices: Notices) -> Cases:
    """The cases of an image, a video, a volume, a folder of images or volumes, or labelled data, with their groups."""
    if not path.exists():
        raise InputError(f"There is no {path}. Give an image, a video, a volume, or a folder of images or volumes.")
    dataset, groups = request.dataset_name(path), request.groups
    cases: Cases
    if volumes := open_volumes(path, dataset, request, notices):
        cases = volumes
    elif (parts := find_parts(path)) and len(parts) == 1 and parts[0].frames:
        cases = open_images(parts[0].frames, dataset, request.options, notices)
    elif parts or (path.is_file() and is_dataset(path)):
        labelled = open_dataset(path, request.options)
        notices.left_out([file.name for file in labelled.unpaired], "of the data set's files had no partner")
        cases = dataset_cases(labelled)
        cases.dataset = request.dataset or labelled.name
    elif path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        cases = open_images(path, dataset, request.options, notices)
    else:
        from rbqe.pipeline.cases.video import VideoCases

        cases = VideoCases(path, dataset, notices, request.video_group)
        groups = None if groups and folder_level(groups) else groups
    cases.groups = read_groups(groups, cases.images) if groups else {}
    return cases


def dataset_cases(dataset: Dataset) -> Cases:
    cases = ImageCases(dataset.name, {sample.image: sample.frame_path for sample in dataset.samples}, dataset.frames)
    cases.groups = {sample.image: sample.group for sample in dataset.samples}
    return cases
