"""The frames that `rbqe fit` uses. No model may have learnt from those that calibrate the gate."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.data.datasets.copies import find_copies
from rbqe.data.datasets.layouts import Dataset, Sample, open_dataset, polyp_free_samples
from rbqe.data.datasets.split import Digest, read_digests
from rbqe.data.folders import without_layout
from rbqe.data.masks.options import MaskOptions
from rbqe.workflows.fit.request import FitRequest

MOST_SEEN_SHARE = 0.5
"""A few frames that a model has seen are left out of the validation. More than this means that it is the wrong data."""


@dataclass(frozen=True)
class FitData:
    train: Sequence[Dataset]
    negatives: list[Sample]
    validation: Dataset | None
    digests: Mapping[Sample, Digest]

    def perceptual_hashes(self, samples: Iterable[Sample]) -> list[str]:
        return [self.digests[sample].perceptual for sample in samples]

    def without_seen(
        self, where: str, exact: Collection[str] = (), perceptual: Sequence[str] = (), patients: Collection[str] = ()
    ) -> "FitData":
        """Leave the frames with these hashes out of the validation, and name the patients that are on both sides."""
        if self.validation is None:
            return self
        samples, exact, patients = self.validation.samples, set(exact), set(patients)
        copies = zip(samples, find_copies(self.perceptual_hashes(samples), perceptual), strict=True)
        seen = {sample for sample, found in copies if found.size or short_hash(self.digests[sample].frame) in exact}
        suspects = [sample for sample in samples if sample in seen or patients & {_group(sample), _folder(sample)}]
        if shared := sorted(set(map(_group, suspects)) - {""}):
            log.warning(
                "These patients or videos of --validation seem to be %s too: %s. If they are, take them out of one "
                "side, or the gate will look better than it is.",
                where,
                ", ".join(shared),
            )
        if not seen:
            return self
        overlap = (
            f"{len(seen)} of the {len(samples)} frames in --validation, such as "
            f"{min(sample.image for sample in seen)!r}, are {where} too, as they are or as near-copies."
        )
        if len(seen) > MOST_SEEN_SHARE * len(samples):
            raise InputError(
                f"{overlap} A gate calibrated on them would be too lenient. Give --validation frames that no model "
                "has seen. With only one labelled set that is new to the primary, give --validation alone."
            )
        log.warning("%s They are left out of the validation.", overlap)
        return replace(self, validation=replace(self.validation, samples=[one for one in samples if one not in seen]))


def open_data(request: FitRequest) -> FitData:
    """Open and read all the data, so that a bad file stops the command at its start."""
    train, validation = [], None
    for path in {path.resolve(): path for path in request.train}.values():
        has_groups = request.validation is None or path.samefile(request.validation)
        train.append(_open(path, "--train", request.groups if has_groups else None, request.options))
    if request.validation:
        validation = _open(request.validation, "--validation", request.groups, request.options)
        if request.primary and request.target_given and request.promise.bound:
            _require_groups(validation, request)
    negatives = polyp_free_samples(request.negatives) if request.negatives else []
    training = [sample for dataset in train for sample in dataset.samples]
    digests = read_digests([*training, *negatives, *(validation.samples if validation else ())])
    data = FitData(train, negatives, validation, digests)
    for where, samples in {"in --negatives": negatives, "in --train": training}.items():
        data = data.without_seen(where, perceptual=data.perceptual_hashes(samples), patients=patient_names(samples))
    return data


def patient_names(samples: Iterable[Sample]) -> list[str]:
    """Every name by which other data may know these frames' patients: their groups, and their folders at any level."""
    names = set()
    for sample in samples:
        names |= {_group(sample), _folder(sample), *map(str, PurePosixPath(_folder(sample)).parents)}
    return sorted(names - {"", "."})


def _group(sample: Sample) -> str:
    return sample.group.removeprefix(f"{sample.dataset}/")


def _folder(sample: Sample) -> str:
    return without_layout(sample.image)[1].rpartition("/")[0]


def _open(path: Path, option: str, groups: str | None, options: MaskOptions) -> Dataset:
    """Of data with its own split, `--train` takes the training part, and `--validation` the rest."""
    dataset = open_dataset(path, options, groups)
    if dataset.volumes:
        raise InputError(
            f"{path} holds volumes, and `rbqe fit` trains a referee on 2D frames only. Score the masks of two 3D "
            "models with `rbqe score`, and make the gate with `rbqe calibrate`."
        )
    if dataset.has_split:
        held_out = option == "--validation"
        part = [sample for sample in dataset.samples if (sample.split in ("validation", "test")) == held_out]
        which = "validation and test" if held_out else "training"
        log.info("%s has its own split, so %s takes its %d %s frames.", path, option, len(part), which)
        dataset = replace(dataset, samples=part)
    for line in filter(None, (dataset.masks.description, dataset.grouping if option == "--validation" else "")):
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
