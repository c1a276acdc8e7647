"""Tuning a quick referee on frames of the site where it will be used."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from rbqe.core.atomic import atomic_folder
from rbqe.core.console import log
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.identity import identity_of
from rbqe.core.words import counted
from rbqe.data.datasets.dataset import Dataset, Sample, spread
from rbqe.predictors.architectures.dinov2_quick import GRADER_NAME, HEAD_NAME, Learnt
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, weights_sha256
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.training.quick.features import EncodedView, encode_as_they_are
from rbqe.training.quick.grader import with_trained_grader
from rbqe.training.quick.head import train_head
from rbqe.training.quick.loop import BATCH_SIZE
from rbqe.training.quick.trainer import QuickTrainer, counted_cases

RECIPE_VERSION = 1
STEPS = 150
MOST_SITE_FRAMES = STEPS * BATCH_SIZE // 2
UNTUNED = "untuned"
"""Inside a tuned referee's folder, the weights and the card that it started from."""


class PseudoLabel(NamedTuple):
    """A frame with a model's mask in place of its truth."""

    group: str
    image_sha256: str
    view: EncodedView


class PseudoLabels(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def labels(self) -> list[PseudoLabel]: ...


Grouped = TypeVar("Grouped", Sample, PseudoLabel)


@dataclass(frozen=True)
class SiteTrainer:
    """Tunes the referee in the folder `start`, which `base` made, on `site` or on parts of it."""

    base: QuickTrainer
    start: Path
    site: Dataset
    unlabelled: PseudoLabels | None = None
    """Every referee learns from all of these."""
    _views: dict[Sample, list[EncodedView]] = field(default_factory=dict, init=False)

    @cached_property
    def key(self) -> str:
        """A hash of all that the referee learns from."""
        digests = self.base.digests
        learnt = [(digests[sample].frame, digests[sample].truth, sample.group) for sample in self.site.samples]
        start = self.base.key, weights_sha256(self.start)
        return json_sha256(RECIPE_VERSION, STEPS, start, learnt, self.unlabelled and self.unlabelled.key)

    def train(self, destination: Path) -> None:
        """Write the referee that has learnt from all of the site's frames."""
        log.info("Tuning the referee on the site's frames.")
        tuned, card = self._learnt(self.site.samples), ModelCard.load(self.start / CARD_NAME)
        hashes = {f"site/{one.image}": short_hash(self.base.digests[one].frame) for one in self.site.samples}
        learnt = [f"{counted_cases(len(hashes), self.site)} of {self.site.name}"] if hashes else []
        if pseudo := self._pseudo_labels:
            hashes |= {f"unlabelled/{number}": short_hash(one.image_sha256) for number, one in enumerate(pseudo)}
            learnt.append(counted(len(pseudo), "model-labelled frame"))
        with atomic_folder(destination) as draft:
            shutil.copytree(self.start, draft, dirs_exist_ok=True)
            (draft / UNTUNED).mkdir(exist_ok=True)
            for name in (HEAD_NAME, CARD_NAME, *([GRADER_NAME] if tuned.grader else [])):
                (draft / name).replace(draft / UNTUNED / name)
            tuned.save(draft)
            changes = {
                "origin": f"{card.origin}, tuned on {' and '.join(learnt)}",
                "weights_sha256": weights_sha256(draft),
                "synthetic": card.synthetic or self.site.synthetic,
                "split": card.split.model_copy(update={"train": card.split.train | hashes}),
                "recipe": card.recipe | {"site": {"version": RECIPE_VERSION, "steps": STEPS}},
                "recipe_sha256": self.key,
            }
            card.model_copy(update=changes).save(draft / CARD_NAME)

    def predictor(self, samples: Sequence[Sample]) -> NetworkPredictor:
        """A referee that has learnt from `samples` alone, of the site's frames. It is not saved."""
        return self.base.encoder.referee(self._learnt(samples))

    def encode_site(self) -> None:
        """Compute all features now, on all cores. Scoring would ask for them one by one."""
        encoder = self.base.encoder
        encoder.on_all_cores(
            lambda sample: [len(encoder.features(frame)) for frame, _ in sample.read_classes(sys.maxsize)],
            self.site.samples,
        )

    def untuned(self, loaded: object = None) -> NetworkPredictor:
        """The referee in `start`, on the features that are computed once. It takes the identity of `loaded`."""
        return self.base.encoder.referee(Learnt.load(self.start), identity_of(loaded) if loaded else None)

    @property
    def _pseudo_labels(self) -> list[PseudoLabel]:
        return self.unlabelled.labels if self.unlabelled else []

    def _learnt(self, samples: Sequence[Sample]) -> Learnt:
        chosen, task = _evenly_by_group(samples), self.base.task
        new = [sample for sample in dict.fromkeys(chosen) if sample not in self._views]
        slices = -(-MOST_SITE_FRAMES // max(len(self.site.samples), 1))
        self._views.update(zip(new, encode_as_they_are(self.base.encoder, new, slices), strict=True))
        labelled = [view for sample in chosen for view in self._views[sample]]
        site = labelled, [one.view for one in _evenly_by_group(self._pseudo_labels)]
        sources = [source for source in site if source]
        # Without half a batch of what it learnt before, the head finds objects in far more empty frames.
        sources += [self.base.some_examples] * len(sources)
        head = train_head(sources, STEPS, self.base.unlearnt_negatives, Learnt.load(self.start).head, task)
        return with_trained_grader(head, sources, task)


def copy_untuned(referee: Path, destination: Path) -> None:
    """Copy a referee as it was before it learnt from any site."""
    shutil.copytree(referee, destination, ignore=shutil.ignore_patterns(UNTUNED))
    if (referee / UNTUNED / HEAD_NAME).is_file():
        shutil.copytree(referee / UNTUNED, destination, dirs_exist_ok=True)


def _evenly_by_group(samples: Sequence[Grouped]) -> list[Grouped]:
    """As many frames of each group, since a long video teaches little more than a short one."""
    groups = defaultdict(list)
    for number, sample in enumerate(samples):
        groups[sample.group or number].append(sample)
    each = max(MOST_SITE_FRAMES // max(len(groups), 1), 1)
    return spread([one for own in groups.values() for one in islice(cycle(spread(own, each)), each)], MOST_SITE_FRAMES)
