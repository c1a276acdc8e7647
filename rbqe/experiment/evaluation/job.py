"""One job of `evaluate.py`: a primary, a referee and a threshold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from omegaconf import DictConfig

from rbqe import __version__
from rbqe.core.console import log
from rbqe.core.errors import InputError, require_fraction
from rbqe.core.hashing import file_sha256, json_sha256, short_hash
from rbqe.core.machine import hardware, installed_versions
from rbqe.data.datasets.layouts import Sample
from rbqe.data.datasets.selection import TestData
from rbqe.experiment.configs import build, launch_folder, plain, require_seed
from rbqe.experiment.evaluation.callback import AgreementCallback
from rbqe.experiment.evaluation.measurements import Measurements
from rbqe.experiment.evaluation.members import ModelMember
from rbqe.experiment.evaluation.models import Lineup, Member, line_up
from rbqe.experiment.evaluation.module import LineupModule, predict_samples
from rbqe.experiment.outcome import Outcome
from rbqe.experiment.tracking.job import log_job
from rbqe.experiment.tracking.runs import Tracking, offline_folder
from rbqe.scores.meta import ModelRecord, ScoresMeta, meta_path, relative_location
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.descriptors import require_boundary_tolerance
from rbqe.training.lightning.setup import quieten_lightning

LIBRARIES = ("rbqe", "torch", "lightning", "ultralytics", "transformers", "numpy", "scipy", "opencv-python-headless")


def evaluate_job(config: DictConfig, outcome: Outcome) -> None:
    quieten_lightning()
    threshold = outcome.threshold = require_fraction("threshold", config.threshold)
    require_boundary_tolerance(config.boundary_tolerance)
    seed = require_seed(config.seed)
    tracking: Tracking = build(config.logger)
    data: TestData = build(config.data).test_data()
    lineup = line_up(config, data.datasets)
    primary, referee = lineup.primary, lineup.referee
    log.info("%s, refereed by %s, at threshold %s", primary.name, referee.name, threshold)
    described = plain(config)
    for role, member in (("primary", primary), ("referee", referee)):
        described[role] |= {"name": member.name} | member.identity.model_dump(exclude={"trained_on", "settings"})
    described["synthetic"] = _is_synthetic(lineup, data)
    name = f"{referee.name} at {threshold}" + (" (synthetic)" if described["synthetic"] else "")
    with tracking.run(launch_folder(), name, config.sweep_id, "evaluate", described) as run:
        outcome.offline_runs = offline_folder(run)
        cache = Path(config.cache_dir)
        callback = AgreementCallback(lineup, outcome.folder, cache, threshold, seed, config.boundary_tolerance)
        _measure(config, lineup, data, callback)
        scores = outcome.folder / "scores.csv"
        _meta(config, lineup, data, callback.measured, scores).save(meta_path(scores))
        if run is not None:
            log_job(run, callback.scores, callback.metrics, threshold, tracking.share_names)


def _measure(config: DictConfig, lineup: Lineup, data: TestData, callback: AgreementCallback) -> None:
    samples = _covered(lineup, data)
    if not samples:
        raise InputError(f"No test frame has a mask of both {lineup.primary.name} and {lineup.referee.name}.")
    members = [(member.name, member.key) for member in (lineup.primary, lineup.referee, lineup.benchmark) if member]
    files = [(sample.dataset, sample.image, sample.group, *map(file_sha256, sample.paths)) for sample in samples]
    key = json_sha256(__version__, list(SIGNALS), members, files, config.boundary_tolerance, config.tta)
    path = callback.cache / "scores" / f"{short_hash(key)}.rows"
    if cached := Measurements.cached(path):
        callback.conclude(cached)
    else:
        predict_samples(LineupModule(lineup, config.tta), samples, callback)
        callback.measured.save(path)


def _covered(lineup: Lineup, data: TestData) -> Sequence[Sample]:
    samples = (sample for dataset in data.datasets for sample in dataset.samples)
    return [sample for sample in samples if lineup.primary.covers(sample) and lineup.referee.covers(sample)]


def _is_synthetic(lineup: Lineup, data: TestData) -> bool:
    models = lineup.primary.identity, lineup.referee.identity
    return any(dataset.synthetic for dataset in data.datasets) or any(model.synthetic for model in models)


def _meta(config: DictConfig, lineup: Lineup, data: TestData, measured: Measurements, scores: Path) -> ScoresMeta:
    notices = [*filter(None, [config.profile.notice]), *data.notices, *lineup.notices]
    if measured.trained_on:
        notices.append(f"{measured.trained_on} frames are left out, because a model was trained or selected on them.")
    for member in (lineup.primary, lineup.referee):
        if lacking := sum(not member.covers(sample) for dataset in data.datasets for sample in dataset.samples):
            notices.append(f"{member.name} has no mask for {lacking} frames, which are left out.")
    members: dict[Literal["primary", "referee"], Member] = {"primary": lineup.primary, "referee": lineup.referee}
    records = [
        ModelRecord(
            name=member.name,
            role=role,
            seed=config.seed,
            coupled=member.coupled,
            identity=member.identity,
            seconds_per_frame=measured.median_seconds(role),
            tta_seconds_per_frame=measured.median_seconds("tta") if role == "primary" else None,
            **_whereabouts(member, scores),
        )
        for role, member in members.items()
    ]
    return ScoresMeta(
        synthetic=_is_synthetic(lineup, data),
        boundary_tolerance=config.boundary_tolerance,
        benchmark_referee=lineup.benchmark.name if lineup.benchmark else None,
        models=records,
        frames={dataset.name: relative_location(dataset.frames, scores) for dataset in data.datasets},
        truths={dataset.name: relative_location(dataset.truths, scores) for dataset in data.datasets},
        notices=notices,
        versions=installed_versions(LIBRARIES),
        hardware=hardware(),
    )


def _whereabouts(member: Member, scores: Path) -> dict[str, Any]:
    if isinstance(member, ModelMember):
        return {"cache": relative_location(member.cache.folder, scores)}
    return {"masks": {dataset: relative_location(folder, scores) for dataset, folder in member.folders.items()}}
