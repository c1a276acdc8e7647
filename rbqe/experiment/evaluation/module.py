"""The Lightning adapter that runs the scorer under a `Trainer`."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.core.prediction import merge_classes
from rbqe.core.words import listed
from rbqe.pipeline.cases.case import Case
from rbqe.pipeline.scorer import ScoredFrame, Scorer


class ScoringModule(LightningModule):
    """Predictors choose their own device and precision, so Lightning moves nothing."""

    def __init__(self, scorer: Scorer, benchmark: Scorer | None, fitted_on: Collection[str] = ()) -> None:
        super().__init__()
        self.scorer, self.benchmark = scorer, benchmark
        self.trained_on = {seen for model in scorer.models for seen in model.identity.trained_on} | {*fitted_on}

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def predict_step(self, case: Case, _: int) -> ScoredFrame | tuple[()]:
        """Nothing for a frame that a model or a signal has learnt from."""
        # The scorer reports a frame that cannot be read.
        with suppress(InputError):
            if short_hash(case.image_sha256) in self.trained_on:
                return ()
        scored = self.scorer.score(case)
        if self.benchmark and scored.rows:
            in_benchmark = not scored.rows[0]["primary_empty"]
            if not in_benchmark:
                found = self.benchmark.predict(case)
                scored.failures += found.failures
                in_benchmark = found.primary is None or not merge_classes(found.primary).empty
            scored.rows = [row | {"in_benchmark": in_benchmark} for row in scored.rows]
        return scored


def predict_cases(module: ScoringModule, cases: Sequence[Case], callback: Callback) -> None:
    trainer = Trainer(
        accelerator="cpu",
        devices=1,
        callbacks=[callback],
        plugins=[LightningEnvironment()],  # Otherwise Lightning takes a Slurm job for its own.
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing=False,
        inference_mode=False,
    )
    title = listed([source.name for source in module.scorer.models])
    # Copies, so that a frame's pixels go when it is done.
    trainer.predict(module, progress(map(replace, cases), title, len(cases)), return_predictions=False)
