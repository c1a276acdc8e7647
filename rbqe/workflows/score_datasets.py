"""Scoring labelled data sets, as `evaluate.py` and `rbqe fit` do."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.plural import counted
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.masks.options import MaskOptions
from rbqe.pipeline.cases.inputs import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.loading import TRUTH, open_precomputed
from rbqe.pipeline.sources.network import Model, NetworkSource
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.writers.results_folder import RESUME
from rbqe.pipeline.writers.resume import ResumableScorer
from rbqe.pipeline.writers.scores import ScoresWriter


def score_dataset(
    dataset: Dataset,
    models: Mapping[str, Path | Model],
    out: Path,
    options: MaskOptions,
    journals: Path,
    before_predicting: Callable[[], object] = lambda: None,
) -> ScoresWriter:
    """Write the table `out`. The first model is the primary. Each is a predictor, or a path to precomputed masks.

    Args:
        journals: A folder that records the finished frames, so that the same models never score one twice.
        before_predicting: Called before each frame that the models must run on.
    """
    notices = Notices()
    primary, *referees = (
        precomputed_for(name, model, [dataset], options, notices)
        if isinstance(model, Path)
        else NetworkSource(name, model, options.classes)
        for name, model in models.items()
    )
    scorer, cases = Scorer(primary, referees, truth=truth_of([dataset], options)), dataset_cases(dataset)
    notices.add(*scorer.notices, *dataset.notices)
    journal = journals / short_hash(json_sha256([(each.name, each.identity.key) for each in (primary, *referees)]))
    if not journal.exists():
        shutil.rmtree(journals, ignore_errors=True)
    (journal / RESUME).mkdir(parents=True, exist_ok=True)
    resumable = ResumableScorer(scorer, cases, journal, options, keep="none")
    writer = dataset_writer(out, scorer, [dataset], notices, options)
    with writer.open():
        for case in progress(cases.read(range(len(cases.images))), "Scoring", len(cases.images)):
            work = resumable.look_up(case)
            if not work.earlier or work.earlier["truth_hash"] != work.truth_hash:
                before_predicting()
            writer.add(resumable.finish(work))
    return writer


def dataset_writer(
    out: Path,
    scorer: Scorer,
    datasets: Sequence[Dataset],
    notices: Notices,
    options: MaskOptions,
    seed: int | None = None,
) -> ScoresWriter:
    writer = ScoresWriter(out, scorer, notices, options, {each.name: each.frames for each in datasets}, seed=seed)
    writer.meta["synthetic"] = any(dataset.synthetic for dataset in datasets)
    return writer


def truth_of(datasets: Sequence[Dataset], options: MaskOptions) -> PrecomputedSource:
    return open_precomputed(TRUTH, {each.name: each.truths for each in datasets}, _images(datasets), options, "truth")


def precomputed_for(
    name: str, path: Path, datasets: Sequence[Dataset], options: MaskOptions, notices: Notices
) -> PrecomputedSource:
    """A model's stored masks: those of one data set, or a folder with a sub-folder for each."""
    paths = {dataset.name: path / dataset.name for dataset in datasets if (path / dataset.name).is_dir()}
    if not paths and len(datasets) > 1:
        raise InputError(
            f"File names repeat across data sets, so it is unclear which one the masks in {path} belong to. "
            f"Name it, as in data.test={datasets[0].name}, or keep the masks in a sub-folder for each."
        )
    truths = {dataset.name: dataset.truths for dataset in datasets}
    source = open_precomputed(name, paths or {datasets[0].name: path}, _images(datasets), options, "prediction", truths)
    source.describe(notices)
    if lacking := sum(
        not source.has(dataset, image) for dataset, images in _images(datasets).items() for image in images
    ):
        notices.add(f"{name} has no mask for {counted(lacking, 'frame')}. Frames without a mask are left out.")
    return source


def _images(datasets: Sequence[Dataset]) -> dict[str, list[str]]:
    return {dataset.name: [sample.image for sample in dataset.samples] for dataset in datasets}
