"""The Lightning callback that turns predictions into `scores.csv` and `metrics.csv`."""

from pathlib import Path
from typing import Any

import pandas as pd
from lightning.pytorch import Callback, LightningModule, Trainer

from rbqe.core.errors import InputError
from rbqe.experiment.evaluation.measurements import Measurements
from rbqe.experiment.evaluation.metrics import job_metrics
from rbqe.experiment.evaluation.models import Lineup
from rbqe.experiment.evaluation.module import Opinions
from rbqe.scores.read import scores_frame
from rbqe.scores.rows import FrameKey, frame_rows
from rbqe.scores.write import write_csv, write_scores


class AgreementCallback(Callback):
    """Measures each frame's signals as it passes, and the statistics of all subsets at the end."""

    scores: pd.DataFrame
    metrics: pd.DataFrame

    def __init__(
        self, lineup: Lineup, folder: Path, cache: Path, threshold: float, seed: int, boundary_tolerance: float
    ) -> None:
        self.lineup, self.folder, self.cache, self.threshold = lineup, folder, cache, threshold
        self.seed, self.boundary_tolerance = seed, boundary_tolerance
        self.measured = Measurements()

    def on_predict_batch_end(self, _: Trainer, __: LightningModule, opinions: Opinions | tuple[()], *rest: Any) -> None:
        if not isinstance(opinions, Opinions):
            self.measured.trained_on += 1
            return
        sample, referee, tta = opinions.loaded.sample, self.lineup.referee, dict(opinions.tta)
        [row] = frame_rows(
            FrameKey(sample.dataset, sample.image, sample.group, opinions.loaded.sha256),
            self.lineup.primary.name,
            opinions.primary.prediction,
            {referee.name: opinions.referee.prediction},
            opinions.loaded.truth,
            coupled=[referee.name] if referee.coupled else [],
            boundary_tolerance=self.boundary_tolerance,
        )
        self.measured.seconds["primary"].append(opinions.primary.seconds)
        self.measured.seconds["referee"].append(opinions.referee.seconds)
        if tta:
            self.measured.seconds["tta"].append(tta.pop("seconds"))
        if opinions.in_benchmark is not None:
            row["in_benchmark"] = opinions.in_benchmark
        self.measured.rows.append(row | tta)

    def on_predict_end(self, *_: Any) -> None:
        self.conclude(self.measured)

    def conclude(self, measured: Measurements) -> None:
        """Write both tables, also from the measurements of an earlier job."""
        if not measured.rows:
            raise InputError("The models were trained or selected on every frame of the test data. Test on other data.")
        self.measured = measured
        rows = [row | {"seed": self.seed} for row in measured.rows]
        write_scores(self.folder / "scores.csv", rows)
        self.scores = scores_frame(rows)
        benchmark = self.lineup.benchmark.name if self.lineup.benchmark else None
        self.metrics = job_metrics(self.scores, self.threshold, benchmark, self.cache)
        write_csv(self.folder / "metrics.csv", list(self.metrics.columns), self.metrics.to_dict("records"))
