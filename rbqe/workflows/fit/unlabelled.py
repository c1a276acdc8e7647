"""Frames of the site that have no truth. Where the primary and the referee agree, the primary's mask stands for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rbqe.core.console import log, progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import json_sha256, pixels_sha256
from rbqe.core.identity import identity_of
from rbqe.core.prediction import Frame, Masks, Model, merge_classes
from rbqe.core.words import counted, listed
from rbqe.data.datasets.copies import find_copies, perceptual_hash
from rbqe.data.datasets.dataset import spread
from rbqe.data.groups import folder_groups
from rbqe.pipeline.assembly import build_scorer
from rbqe.pipeline.cases.case import Case, Cases
from rbqe.pipeline.inputs import open_cases
from rbqe.pipeline.notices import Notices
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.signals.overlap import overlap
from rbqe.training.quick.features import labelled_view
from rbqe.training.quick.site import MOST_SITE_FRAMES, PseudoLabel
from rbqe.workflows.bundle import REFEREE
from rbqe.workflows.fit.data import FitData, patient_names
from rbqe.workflows.fit.request import FitRequest

AGREED_DICE = 0.6
"""Two empty masks have a Dice of 1, and so count. Without them, the referee gained less."""


def open_unlabelled(request: FitRequest) -> list[Cases]:
    """Opened before any training, so that a bad input stops the command at its start."""
    scoring, notices = ScoringRequest(ScoringSpec((), options=request.options)), Notices()
    inputs = [open_cases(path, scoring, notices) for path in request.unlabelled]
    for cases in inputs:
        if cases.volumes:
            raise InputError(f"{cases.location} holds volumes, and --unlabelled takes only 2D frames and videos.")
    return inputs


def pseudo_label(group: str, frame: Frame, primary: Masks, referee: Masks) -> PseudoLabel | None:
    """The two must agree on every class."""
    classes, features = tuple(filter(None, referee)), next(iter(referee.values())).features
    own = primary if classes else {"": merge_classes(primary)}
    if features is None or any(overlap(own[name].mask, referee[name].mask).dice <= AGREED_DICE for name in referee):
        return None
    return PseudoLabel(group, pixels_sha256(frame), labelled_view(features, own, classes, frame))


@dataclass(frozen=True)
class Unlabelled:
    inputs: Sequence[Cases]
    request: FitRequest
    data: FitData
    primary: ModelSpec
    referee: Model
    """Before any tuning. Its predictions hold their features."""

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the labels, but for the referee."""
        frames = [
            (cases.dataset, case.image, cases.fingerprint(case))
            for cases, positions in self._chosen
            for case in map(cases.case, positions)
        ]
        primary = identity_of(self.primary.model).key, *self.primary.depends_on
        return json_sha256(frames, *primary, self.request.options.model_dump(), self._validation)

    @cached_property
    def labels(self) -> list[PseudoLabel]:
        """A patient who is in the validation too is left out, since the gate would look too good on them."""
        models = self.primary, ModelSpec(REFEREE, self.referee)
        scorer, notices = build_scorer(ScoringSpec(models, options=self.request.options)), Notices()
        hashes: dict[str, list[str]] = defaultdict(list)
        labels, count = [], sum(len(positions) for _, positions in self._chosen)
        for group, case in progress(self._cases(), "Predicting unlabelled frames", count):
            found = scorer.predict(case)
            for failure in found.failures:
                notices.fail(failure)
            if found.primary and found.referees:
                hashes[group].append(perceptual_hash(case.frame))
                if label := pseudo_label(group, case.frame, found.primary, found.referees[REFEREE]):
                    labels.append(label)
        patients, pictures = self._validation
        seen = [
            group
            for group, own in hashes.items()
            if group in patients or any(copies.size for copies in find_copies(own, pictures))
        ]
        if seen:
            log.warning(
                "These parts of --unlabelled seem to be in --validation too, and are left out: %s.", listed(seen)
            )
        labels = [label for label in labels if label.group not in seen]
        if not labels:
            raise InputError(
                "No frame of --unlabelled can be learnt from. The referee needs frames on which it agrees with the "
                "primary, from other patients than those in --validation. Give more, or leave the option out."
            )
        log.info("The referee learns the primary's mask on %d of %s.", len(labels), counted(count, "unlabelled frame"))
        return labels

    @cached_property
    def _validation(self) -> tuple[list[str], list[str]]:
        """Its patients' names, and its frames' perceptual hashes."""
        samples = self.data.validation.samples if self.data.validation else []
        return patient_names(samples), self.data.perceptual_hashes(samples)

    @cached_property
    def _chosen(self) -> list[tuple[Cases, list[int]]]:
        each = max(MOST_SITE_FRAMES // len(self.inputs), 1)
        return [(cases, spread(range(len(cases.images)), each)) for cases in self.inputs]

    def _cases(self) -> Iterator[tuple[str, Case]]:
        """Each with its group: its video, its sub-folder, or else the whole folder."""
        for cases, positions in self._chosen:
            assert cases.location
            whole, folders = Path(cases.location).stem if cases.fps else cases.dataset, folder_groups(cases.images)
            for position in positions:
                for case in cases.read(range(position, position + 1)):
                    yield folders.get(case.image) or whole, case
