"""The Lightning adapter that runs any predictors under a `Trainer`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from rbqe.core.console import progress
from rbqe.core.hashing import pixels_sha256, short_hash
from rbqe.data.datasets.layouts import Sample
from rbqe.experiment.evaluation.members import LoadedFrame, ModelMember
from rbqe.experiment.evaluation.models import Lineup
from rbqe.predictors.cache import TimedPrediction
from rbqe.training.lightning.setup import single_machine


@dataclass(frozen=True)
class Opinions:
    loaded: LoadedFrame
    primary: TimedPrediction
    referee: TimedPrediction
    tta: dict[str, float]
    in_benchmark: bool | None


class LineupModule(LightningModule):
    """Predictors choose their own device and precision, so Lightning moves nothing."""

    def __init__(self, lineup: Lineup, tta: bool) -> None:
        super().__init__()
        self.lineup, self.tta = lineup, tta
        self.trained_on = {*lineup.primary.identity.trained_on, *lineup.referee.identity.trained_on}

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def predict_step(self, sample: Sample, _: int) -> Opinions | tuple[()]:
        """Nothing for a frame that either model has learnt from."""
        frame, truth = sample.read()
        loaded, lineup = LoadedFrame(sample, frame, truth, pixels_sha256(frame)), self.lineup
        if short_hash(loaded.sha256) in self.trained_on:
            return ()
        primary = lineup.primary.predict(loaded)
        referee = lineup.referee.predict(loaded, primary.prediction)
        tta, in_benchmark = {}, None
        if self.tta and isinstance(lineup.primary, ModelMember):
            tta = lineup.primary.tta(loaded, primary.prediction)
        if lineup.benchmark:
            in_benchmark = not (primary.prediction.empty and lineup.benchmark.predict(loaded).prediction.empty)
        return Opinions(loaded, primary, referee, tta, in_benchmark)


def predict_samples(module: LineupModule, samples: Sequence[Sample], callback: Callback) -> None:
    trainer = Trainer(
        accelerator="cpu",
        devices=1,
        callbacks=[callback],
        plugins=single_machine(),
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing=False,
        inference_mode=False,
    )
    title = f"{module.lineup.primary.name} and {module.lineup.referee.name}"
    trainer.predict(module, _Samples(samples, title), return_predictions=False)


class _Samples:
    """Lightning would take a plain list for a list of loaders."""

    def __init__(self, samples: Sequence[Sample], title: str) -> None:
        self.samples, self.title = samples, title

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return progress(self.samples, self.title, len(self.samples))
