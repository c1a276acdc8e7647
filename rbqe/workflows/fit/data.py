"""The frames that `rbqe fit` uses. No model may have learnt from those that calibrate the gate."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.hashing import short_hash
from rbqe.core.words import listed
from rbqe.data.datasets.arrays import array_dataset, array_samples
from rbqe.data.datasets.copies import find_copies
from rbqe.data.datasets.dataset import spread
from rbqe.data.datasets.layouts import Dataset, Sample, open_dataset, polyp_free_samples
from rbqe.data.datasets.split import Digest, read_digests
from rbqe.data.folders import without_layout
from rbqe.data.io.images import SAMPLED_FRAMES, usual_bits
from rbqe.data.masks.arrays import ArrayMasks, array_classes
from rbqe.data.masks.formats.volumes import label_volumes, volume_classes
from rbqe.data.masks.label_maps import Classes
from rbqe.data.masks.mask_set import SplitMasks
from rbqe.data.masks.options import MaskOptions
from rbqe.workflows.fit.request import Data, FitRequest

MOST_SEEN_SHARE = 0.5
"""A few frames that a model has seen are left out of the validation. More than this means that it is the wrong data."""


@dataclass(frozen=True)
class FitData:
    train: Sequence[Dataset]
    negatives: list[Sample]
    validation: Dataset | None
    digests: Mapping[Sample, Digest]

    @property
    def volumes(self) -> bool:
        return (self.validation or self.train[0]).volumes

    @property
    def bits(self) -> int | None:
        """The depth that the validation's frames use, where it is above 8."""
        samples = self.validation.samples if self.validation and not self.volumes else []
        return usual_bits(sample.bits_used() for sample in spread(samples, SAMPLED_FRAMES))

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
    distinct = {data.resolve() if isinstance(data, Path) else id(data): data for data in request.train}
    for number, (place, data) in enumerate(distinct.items(), 1):
        is_validation = isinstance(request.validation, Path) and place == request.validation.resolve()
        groups = request.groups if request.validation is None or is_validation else None
        name = "train" if len(distinct) == 1 else f"train{number}"
        train.append(_own_part(open_labelled(data, name, request.options, groups), data, "--train"))
    if request.validation is not None:
        whole = open_labelled(request.validation, "validation", request.options, request.groups)
        validation = _own_part(whole, request.validation, "--validation")
        if request.primary and request.target_given and request.promise.bound:
            _require_groups(validation, request)
    _require_suitable([*train, *filter(None, [validation])], request)
    negatives: list[Sample] = []
    if isinstance(request.negatives, Path):
        negatives += polyp_free_samples(request.negatives)
    elif request.negatives is not None:
        negatives += array_samples(request.negatives, "negatives")
    training = [sample for dataset in train for sample in dataset.samples]
    digests = read_digests([*training, *negatives, *(validation.samples if validation else ())], bool(request.classes))
    fit_data = FitData(train, negatives, validation, digests)
    for where, samples in {"in --negatives": negatives, "in --train": training}.items():
        fit_data = fit_data.without_seen(where, (), fit_data.perceptual_hashes(samples), patient_names(samples))
    return fit_data


def open_labelled(data: Data, name: str, options: MaskOptions, groups: str | None = None) -> Dataset:
    """`name` is for data in memory, which has none of its own."""
    if isinstance(data, Path):
        return open_dataset(data, options, groups)
    if groups:
        raise InputError(f"groups is for files. Give {name} as a sequence of (frame, mask, group).")
    return array_dataset(data, name, options)


def classes_in_data(request: FitRequest) -> Classes:
    """The classes that the labelled data names or numbers, if they are several."""
    classes: Classes = {}
    given = [*(("train", data) for data in request.train), ("validation", request.validation)]
    opened = [open_labelled(data, name, request.options).masks for name, data in given if data is not None]
    for masks in opened:
        if label_volumes(masks):
            classes |= volume_classes([masks.path], None, request.options)
        elif len(masks.classes) > 1:
            known = (masks.members[0][1] if isinstance(masks, SplitMasks) else masks).options.classes
            classes |= {name: known.get(name, [int(name) if name.isdecimal() else name]) for name in masks.classes}
    classes |= array_classes([masks.items for masks in opened if isinstance(masks, ArrayMasks)], request.options)
    return classes if len(classes) > 1 else {}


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


def _own_part(dataset: Dataset, path: Data, option: str) -> Dataset:
    """Of data with its own split, `--train` takes the training part, and `--validation` the rest."""
    if dataset.has_split:
        held_out = option == "--validation"
        part = [sample for sample in dataset.samples if (sample.split in ("validation", "test")) == held_out]
        which = "validation and test" if held_out else "training"
        log.info("%s has its own split, so %s takes its %d %s frames.", path, option, len(part), which)
        dataset = replace(dataset, samples=part)
    for line in filter(None, (dataset.masks.description, dataset.grouping if option == "--validation" else "")):
        log.info("%s: %s", dataset.name, line)
    # The validation's notices are given when it is scored.
    for notice in dataset.notices if option == "--train" else ():
        log.warning("%s", notice)
    return dataset


def _require_suitable(datasets: Sequence[Dataset], request: FitRequest) -> None:
    volumes = [dataset.name for dataset in datasets if dataset.volumes]
    refusals = {
        f"{listed(volumes)} holds volumes, and the other data 2D frames. Give data of one kind.": (
            0 < len(volumes) < len(datasets)
        ),
        "--negatives and --unlabelled take 2D frames, so they cannot be used with volumes.": (
            volumes and (request.negatives is not None or request.unlabelled)
        ),
        "--effort full learns one object from image files. Leave it out for volumes, arrays or several classes.": (
            request.effort == "full" and (volumes or request.classes or request.has_arrays)
        ),
        f"--failure {request.promise.measure} is measured in millimetres, so only on volumes.": (
            not volumes and request.promise.measure != "dice"
        ),
    }
    if refusal := next((refusal for refusal, applies in refusals.items() if applies), None):
        raise InputError(refusal)


def _require_groups(validation: Dataset, request: FitRequest) -> None:
    ungrouped = sum(not sample.group for sample in validation.samples)
    if ungrouped and not request.independent_frames:
        raise InputError(
            f"{ungrouped} of the {len(validation.samples)} frames in {validation.name} have no group. Frames of one "
            "video or patient fail together, and counting them as independent breaks the promise. Give each frame's "
            "patient with --groups, or pass --independent-frames if each frame is from a different patient."
        )
