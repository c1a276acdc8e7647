"""The steps of `rbqe fit`: train the referee, score the validation, calibrate, and write the bundle."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rbqe.core.atomic import remove_drafts, sole_writer
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Model
from rbqe.data.masks.mask_set import holds_masks
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME
from rbqe.pipeline.sources.loading import load_model
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, weights_sha256
from rbqe.report.files import write_page
from rbqe.scores.meta import ScoresMeta, meta_path
from rbqe.scores.primary import read_primary_scores
from rbqe.study.metrics import THRESHOLDS
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from rbqe.training.quick import sizes
from rbqe.workflows.bundle import REFEREE, REPORT, finish_update, write_bundle
from rbqe.workflows.fit.calibration import Calibrated, calibrate_fit
from rbqe.workflows.fit.data import FitData, open_data, patient_names
from rbqe.workflows.fit.folds import CrossFitted, deal_folds
from rbqe.workflows.fit.referee import TRAINING_RECORD, Trainer, TrainingRecord, trainer_for
from rbqe.workflows.fit.request import CACHE, FitRequest
from rbqe.workflows.score_datasets import DatasetScoring

WORK, TRAINED, JOURNALS, DRAFT = (Path(CACHE, name) for name in ("work", "trained", "scored", "draft"))
"""What training resumes from, the referees that are not yet in the bundle, the scored frames, and the new files."""


@dataclass(frozen=True)
class FitResult:
    calibrated: Calibrated | None
    """None without a primary or a validation."""
    earlier_gate: Literal["none", "replaced", "kept"]
    """Only a new gate replaces one. Where it is kept, so is the whole bundle."""
    failures: int = 0
    """How many frames could not be scored."""


def fit(request: FitRequest) -> FitResult:
    """Each step keeps its work, so a second run does only what is new."""
    request.check_paths()
    out, data = request.out, open_data(request)
    # The primary is loaded before any training, so that one that cannot run fails at once.
    primary: Path | Model | None = request.primary[1] if request.primary else None
    if isinstance(primary, Path) and not holds_masks(primary):
        primary = load_model(primary, None, classes=request.options.classes)
    data = data.without_seen("in the primary's training data", identity_of(primary).trained_on)
    busy = f"Another `rbqe fit` is writing {out}. Wait for it, or choose another --out."
    with sole_writer(out / MANIFEST_NAME, busy):
        remove_drafts(out)
        finish_update(out)
        shutil.rmtree(out / DRAFT, ignore_errors=True)
        (out / DRAFT).mkdir(parents=True)
        had_gate = (out / GATE_NAME).exists()
        data, trainer = _draft_referee(request, data)
        calibrated, failures = None, 0
        if primary is not None and data.validation:
            calibrated, failures = _draft_gate(request, data, primary, None if data.train else trainer)
        gate = calibrated.gate if calibrated else None
        if gate or not had_gate:
            write_bundle(out, gate, request.primary, {REFEREE: out / DRAFT / REFEREE}, request.options, out / DRAFT)
            shutil.rmtree(out / TRAINED, ignore_errors=True)
        for spent in (WORK, DRAFT):
            shutil.rmtree(out / spent, ignore_errors=True)
    return FitResult(calibrated, "none" if not had_gate else "replaced" if gate else "kept", failures)


def _draft_referee(request: FitRequest, data: FitData) -> tuple[FitData, Trainer | None]:
    """Put the referee into the draft: the bundle's own where it came from --train and no other is asked for."""
    out, folder, trainer = request.out, request.out / REFEREE, None
    card = ModelCard.load(folder / CARD_NAME) if (folder / CARD_NAME).is_file() else None
    earlier = TrainingRecord.of_bundle(out, card) if card else None
    if card and earlier and not (request.train or earlier.cross_fitted):
        if request.real_time and card.input != sizes.REAL_TIME.input:
            raise InputError(f"The referee in {out} was made without --real-time. Give --train to replace it.")
        log.info("Keeping the referee in %s. To train another, or to use --negatives or --effort, give --train.", out)
        if not earlier.perceptual_hashes:
            log.warning("Only exact copies of this referee's training frames can be found. --train finds all.")
        record, exact = earlier, card.identity("").trained_on
        data = data.without_seen("in the referee's training data", exact, record.perceptual_hashes, record.patients)
    else:
        datasets = data.train or list(filter(None, [data.validation]))
        if request.primary and not data.train:
            deal_folds(datasets[0], data)  # Refuses a single group before any training.
        trainer = trainer_for(request, datasets, data, out / WORK)
        if not (earlier and earlier.key == trainer.key and _is_whole(folder)):
            folder = _train(request, trainer)
        learnt = [*(sample for dataset in datasets for sample in dataset.samples), *data.negatives]
        record = TrainingRecord(
            key=trainer.key,
            cross_fitted=not data.train,
            patients=patient_names(learnt),
            perceptual_hashes=sorted(set(data.perceptual_hashes(learnt))),
        )
    if not _is_whole(folder):
        raise InputError(f"The weights in {folder} are damaged. Copy them again, or give --train to replace them.")
    shutil.copytree(folder, out / DRAFT / REFEREE)
    record.save(out / DRAFT / TRAINING_RECORD)
    return data, trainer


def _train(request: FitRequest, trainer: Trainer) -> Path:
    if (request.out / GATE_NAME).exists() and not (request.primary and request.validation):
        raise InputError(
            f"{request.out} has a gate, which would not hold for a new referee, so nothing was changed. Give "
            "--primary and --validation to replace both, or give another --out."
        )
    folder = request.out / TRAINED / short_hash(trainer.key) / REFEREE
    if not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        trainer.train(folder)
    return folder


def _is_whole(model: Path) -> bool:
    return (model / CARD_NAME).is_file() and ModelCard.load(model / CARD_NAME).weights_sha256 == weights_sha256(model)


def _draft_gate(
    request: FitRequest, data: FitData, primary: Path | Model, cross_fit: Trainer | None
) -> tuple[Calibrated, int]:
    """Score the validation into the draft, with its report, and calibrate. Also count the frames that failed."""
    assert request.primary and data.validation
    draft, validation, folds, key = request.out / DRAFT, data.validation, [], ""
    referee = load_model(draft / REFEREE, None)
    if cross_fit:
        if not (request.independent_frames or all(sample.group for sample in validation.samples)):
            log.warning("Without --groups, cross-fitting may train and test on one video, which flatters the referee.")
        folds = deal_folds(validation, data)
        referee = CrossFitted(cross_fit, folds, data, identity_of(referee))
        key = referee.key
    models = {request.primary[0]: primary, REFEREE: referee}
    scoring = DatasetScoring(validation, models, request.options, request.out / JOURNALS, folds=key)
    if isinstance(referee, CrossFitted) and scoring.needs_models():
        referee.train_folds()
    writer = scoring.write(draft / SCORES)
    meta = meta_path(draft / SCORES)
    ScoresMeta.load(meta).moved(draft / SCORES, request.out / SCORES).save(meta)
    table = read_primary_scores(draft / SCORES)
    calibrated = calibrate_fit(table, request, len(folds))
    signal = (calibrated.comparison.with_referee or calibrated.comparison.ranked[0]).name
    thresholds = sorted({*THRESHOLDS, request.promise.threshold})
    write_page(build_study(table.rows, Provenance.of([table.path]), thresholds, signal), draft / REPORT)
    return calibrated, writer.notices.failures
