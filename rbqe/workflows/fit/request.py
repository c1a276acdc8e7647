"""What `rbqe fit` was asked to do, and the frames that it will use, checked before any training."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.data.datasets.layouts import Dataset, Sample, open_dataset, polyp_free_samples
from rbqe.data.datasets.split import Digest, read_digests
from rbqe.data.groups import folder_level
from rbqe.data.masks.options import MaskOptions
from rbqe.gate.record import Promise
from rbqe.pipeline.bundle import MANIFEST_NAME

REFEREE, STATE = "referee", ".fit"
MOST_SEEN_SHARE = 0.5
"""A few frames that a model has seen are left out of the validation. More than this means that it is the wrong data."""


@dataclass(frozen=True)
class FitRequest:
    out: Path
    promise: Promise
    weights: str
    primary: tuple[str, Path] | None = None
    train: Path | None = None
    negatives: Path | None = None
    validation: Path | None = None
    groups: str | None = None
    target_given: bool = True
    """If not, `promise` is only tried, and a review share takes its place where it cannot be kept."""
    independent_frames: bool = False
    effort: Literal["quick", "full"] = "quick"
    real_time: bool = False
    options: MaskOptions = field(default_factory=MaskOptions)

    def check_paths(self) -> None:
        """`out` must be new, empty or an earlier bundle, and must lie apart from every input."""
        if not (self.train or self.validation):
            raise InputError(
                "Give labelled frames: --train for the referee to learn from, --validation to calibrate the gate on, "
                "or both. The primary must not have been trained on those in --validation."
            )
        groups = Path(self.groups) if self.groups and folder_level(self.groups) is None else None
        for path in filter(
            None, (self.primary and self.primary[1], self.train, self.negatives, self.validation, groups)
        ):
            if not path.exists():
                raise InputError(f"There is no file or folder {path}. Check the path.")
            if path.resolve().is_relative_to(self.out.resolve()) or self.out.resolve().is_relative_to(path.resolve()):
                raise InputError(f"The bundle {self.out} would mix with the input {path}. Choose another --out.")
        is_ours = any((self.out / name).exists() for name in (MANIFEST_NAME, STATE))
        if self.out.is_file() or (self.out.is_dir() and not is_ours and any(self.out.glob("[!.]*"))):
            raise InputError(f"{self.out} exists and is not a bundle. Give --out a new folder.")


@dataclass(frozen=True)
class FitData:
    train: Dataset | None
    negatives: list[Sample]
    validation: Dataset | None
    digests: Mapping[Sample, Digest]

    def hashes(self, samples: Collection[Sample]) -> set[str]:
        """As `ModelIdentity.trained_on` holds them."""
        return {short_hash(self.digests[sample].frame) for sample in samples}

    def without_seen(self, seen: Collection[str], whose: str) -> "FitData":
        """Leave out of the validation the frames with these hashes. `whose` says where they were seen."""
        if self.validation is None:
            return self
        samples, seen = self.validation.samples, set(seen)
        known = [sample for sample in samples if self.hashes([sample]) & seen]
        if not known:
            return self
        overlap = f"{len(known)} of the {len(samples)} frames in --validation, such as {known[0].image!r}, are {whose}."
        if len(known) > MOST_SEEN_SHARE * len(samples):
            raise InputError(
                f"{overlap} A gate calibrated on them would be too lenient. Give --validation frames that no model "
                "has seen. With only one labelled set that is new to the primary, give --validation alone."
            )
        log.warning("%s They are left out of the validation.", overlap)
        left_out = set(known)
        return replace(self, validation=replace(self.validation, samples=[s for s in samples if s not in left_out]))


def open_data(request: FitRequest) -> FitData:
    """Open and read all the data, so that a bad file stops the command at its start."""
    training_groups = None if request.validation else request.groups
    train = _open(request.train, "--train", training_groups, request.options) if request.train else None
    validation = (
        _open(request.validation, "--validation", request.groups, request.options) if request.validation else None
    )
    if validation and request.primary and request.target_given and request.promise.bound:
        _require_groups(validation, request)
    negatives = polyp_free_samples(request.negatives) if request.negatives else []
    labelled = [sample for dataset in (train, validation) if dataset for sample in dataset.samples]
    data = FitData(train, negatives, validation, read_digests([*labelled, *negatives]))
    data = data.without_seen(data.hashes(negatives), "in --negatives too")
    if train and validation:
        data = data.without_seen(data.hashes(train.samples), "in --train too")
        if shared := {one.group for one in train.samples} & {one.group for one in validation.samples} - {""}:
            log.warning(
                "--train and --validation both have a group named %r. If it is one patient or video, the gate will "
                "look better than it is.",
                min(shared),
            )
    return data


def _open(path: Path, option: str, groups: str | None, options: MaskOptions) -> Dataset:
    """Of data with its own split, `--train` takes the training part, and `--validation` the rest."""
    dataset = open_dataset(path, options, groups)
    if dataset.volumes:
        raise InputError(
            f"{path} holds volumes, and `rbqe fit` trains a referee on 2D frames only. Score the masks of two 3D "
            "models with `rbqe score`, and make the gate with `rbqe calibrate`."
        )
    if dataset.has_split:
        held = [sample.split in ("validation", "test") for sample in dataset.samples]
        part = [
            sample for sample, is_held in zip(dataset.samples, held, strict=True) if is_held != (option == "--train")
        ]
        which = "training" if option == "--train" else "validation and test"
        log.info("%s has its own split, so %s takes its %d %s frames.", path, option, len(part), which)
        dataset = replace(dataset, samples=part)
    for line in filter(None, (dataset.reading, dataset.grouping if option == "--validation" else "")):
        log.info("%s: %s", dataset.name, line)
    return dataset


def _require_groups(validation: Dataset, request: FitRequest) -> None:
    ungrouped = sum(not sample.group for sample in validation.samples)
    if ungrouped and not request.independent_frames:
        raise InputError(
            f"{ungrouped} of the {len(validation.samples)} frames in {request.validation} have no group. Frames of one "
            "video or patient fail together, and counting them as independent breaks the promise. Give each frame's "
            "patient with --groups, or pass --independent-frames if each frame is from a different patient."
        )
