"""The end of a sweep: one scores table of all its jobs, and the whole study of it."""

from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.hashing import file_sha256
from rbqe.experiment.configs import build
from rbqe.experiment.outcome import Outcome
from rbqe.experiment.tracking.summary import log_summary
from rbqe.report.terminal import print_summary
from rbqe.scores.join import join_tables
from rbqe.scores.meta import ScoresMeta, meta_path
from rbqe.workflows.analyze import analyze

SCORES_NAME = "scores.csv"


def summarise(config: DictConfig, folder: Path, outcomes: Sequence[Outcome], left_out: Sequence[str]) -> Outcome:
    """The jobs that succeeded are summarised even where others failed."""
    summary = Outcome(name="summary")
    if finished := [outcome for outcome in outcomes if outcome.succeeded]:
        failed = dict.fromkeys(outcome.name for outcome in outcomes if not outcome.succeeded)
        notices = [f"A job of the referee {name} failed, and is left out." for name in failed]
        notices += [f"Jobs of the referee {name} could not be started, and are left out." for name in left_out]
        try:
            join_tables(
                _distinct([outcome.folder / SCORES_NAME for outcome in finished]), folder / SCORES_NAME, notices
            )
            thresholds = sorted({outcome.threshold for outcome in finished if outcome.threshold})
            signals = list(dict.fromkeys(signal for outcome in finished for signal in outcome.signals))
            study = analyze([folder / SCORES_NAME], folder, thresholds, signal=signals)
            print_summary(study)
            log_summary(build(config.logger), study, folder, config.sweep_id)
        except RbqeError as error:
            summary.error = str(error)
    return summary


def _distinct(paths: Sequence[Path]) -> list[Path]:
    """Jobs that differ only in their threshold have the same rows, which the joint table holds once."""
    distinct: dict[tuple[object, ...], Path] = {}
    for path in paths:
        models = ScoresMeta.load(meta_path(path)).models
        first = distinct.setdefault(tuple((model.name, model.seed) for model in models), path)
        if file_sha256(first) != file_sha256(path):
            raise InputError(
                f"{first} and {path} hold different scores for the same models, so they cannot share a table. "
                "Give them to `rbqe analyze` one by one."
            )
    return list(distinct.values())
