"""Scoring labelled data sets, as `evaluate.py` and `rbqe fit` do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.masks.mask_set import holds_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.pipeline.cases.inputs import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.cached import CachedSource
from rbqe.pipeline.sources.loading import TRUTH, load_model, open_precomputed
from rbqe.pipeline.sources.network import Model, NetworkSource
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.sources.source import MaskSource
from rbqe.pipeline.writers.scores import ScoresWriter


def score_datasets(
    datasets: Sequence[Dataset],
    models: Mapping[str, Path | Model],
    out: Path,
    options: MaskOptions,
    *,
    cache: Path | None = None,
    backend: str | None = None,
) -> ScoresWriter:
    """Write the table `out`. The first model is the primary. Each is a MODEL, precomputed masks, or a predictor.

    With `cache`, a model whose weights are known runs once for each frame, so a killed command resumes.
    """
    notices, sources = Notices(), list[MaskSource]()
    for name, model in models.items():
        if isinstance(model, Path) and holds_masks(model):
            sources.append(precomputed_for(name, model, datasets, options, notices))
            continue
        predictor = load_model(model, backend, classes=options.classes) if isinstance(model, Path) else model
        network = NetworkSource(name, predictor, options.classes)
        cacheable = network.identity.weights_sha256 and not network.coupled
        sources.append(CachedSource(network, cache) if cache and cacheable else network)
    scorer = Scorer(sources[0], sources[1:], truth=truth_of(datasets, options))
    notices.add(*scorer.notices, *(notice for dataset in datasets for notice in dataset.notices))
    writer = dataset_writer(out, scorer, datasets, notices, options)
    count = sum(len(dataset.samples) for dataset in datasets)
    cases = (case for each in map(dataset_cases, datasets) for case in each.read(range(len(each.images))))
    with writer.open():
        for case in progress(cases, "Scoring", count):
            writer.add(scorer.score(case))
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
    source = open_precomputed(name, paths or {datasets[0].name: path}, _images(datasets), options, "prediction")
    source.describe(notices)
    if lacking := sum(
        not source.has(dataset, image) for dataset, images in _images(datasets).items() for image in images
    ):
        notices.add(f"{name} has no mask for {lacking} frames, which are left out.")
    return source


def _images(datasets: Sequence[Dataset]) -> dict[str, list[str]]:
    return {dataset.name: [sample.image for sample in dataset.samples] for dataset in datasets}
