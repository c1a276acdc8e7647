"""The steps of `rbqe fit`: train the referee, score the validation, calibrate, and write the bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rbqe.core.atomic import remove_drafts, sole_writer
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import identity_of
from rbqe.gate.record import USUAL_FAILURE
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME
from rbqe.pipeline.cases.case import Cases
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.report.files import write_page
from rbqe.study.metrics import THRESHOLDS
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from rbqe.training.quick import sizes
from rbqe.training.quick.site import SiteTrainer, copy_untuned
from rbqe.training.quick.trainer import QuickTrainer
from rbqe.workflows.bundle import REFEREE, REPORT, finish_update, write_bundle, write_gate_page
from rbqe.workflows.fit.calibration import calibrate_fit
from rbqe.workflows.fit.data import FitData, open_data, patient_names
from rbqe.workflows.fit.earlier import against_earlier, keep_earlier
from rbqe.workflows.fit.folds import CrossFitted, deal_folds
from rbqe.workflows.fit.primary import Primary, open_primary
from rbqe.workflows.fit.referee import TRAINING_RECORD, Trainer, TrainingRecord, is_whole, trained_referee, trainer_for
from rbqe.workflows.fit.request import DRAFT, TRAINED, WORK, FitRequest
from rbqe.workflows.fit.result import FitResult
from rbqe.workflows.fit.site import Fitted, fit_to_site
from rbqe.workflows.fit.unlabelled import Unlabelled, open_unlabelled
from rbqe.workflows.fit.validation import Validation


def run_fit(request: FitRequest) -> FitResult:
    """Each step keeps its work, so a second run does only what is new."""
    request.check_paths()
    with TemporaryDirectory() as scratch:
        return _fit(*open_primary(request, Path(scratch)))


def _fit(request: FitRequest, primary: Primary | None) -> FitResult:
    out, data = request.out, open_data(request)
    if bits := data.bits:
        request = replace(request, options=request.options.model_copy(update={"bits": bits}))
    if request.unlabelled and primary and not primary.runs:
        raise InputError("--unlabelled runs the primary on its frames. Give --primary a model, and not saved masks.")
    unlabelled = open_unlabelled(request)
    data = data.without_seen("in the primary's training data", identity_of(primary and primary.model).trained_on)
    busy = f"Another `rbqe fit` is writing {out}. Wait for it, or choose another --out."
    with sole_writer(out / MANIFEST_NAME, busy):
        remove_drafts(out)
        finish_update(out)
        for stale in (out / DRAFT, out / WORK / REFEREE):
            shutil.rmtree(stale, ignore_errors=True)
        had_gate, fitted, change = (out / GATE_NAME).exists(), None, None
        data, trainer, referee, record = _referee(request, data)
        if primary is not None and data.validation:
            fitted = _fit_gate(Validation(request, data, data.validation, primary), referee, trainer, unlabelled)
            _draft_scores(fitted, request)
        gate = fitted.calibrated.gate if fitted else None
        referee = fitted.scored.referee if fitted and gate else referee
        if fitted and gate and had_gate and (change := against_earlier(out, gate, fitted.scored.table)):
            log.warning("%s", change)
            if change.seems_worse:
                log.warning("The earlier bundle is kept as %s, which --bundle takes too.", keep_earlier(out))
        if gate or not had_gate:
            shutil.copytree(referee, out / DRAFT / REFEREE)
            record.save(out / DRAFT / TRAINING_RECORD)
            if gate:
                write_gate_page(gate, out / DRAFT)
            shipped, shape = ((primary.name, primary.file), primary.module_shape) if primary else (None, None)
            write_bundle(out, gate, shipped, {REFEREE: referee}, request.options, out / DRAFT, shape)
            shutil.rmtree(out / TRAINED, ignore_errors=True)
        for spent in (WORK, DRAFT):
            shutil.rmtree(out / spent, ignore_errors=True)
    result = FitResult(request, None, "none" if not had_gate else "replaced" if gate else "kept")
    if fitted is None or primary is None:
        return result
    found = {"calibrated": fitted.calibrated, "failures": fitted.scored.failures, "gain": fitted.gain}
    result = replace(result, against_earlier=change)
    return replace(result, holds_primary=bool(primary.file), **found)  # type: ignore[arg-type]


def _referee(request: FitRequest, data: FitData) -> tuple[FitData, Trainer | None, Path, TrainingRecord]:
    """The referee before any tuning: the bundle's own where it came from --train and no other is asked for."""
    out, folder, trainer, card = request.out, request.out / WORK / REFEREE, None, None
    if (out / REFEREE / CARD_NAME).is_file():
        copy_untuned(out / REFEREE, folder)
        card = ModelCard.load(folder / CARD_NAME)
    earlier = TrainingRecord.of_bundle(out, card) if card else None
    if card and earlier and not (request.train or earlier.cross_fitted):
        if request.real_time and card.input != sizes.REAL_TIME.input:
            raise InputError(f"The referee in {out} was made without --real-time. Give --train to replace it.")
        if (set(card.classes) if card.family == "dinov2_quick" else set(), card.neighbours) != (
            set(request.classes),
            data.volumes,
        ):
            raise InputError(f"The referee in {out} has learnt other classes or data. Give --train to replace it.")
        log.info(
            "Keeping the referee in %s as it came from --train. Give --train to let it learn from --validation, to "
            "train another, or to use --negatives or --effort.",
            out,
        )
        if not earlier.perceptual_hashes:
            log.warning("Only exact copies of this referee's training frames can be found. --train finds all.")
        record, exact = earlier, card.identity("").trained_on
        data = data.without_seen("in the referee's training data", exact, record.perceptual_hashes, record.patients)
    else:
        datasets = data.train or list(filter(None, [data.validation]))
        if request.primary and not data.train:
            deal_folds(datasets[0], data)  # Refuses a single group before any training.
        trainer = trainer_for(request, datasets, data, out / WORK)
        if not (earlier and earlier.key == trainer.key and is_whole(folder)):
            _require_no_stale_gate(request)
            folder = trained_referee(request, trainer)
        learnt = [*(sample for dataset in datasets for sample in dataset.samples), *data.negatives]
        record = TrainingRecord(
            key=trainer.key,
            cross_fitted=not data.train,
            patients=patient_names(learnt),
            perceptual_hashes=sorted(set(data.perceptual_hashes(learnt))),
        )
    if not is_whole(folder):
        raise InputError(
            f"The weights in {out / REFEREE} are damaged. Copy them again, or give --train to replace them."
        )
    return data, trainer, folder, record


def _require_no_stale_gate(request: FitRequest) -> None:
    if (request.out / GATE_NAME).exists() and not (request.primary and request.validation is not None):
        raise InputError(
            f"{request.out} has a gate, which would not hold for a new referee, so nothing was changed. Give "
            "--primary and --validation to replace both, or give another --out."
        )


def _fit_gate(validation: Validation, referee: Path, trainer: Trainer | None, unlabelled: Sequence[Cases]) -> Fitted:
    request, data, dataset = validation.request, validation.data, validation.dataset
    if data.train and isinstance(trainer, QuickTrainer):
        site = SiteTrainer(trainer, referee, dataset)
        if unlabelled:
            primary = validation.primary.spec(dataset)
            site = replace(site, unlabelled=Unlabelled(unlabelled, request, data, primary, site.untuned()))
        return fit_to_site(validation, site)
    if trainer and not data.train:
        if not validation.grouped:
            log.warning("Without --groups, cross-fitting may train and test on one video, which flatters the referee.")
        scored = validation.score(
            "cross-fitted", referee, partial(CrossFitted, trainer, deal_folds(dataset, data), data)
        )
    else:
        scored = validation.score("untuned", referee)
    return Fitted(scored, calibrate_fit(scored.table, request))


def _draft_scores(fitted: Fitted, request: FitRequest) -> None:
    """Put the scores that calibrated the gate into the draft, with their report."""
    table, comparison, draft = fitted.scored.table, fitted.calibrated.comparison, request.out / DRAFT
    shutil.copytree(table.path.parent, draft)
    signal = (comparison.with_referee or comparison.ranked[0]).name
    own = (request.promise if request.promise.measure == "dice" else USUAL_FAILURE).threshold
    study = build_study(
        table.rows, Provenance.of([table.path]), sorted({*THRESHOLDS, own}), signal, leading_threshold=own
    )
    write_page(study, draft / REPORT)
