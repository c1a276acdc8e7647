"""One job of `evaluate.py`: a primary, a referee and a threshold."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from omegaconf import DictConfig

from rbqe.core.cache import Cache, cache_key
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.machine import installed_versions
from rbqe.core.words import counted, listed
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.datasets.selection import TestData
from rbqe.data.masks.options import MaskOptions
from rbqe.experiment.configs import build, job_mask_options, launch_folder, names_in, plain
from rbqe.experiment.evaluation.callback import AgreementCallback
from rbqe.experiment.evaluation.fitted import fit_signals
from rbqe.experiment.evaluation.metrics import job_metrics
from rbqe.experiment.evaluation.models import JobModels
from rbqe.experiment.evaluation.module import ScoringModule, predict_cases
from rbqe.experiment.outcome import Outcome
from rbqe.experiment.tracking.job import log_job
from rbqe.experiment.tracking.runs import Tracking
from rbqe.pipeline.cases.datasets import dataset_cases
from rbqe.pipeline.notices import Notices
from rbqe.scores.read import read_scores
from rbqe.scores.write import write_csv
from rbqe.signals.catalog import temporary_signals
from rbqe.signals.plugins import load_plugins
from rbqe.training.lightning.setup import quieten_lightning
from rbqe.workflows.score_datasets import dataset_writer

LIBRARIES = ("rbqe", "torch", "lightning", "ultralytics", "transformers", "numpy", "scipy", "opencv-python-headless")


def evaluate_job(config: DictConfig, outcome: Outcome) -> None:
    """The settings have passed the check before any work."""
    quieten_lightning()
    # Jobs may share a process, and each has the signals of its own plug-ins only.
    with temporary_signals():
        load_plugins(names_in(plain(config), "plugins"))
        _evaluate(config, outcome)


def _evaluate(config: DictConfig, outcome: Outcome) -> None:
    threshold = outcome.threshold = config.threshold
    tracking: Tracking = build(config.logger)
    described, notices = plain(config), Notices()
    data, options = _test_data(json.dumps({key: described.get(key) for key in ("data", "masks")}), config.sweep_id)
    notices.add(*filter(None, [config.profile.notice]), *data.notices, quietly=True)
    models, fitted = JobModels(config, data.datasets, options, notices), fit_signals(described)
    scorer, outcome.signals = models.scorer(fitted.weights), names_in(described, "signal")
    benchmark, primary = models.benchmark_scorer(scorer.primary), scorer.primary
    # W&B's summary of an ensemble is that of its first referee.
    referee, referees = scorer.referees[0], [each.name for each in scorer.referees]
    log.info("%s, refereed by %s, at threshold %s", primary.name, listed(referees), threshold)
    for role, model in (("primary", primary), ("referee", referee)):
        described[role] |= {"name": model.name} | model.identity.model_dump(exclude={"trained_on", "settings", "probe"})
    synthetic_models = any(model.identity.synthetic for model in scorer.models)
    described["synthetic"] = synthetic_models or any(dataset.synthetic for dataset in data.datasets)
    name = f"{outcome.name if referees[1:] else referee.name} at {threshold}"
    name += " (synthetic)" if described["synthetic"] else ""
    module = ScoringModule(scorer, benchmark, fitted.trained_on)
    with tracking.run(launch_folder(), name, config.sweep_id, "evaluate", described) as run:
        measured = _measure(module, data.datasets, Cache(Path(config.cache_dir) / "scores"))
        if measured.trained_on:
            seen = counted(measured.trained_on, "frame")
            notices.add(f"The table leaves out {seen} on which a model was trained or selected.", quietly=True)
        writer = dataset_writer(outcome.folder / "scores.csv", scorer, data.datasets, notices, config.seed)
        benchmark_name = benchmark.primary.name if benchmark else None
        writer.meta |= {"benchmark_referee": benchmark_name, "versions": installed_versions(LIBRARIES)}
        with writer.open():
            for frame in measured.frames:
                writer.add(frame)
        scores = read_scores([writer.path])
        metrics = job_metrics(scores, threshold, benchmark_name, Path(config.cache_dir))
        write_csv(outcome.folder / "metrics.csv", list(metrics.columns), metrics.to_dict("records"))
        if run is not None:
            log_job(run, scores, referee.name, metrics, threshold, tracking.share_names)
            run.summary["frame_failures"] = notices.failures
    if notices.failures:
        failures = counted(notices.failures, "failure")
        outcome.error = f"Frames are missing from the results, because of {failures}. The job's output names them."


@lru_cache(maxsize=1)
def _test_data(settings: str, sweep_id: str) -> tuple[TestData, MaskOptions]:
    """The jobs of a sweep share a process, and open their data once."""
    config = json.loads(settings)
    selection = build(config["data"])
    options = selection.mask_options(job_mask_options(config))
    return selection.test_data(options), options


def _measure(module: ScoringModule, datasets: Sequence[Dataset], cache: Cache) -> AgreementCallback:
    scorer, benchmark, models = module.scorer, module.benchmark, module.scorer.models
    covered = [
        (case, cases.fingerprint(case))
        for cases in map(dataset_cases, datasets)
        for case in cases.read(range(len(cases.images)))
        if all(model.covers(case) for model in models)
    ]
    if not covered:
        raise InputError(f"No test frame has a mask of both {' and '.join(model.name for model in models)}.")
    inputs = [(case.key, scorer.rows_key(case, content), scorer.truth_key(case)) for case, content in covered]
    name = f"{cache_key(inputs, benchmark and benchmark.key, code=['experiment/evaluation'])}.rows"
    callback = AgreementCallback()
    if state := cache.get_json(name):
        callback.load_state_dict(state)
    else:
        predict_cases(module, [case for case, _ in covered], callback)
        # A frame that failed is tried again by the next job.
        if not any(frame.failures for frame in callback.frames):
            cache.put_json(name, callback.state_dict())
    if not callback.frames:
        raise InputError("The models were trained or selected on every frame of the test data. Test on other data.")
    return callback
