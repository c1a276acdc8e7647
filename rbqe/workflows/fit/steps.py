"""The steps of `rbqe fit`: train the referee, score the validation, calibrate, and write the bundle."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rbqe.core.atomic import sole_writer
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.identity import identity_of
from rbqe.core.shell import shell_command
from rbqe.data.datasets.layouts import Dataset
from rbqe.data.masks.mask_set import holds_masks
from rbqe.gate.calibration.selection import Selection, read_calibration_table
from rbqe.gate.gate import Gate
from rbqe.pipeline.bundle import GATE_NAME, MANIFEST_NAME
from rbqe.pipeline.sources.loading import load_model
from rbqe.pipeline.sources.network import Model
from rbqe.pipeline.writers.results_folder import SCORES
from rbqe.pipeline.writers.scores import result_files
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.report.files import write_page
from rbqe.study.metrics import THRESHOLDS
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study
from rbqe.training.quick import sizes
from rbqe.workflows.bundle import write_bundle
from rbqe.workflows.fit.answer import describe_fit
from rbqe.workflows.fit.calibration import calibrate_fit
from rbqe.workflows.fit.referee import CrossFitted, Trainer, deal_folds, trainer_for
from rbqe.workflows.fit.request import REFEREE, STATE, FitData, FitRequest, open_data
from rbqe.workflows.score_datasets import score_dataset

REPORT = "report.html"
WORK, JOURNALS, CROSS_FITTED = Path(STATE, "work"), Path(STATE, "scored"), Path(STATE, "cross-fitted")
"""Inside the bundle: what only an unfinished fit needs, the frames that are scored already, and a mark that the
referee learnt from `--validation`."""


@dataclass(frozen=True)
class FitResult:
    lines: list[str]
    refusal: str = ""
    """Why there is no gate for the target, where one was attempted."""
    failures: int = 0
    """How many frames could not be scored."""


def fit(request: FitRequest) -> FitResult:
    """Each step keeps its work in the bundle, so a second run does only what is new."""
    request.check_paths()
    out, data = request.out, open_data(request)
    primary = _load_primary(request)
    data = data.without_seen(identity_of(primary).trained_on, "among those that the primary was trained or selected on")
    with sole_writer(
        out / MANIFEST_NAME, f"Another `rbqe fit` is writing {out}. Wait for it, or choose another --out."
    ):
        (out / STATE).mkdir(exist_ok=True)
        earlier = _referee_card(out)
        if earlier and not request.train and not (out / CROSS_FITTED).exists():
            if request.real_time and earlier.input != sizes.REAL_TIME.input:
                raise InputError(f"The referee in {out} was made without --real-time. Give --train to replace it.")
            log.info("Keeping the referee in %s. To train another, give --train or a new --out.", out)
            data, trainer = (
                data.without_seen(earlier.identity("").trained_on, "among the referee's training frames"),
                None,
            )
        else:
            trainer = _train(request, data)
        if primary is None or data.validation is None:
            result = _finish_without_gate(request, referee_is_new=_referee_card(out) != earlier)
        else:
            result = _finish_with_gate(request, data, data.validation, primary, None if data.train else trainer)
        shutil.rmtree(out / WORK, ignore_errors=True)
    return result


def _load_primary(request: FitRequest) -> Path | Model | None:
    """A model is loaded before any training, so that one that cannot run fails at once."""
    if request.primary is None:
        return None
    path = request.primary[1]
    return path if holds_masks(path) else load_model(path, None, classes=request.options.classes)


def _referee_card(out: Path) -> ModelCard | None:
    return ModelCard.load(path) if (path := out / REFEREE / CARD_NAME).is_file() else None


def _train(request: FitRequest, data: FitData) -> Trainer:
    dataset = data.train or data.validation
    assert dataset is not None
    if request.primary and not data.train:
        deal_folds(dataset, data)
    log.info("Training the referee on %s.", dataset.name)
    trainer, mark = trainer_for(request, dataset, data, request.out / WORK), request.out / CROSS_FITTED
    if not data.train:
        mark.touch()
    trainer.train(request.out / REFEREE)
    if data.train:
        mark.unlink(missing_ok=True)
    return trainer


def _finish_without_gate(request: FitRequest, referee_is_new: bool) -> FitResult:
    out = request.out
    if not referee_is_new and (out / GATE_NAME).exists():
        return FitResult([f"{out} already holds this referee and a gate, so nothing was changed."])
    for stale in (*result_files(out / SCORES), out / REPORT):
        stale.unlink(missing_ok=True)
    write_bundle(out, None, request.primary, {REFEREE: out / REFEREE}, request.options)
    lacking = ["your model, as --primary"] * (not request.primary)
    lacking += ["labelled frames that your model was not trained on, as --validation"] * (not request.validation)
    primary = request.primary[1] if request.primary else "MODEL"
    data = ["--validation", request.validation or "DATA"]
    # A referee that learnt from --validation is cross-fitted next time, and that needs its negatives again.
    data += ["--negatives", request.negatives] if request.negatives and not request.train else []
    command = shell_command("rbqe", "fit", "--primary", primary, *data, "--out", out)
    return FitResult(
        [
            f"Wrote the referee to {out / REFEREE}. It works wherever a --referee is asked for.",
            f"A gate still needs {', and '.join(lacking)}. This keeps the referee:",
            f"  {command}",
        ]
    )


def _finish_with_gate(
    request: FitRequest, data: FitData, validation: Dataset, primary: Path | Model, cross_fit: Trainer | None
) -> FitResult:
    assert request.primary is not None
    out, referee = request.out, load_model(request.out / REFEREE, None)
    if cross_fit:
        if not (request.independent_frames or all(sample.group for sample in validation.samples)):
            log.warning("Without --groups, cross-fitting may train and test on one video, which flatters the referee.")
        referee = CrossFitted(cross_fit, deal_folds(validation, data), data, identity_of(referee))
    writer = score_dataset(
        validation,
        {request.primary[0]: primary, REFEREE: referee},
        out / SCORES,
        request.options,
        out / JOURNALS,
        before_predicting=lambda: getattr(referee, "predictors", None),
    )
    table = read_calibration_table(out / SCORES)
    calibrated = calibrate_fit(table, request, len(getattr(referee, "folds", ())))
    gate = calibrated.gate or _earlier_gate(out, table)
    write_bundle(out, gate, request.primary, {REFEREE: out / REFEREE}, request.options)
    best = calibrated.comparison.with_referee or calibrated.comparison.ranked[0]
    _write_report(table, best.name, request)
    lines = describe_fit(table, calibrated, request.promise.threshold)
    if calibrated.refusal:
        kept = f"{out} keeps its earlier gate" if gate else f"{out} has no gate yet"
        refusal = (
            f"{calibrated.refusal}\n{kept}. Its referee and scores are kept, so a fit with another target is quick."
        )
        return FitResult(lines, refusal)
    own_masks = ["--primary", "MASKS"] if isinstance(primary, Path) else []
    command = shell_command("rbqe", "run", "FRAMES", "--bundle", out, *own_masks, "--out", "results")
    closing = ["", f"Wrote {out}. The details are in {out / REPORT}. To judge new frames or a video:", f"  {command}"]
    return FitResult(lines + closing, failures=writer.notices.failures)


def _earlier_gate(out: Path, table: Selection) -> Gate | None:
    """The gate that the bundle has, if it was calibrated with these very models."""
    with suppress(InputError):
        gate = Gate.load(out / GATE_NAME)
        gate.check_models(table.identity(table.primary), {REFEREE: table.identity(REFEREE)})
        return gate if gate.models.primary_name == table.primary else None
    return None


def _write_report(table: Selection, signal: str, request: FitRequest) -> None:
    thresholds = sorted({*THRESHOLDS, request.promise.threshold})
    write_page(build_study(table.rows, Provenance.of([table.path]), thresholds, signal), request.out / REPORT)
