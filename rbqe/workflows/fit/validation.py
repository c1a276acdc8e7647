"""Scoring the validation's frames with a referee, or with those that stand in for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any

from rbqe.core.prediction import Model
from rbqe.data.datasets.layouts import Dataset, Sample
from rbqe.pipeline.sources.loading import load_as_shipped
from rbqe.pipeline.spec import ModelSpec
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.scores.meta import ScoresMeta, meta_path
from rbqe.scores.primary import PrimaryScores, read_primary_scores
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.data import FitData
from rbqe.workflows.fit.folds import CrossFitted
from rbqe.workflows.fit.primary import Primary
from rbqe.workflows.fit.request import JOURNALS, WORK, FitRequest
from rbqe.workflows.score_datasets import DatasetScoring

TIMED_PASSES = 5
SAMPLED_SIDE = 256
"""Finer than any quick referee's own grid, and a sixtieth of the pixels of 1080p."""


@dataclass(frozen=True)
class Scored:
    referee: Path
    """The folder of the referee that a gate on these scores is for."""
    table: PrimaryScores
    failures: int
    """How many frames could not be scored."""


@dataclass(frozen=True)
class Validation:
    request: FitRequest
    data: FitData
    dataset: Dataset
    primary: Primary

    @property
    def grouped(self) -> bool:
        """Whether it is known which frames belong together."""
        return self.request.independent_frames or all(sample.group for sample in self.dataset.samples)

    def only(self, samples: Sequence[Sample]) -> "Validation":
        return replace(self, dataset=replace(self.dataset, samples=list(samples)))

    def score(
        self,
        name: str,
        folder: Path,
        stand_in: Callable[[Any], Model] | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> Scored:
        """`name` keeps this table and its journal apart from the others of one fit.

        `stand_in` makes what predicts in the referee's place, given the referee. `prepare` is called first, unless
        all frames were scored by an earlier fit.
        """
        request, out = self.request, self.request.out
        referee: Any = load_as_shipped(folder, request.options.classes if request.classes else None)
        predictor = stand_in(referee) if stand_in else referee
        key = predictor.key if isinstance(predictor, CrossFitted) else "stand-in" if stand_in else ""
        models = self.primary.spec(self.dataset), ModelSpec(REFEREE, predictor)
        settings = {"folds": key, "sample_to": SAMPLED_SIDE, "boundary_tolerance": request.boundary_tolerance}
        scoring = DatasetScoring(self.dataset, models, request.options, out / JOURNALS / name, **settings)
        prepare = predictor.train_folds if isinstance(predictor, CrossFitted) else prepare
        if prepare and scoring.needs_models():
            prepare()
        writer = scoring.write(path := out / WORK / "scores" / name / SCORES)
        meta = ScoresMeta.load(meta_path(path)).moved(path, out / SCORES)
        if isinstance(predictor, CrossFitted):
            meta.folds = len(predictor.folds)
            meta.notices.append("The referee was cross-fitted: each frame was scored by one that never saw its group.")
        if stand_in and (record := meta.model(REFEREE)):
            # A stand-in finds its features in a cache, so its own time says nothing.
            first = self.dataset.samples[0]
            passes = repeat(partial(referee.outputs, next(first.read_classes())[0]), number=1, repeat=TIMED_PASSES)
            record.seconds_per_frame = median(passes) * (len(self.data.digests[first].slices) or 1)
        meta.save(meta_path(path))
        return Scored(folder, read_primary_scores(path), writer.notices.failures)
