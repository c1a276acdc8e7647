"""From labelled frames to a quick referee: an ordinary trained model in its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from rbqe.core.atomic import atomic_folder
from rbqe.core.console import log
from rbqe.core.hashing import json_sha256, short_hash
from rbqe.core.machine import hardware, installed_versions
from rbqe.core.words import counted
from rbqe.data.datasets.dataset import Dataset, Sample, spread
from rbqe.data.datasets.split import Digest
from rbqe.predictors.architectures.dinov2_quick import Learnt, QuickDinov2
from rbqe.predictors.formats.card import CARD_NAME, ModelCard, SplitRecord, weights_sha256
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.predictors.weights.fetch import find_weights, start_name
from rbqe.training.quick.features import ONE_OBJECT, EncodedView, Encoder, Task, encode, encode_as_they_are
from rbqe.training.quick.grader import with_trained_grader
from rbqe.training.quick.head import train_head
from rbqe.training.quick.sizes import RefereeSize

STEPS = 400
RECIPE_VERSION = 3
"""Raise it when a change to the training should replace the referees that users already have."""
MOST_FRAMES, MOST_NEGATIVES = 2000, 1000
"""The head's schedule is too short to learn from more."""
KEPT_FOR_TUNING = 300
FEWEST_UNLEARNT = 30


@dataclass(frozen=True)
class QuickTrainer:
    """Trains heads on one data set, or on parts of it, from features that are computed once.

    `digests` are those of the data set's samples and of the negatives. `work` holds what a killed run resumes from.
    """

    dataset: Dataset
    negatives: Sequence[Sample]
    digests: Mapping[Sample, Digest]
    weights: str
    size: RefereeSize
    work: Path
    task: Task = ONE_OBJECT
    seed: int = 0

    @cached_property
    def key(self) -> str:
        """A hash of all that the referee learns from. Users' referees hold it, so its parts must not change."""
        seen = [[(self.digests[sample].frame, self.digests[sample].truth) for sample in part] for part in self._used]
        return json_sha256(RECIPE_VERSION, self.encoder.key, seen, *([self.task.classes] if self.task.classes else []))

    def train(self, destination: Path) -> None:
        """Write the referee that has learnt from all frames."""
        samples, negatives = self._used
        log.info("Training the referee on %s.", self.dataset.name)
        if len(samples) < len(self.dataset.samples):
            log.info(
                "The quick referee learns from %d of the frames, spread evenly. --effort full uses all.", len(samples)
            )
        if torch.cuda.is_available():
            log.info("This machine has a GPU, so --effort full is within reach. It fine-tunes the whole encoder.")
        network = self.network()
        names = {sample.image: sample for sample in samples} | {f"negatives/{each.image}": each for each in negatives}
        hashes = {name: short_hash(self.digests[sample].frame) for name, sample in names.items()}
        data = f"{counted_cases(len(samples), self.dataset)} of {self.dataset.name}"
        data += f" and {counted(len(negatives), 'negative')}" if negatives else ""
        pixels = self.size.input.size
        with atomic_folder(destination) as draft:
            network.save(draft)
            ModelCard(
                name="referee",
                family=network.family,
                origin=f"{network.description} {start_name(self.weights)}, trained on {data}, {pixels} px",
                input=self.size.input,
                classes=list(self.task.classes),
                output=self.task.output,
                neighbours=self.task.volumes,
                weights_sha256=weights_sha256(draft),
                int8=self.encoder.int8,
                seed=self.seed,
                synthetic=self.dataset.synthetic,
                split=SplitRecord(dataset=self.dataset.name, seed=0, train=hashes, validation={}, held_out={}),
                recipe={"effort": "quick", "version": RECIPE_VERSION, "steps": self._steps},
                recipe_sha256=self.key,
                hardware=hardware(torch.get_num_threads()),
                versions=installed_versions(("rbqe", "torch", "transformers")),
            ).save(draft / CARD_NAME)

    def network(self) -> QuickDinov2:
        return QuickDinov2(self.encoder.network, self._learnt(self._used[0]))

    def predictor(self, samples: Sequence[Sample]) -> NetworkPredictor:
        """A referee that has learnt from `samples` alone. It is not saved."""
        return self.encoder.referee(self._learnt([sample for sample in samples if sample in self._examples]))

    @cached_property
    def some_examples(self) -> list[EncodedView]:
        """Those of its negatives and of some labelled frames, for a later tuning to go on learning from."""
        encoded = encode(self.encoder, spread(self._used[0], KEPT_FOR_TUNING), self._learnt_negatives, MOST_FRAMES)
        return [view for own in encoded.values() for view in own]

    @cached_property
    def unlearnt_negatives(self) -> list[EncodedView]:
        """They show how often a head finds something in empty frames that are new to it."""
        return [view for (view,) in encode_as_they_are(self.encoder, held_back(self._used[1]))]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(find_weights(self.weights, "--weights"), self.size, self.work / "features", self.task)

    @property
    def _steps(self) -> int:
        return STEPS * self.size.longer_training

    @cached_property
    def _used(self) -> tuple[list[Sample], list[Sample]]:
        return spread(self.dataset.samples, MOST_FRAMES), spread(self.negatives, MOST_NEGATIVES)

    @cached_property
    def _learnt_negatives(self) -> list[Sample]:
        unlearnt = set(held_back(self._used[1]))
        return [sample for sample in self._used[1] if sample not in unlearnt]

    @cached_property
    def _examples(self) -> dict[Sample, list[EncodedView]]:
        return encode(self.encoder, self._used[0], self._learnt_negatives, MOST_FRAMES)

    def _learnt(self, samples: Sequence[Sample]) -> Learnt:
        sources = [[example for sample in (*samples, *self._learnt_negatives) for example in self._examples[sample]]]
        head = train_head(sources, self._steps, self.unlearnt_negatives, task=self.task, seed=self.seed)
        return with_trained_grader(head, sources, self.task, self.seed)


def held_back(negatives: Sequence[Sample]) -> list[Sample]:
    """Every third folder, since a folder is often a video. With fewer folders, the last third of the frames."""
    folder_of = {sample: sample.image.rpartition("/")[0] for sample in negatives}
    chosen = set(sorted(set(folder_of.values()))[2::3])
    part = [sample for sample in negatives if folder_of[sample] in chosen]
    if not FEWEST_UNLEARNT <= len(part) <= len(negatives) / 2:
        part = list(negatives[len(negatives) - len(negatives) // 3 :])
    return part if len(part) >= FEWEST_UNLEARNT else []


def counted_cases(count: int, dataset: Dataset) -> str:
    return counted(count, f"{'synthetic ' if dataset.synthetic else ''}{'volume' if dataset.volumes else 'frame'}")
