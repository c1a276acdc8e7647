"""Letting the referee learn from the validation's frames, as far as the gate's target allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from rbqe.core.console import log
from rbqe.data.datasets.layouts import Sample
from rbqe.gate.calibration.choice import AS_GOOD, Candidate
from rbqe.scores.primary import FRAME
from rbqe.signals.catalog import signal_named
from rbqe.signals.soft import ABSENCE
from rbqe.training.quick.site import SiteTrainer
from rbqe.workflows.fit.calibration import Calibrated, calibrate_fit, candidate_of
from rbqe.workflows.fit.folds import CrossFitted, deal_folds, fewest_for, independent_units, spare_frames
from rbqe.workflows.fit.referee import trained_referee
from rbqe.workflows.fit.validation import Scored, Validation


@dataclass(frozen=True)
class SiteGain:
    """One signal on the same frames, before and after the referee learnt from the site."""

    before: Candidate
    after: Candidate
    spared: int | None = None
    """How many of the validation's frames it learnt from in place of calibrating on them. None if cross-fitted."""

    @property
    def kept(self) -> bool:
        """Only a cross-fit may choose. Under a certified promise, a choice would be one more test on its frames."""
        return self.spared is not None or not self.after.auc < self.before.auc - AS_GOOD


@dataclass(frozen=True)
class Fitted:
    scored: Scored
    calibrated: Calibrated
    gain: SiteGain | None = None


def fit_to_site(validation: Validation, trainer: SiteTrainer) -> Fitted:
    """A certified promise is calibrated on groups that the referee never learnt from. Any other is cross-fitted."""
    request, dataset, data = validation.request, validation.dataset, validation.data
    if not validation.grouped or len(independent_units(dataset, data)) < 2:
        log.info("The referee can learn from --validation too, if its frames are in two groups or more. See --groups.")
        return _held_out(validation, trainer, [])
    refusal, groups = "", len({sample.group or sample for sample in dataset.samples})
    if request.promise.bound == "certified" and (request.target_given or groups >= fewest_for(request.promise)):
        fitted = _held_out(validation, trainer, spare := spare_frames(dataset, data, request.promise))
        if request.target_given or not (refusal := fitted.calibrated.refusal):
            if not spare:
                log.info("The referee does not learn from --validation, since the promise needs all of its groups.")
            return fitted
    before = validation.score("before", trainer.start, trainer.untuned, trainer.encode_site)
    if not (request.target_given or refusal):
        # How many more groups a certified promise needs depends on the referee that it would get.
        refusal = calibrate_fit(before.table, request).refusal
    stand_in = partial(CrossFitted, trainer, deal_folds(dataset, data), data)
    scored = validation.score("cross-fitted", trained_referee(request, trainer), stand_in)
    calibrated = calibrate_fit(scored.table, request, refusal)
    gain = _gain(before, calibrated)
    if gain and not gain.kept:
        scored = validation.score("untuned", trainer.start)
        calibrated = calibrate_fit(scored.table, request, refusal)
    return Fitted(scored, calibrated, gain)


def _held_out(validation: Validation, trainer: SiteTrainer, spare: Sequence[Sample]) -> Fitted:
    """The referee learns from `spare` and from the unlabelled frames, and is calibrated on the rest as it will run."""
    request, dataset = validation.request, validation.dataset
    if not (spare or trainer.unlabelled):
        scored = validation.score("untuned", trainer.start)
        return Fitted(scored, calibrate_fit(scored.table, request))
    folder, learnt = trained_referee(request, replace(trainer, site=replace(dataset, samples=list(spare)))), set(spare)
    rest = validation.only([sample for sample in dataset.samples if sample not in learnt])
    scored = rest.score("held-out", folder, trainer.base.encoder.remembering)
    calibrated = calibrate_fit(scored.table, request)
    return Fitted(
        scored, calibrated, _gain(rest.score("before", trainer.start, trainer.untuned), calibrated, len(spare))
    )


def _gain(untuned: Scored, calibrated: Calibrated, spared: int | None = None) -> SiteGain | None:
    if (after := calibrated.comparison.with_referee) is None:
        return None
    columns = [after.name, ABSENCE, "referee_empty", "referee_dice"]
    frames = after.frames.drop(columns=columns).merge(untuned.table.rows[[*FRAME, *columns]], on=FRAME)
    return SiteGain(candidate_of(frames, signal_named(after.name)), after, spared)
