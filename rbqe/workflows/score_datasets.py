"""Scoring labelled data sets, as `evaluate.py` and `rbqe fit` do."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.words import counted
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.masks.mask_set import MaskSet
from rbqe.data.masks.options import MaskOptions
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.cases.datasets import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.scorer import Scorer
from rbqe.pipeline.sources.precomputed import PrecomputedSource
from rbqe.pipeline.spec import ModelSpec, ScoringSpec, StoredMasks
from rbqe.pipeline.writers.results_folder import RESUME
from rbqe.pipeline.writers.resume import ResumableScorer, Work
from rbqe.pipeline.writers.scores import ScoresWriter


class DatasetScoring:
    """Scores one data set, and records the finished frames in `journals`, so that one spec never scores one twice.

    The first model is the primary. `settings` are for `ScoringSpec`.
    """

    def __init__(
        self,
        dataset: Dataset,
        models: Sequence[ModelSpec],
        options: MaskOptions,
        journals: Path,
        **settings: Any,
    ) -> None:
        self._dataset, self._cases, self._notices = dataset, dataset_cases(dataset, options), Notices()
        scorer = dataset_scorer(ScoringSpec(tuple(models), options=options, **settings), [dataset], self._notices)
        self._notices.add(*scorer.notices, *dataset.notices)
        if not (journals / scorer.key).exists():
            shutil.rmtree(journals, ignore_errors=True)
        (journals / scorer.key / RESUME).mkdir(parents=True, exist_ok=True)
        self._resumable = ResumableScorer(scorer, self._cases, journals / scorer.key, keep="none")

    def needs_models(self) -> bool:
        """Whether any frame is still to be predicted."""
        return any(work.earlier.get("truth_hash") != work.truth_hash for work in self._work())

    def write(self, out: Path) -> ScoresWriter:
        writer = dataset_writer(out, self._resumable.scorer, [self._dataset], self._notices)
        with writer.open():
            for work in progress(self._work(), "Scoring", len(self._cases.images)):
                writer.add(self._resumable.finish(work))
        return writer

    def _work(self) -> Iterator[Work]:
        return map(self._resumable.look_up, self._cases.read(range(len(self._cases.images))))


def dataset_scorer(spec: ScoringSpec, datasets: Sequence[Dataset], notices: Notices) -> Scorer:
    """The spec's scorer, with the data sets' truth. The notices name no frame, since they may be sent to W&B."""
    inputs = [dataset_cases(dataset, spec.options) for dataset in datasets]
    truths: StoredMasks = {each.name: each.masks if each.masks.in_memory else each.truths for each in datasets}
    scorer = build_scorer(replace(spec, truth=truths), inputs)
    for model in scorer.models:
        if isinstance(model, PrecomputedSource):
            model.describe(notices)
            if lacking := sum(not model.has(cases.dataset, image) for cases in inputs for image in cases.images):
                notices.add(
                    f"{model.name} has no mask for {counted(lacking, 'frame')}. Frames without a mask are left out."
                )
    return scorer


def dataset_writer(
    out: Path, scorer: Scorer, datasets: Sequence[Dataset], notices: Notices, seed: int | None = None
) -> ScoresWriter:
    frames = {each.name: each.frames for each in datasets if not each.masks.in_memory}
    writer = ScoresWriter(out, scorer, notices, frames, seed=seed)
    writer.meta["synthetic"] = any(dataset.synthetic for dataset in datasets)
    return writer


def stored_masks(path: Path | MaskSet, datasets: Sequence[Dataset]) -> StoredMasks:
    """A model's masks: those of one data set, or a folder with a sub-folder for each."""
    if isinstance(path, MaskSet):
        return {datasets[0].name: path}
    paths = {dataset.name: path / dataset.name for dataset in datasets if (path / dataset.name).is_dir()}
    if not paths and len(datasets) > 1:
        raise InputError(
            f"File names repeat across data sets, so it is unclear which one the masks in {path} belong to. "
            f"Name it, as in data.test={datasets[0].name}, or keep the masks in a sub-folder for each."
        )
    return paths or {datasets[0].name: path}
