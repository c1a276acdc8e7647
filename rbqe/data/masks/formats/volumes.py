"""Label volumes in NIfTI, NRRD or MetaImage files, with nnU-Net's probabilities where they lie beside them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rbqe.core.console import log, progress
from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.prediction import LazyMasks, Mask, Masks, Prediction, Probabilities
from rbqe.core.words import listed
from rbqe.data.io.images import IMAGE_SUFFIXES
from rbqe.data.masks.label_maps import Classes, labelled
from rbqe.data.masks.label_tables import LabelTables
from rbqe.data.masks.mask_set import MaskSet, SplitMasks, holds_weights, open_masks
from rbqe.data.masks.nnunet import find_labels
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Role, index_names, list_files
from rbqe.data.volumes.files import VOLUME_SUFFIXES, volume_files, volume_stem
from rbqe.data.volumes.labels import labels_in, read_labels
from rbqe.data.volumes.softmax import Softmax
from rbqe.data.volumes.space import Resampling, resampling

_PLAIN = 255
"""A source with this label alone holds plain masks, which are compared with all classes as one."""


class LabelVolumes(MaskSet):
    """A folder with one volume for each case, or a single volume."""

    priority = 10

    def __init__(self, path: Path, role: Role, options: MaskOptions) -> None:
        super().__init__(path, role, options)
        single = {volume_stem(path.name) or "": path.name}
        self.entries = index_names(path, options.prefer, VOLUME_SUFFIXES) if path.is_dir() else single
        self._tables = LabelTables({name: self.location(name) for name in self.entries}, options.classes, path)
        if not (options.classes or self._tables.agree):
            self.options = options = options.model_copy(update={"classes": {one: [one] for one in self._tables.names}})
            self.classes = self.class_names = list(options.classes)
        for labels in (*options.classes.values(), options.ignore):
            self._tables.numbers(labels)
        self._regions = find_labels(path, options.names_from).region_channels
        self._soft = options.soft and role == "prediction" and not options.classes
        if any(map(self._softmax, self.entries)):
            self.description = "Volumes, with probabilities from their .npz files."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Pictures may lie among the volumes, and volumes among a model's weights."""
        if not path.is_dir():
            return bool(volume_stem(path.name))
        volumes = len(list(list_files(path, VOLUME_SUFFIXES)))
        return volumes > 0 and volumes >= len(list(list_files(path, IMAGE_SUFFIXES))) and not holds_weights(path)

    def match(self, images: Iterable[str]) -> dict[str, str]:
        """A file that was given alone belongs to a single case, whatever its name."""
        images = list(images)
        if len(images) == 1 and not self.path.is_dir():
            return dict.fromkeys(images, *self.entries)
        return super().match(images)

    def read(self, name: str, grid: PixelGrid | None = None) -> Masks:
        """The masks come on `grid`, since a label map is resampled once for all its classes."""
        path = self.location(name)
        volume = read_labels(path, soft=self._soft)
        classes = {key: self._tables.numbers(labels, name) for key, labels in self.options.classes.items()}
        own, grid, unlabelled = volume.grid, grid or volume.grid, self._tables.numbers(self.options.ignore, name)
        fit = resampling(own, grid, path, stretch=self.options.stretch)
        voxels, geometry = fit.apply(volume.voxels), geometry_of(grid)
        if voxels.dtype.kind == "f":
            if len(classes) > 1:
                raise InputError(f"{path} holds fractions, not labels. Save each voxel's class as a whole number.")
            soft = Prediction(voxels > 0.5, voxels if self.role == "prediction" else None, geometry=geometry)
            return LazyMasks(classes or [""], lambda _: soft, resized=fit.resizes)
        # A model's plain mask may use the very number that marks ignored voxels in the truth.
        plain = self.role == "prediction" and unlabelled and not classes and len(labels_in(voxels)) == 1
        ignored = labelled(voxels, unlabelled) if unlabelled and not plain else None
        softmax = Softmax(file, own) if (file := self._softmax(name)) else None

        def make(class_name: str) -> Prediction:
            mask = labelled(voxels, classes[class_name]) if class_name else voxels != 0
            chances = partial(self._probabilities, softmax, classes, class_name, fit, mask) if softmax else None
            return Prediction(mask, chances, ignored=ignored, geometry=geometry)

        return LazyMasks(classes or [""], make, resized=fit.resizes)

    def labels(self) -> set[int]:
        """Every label that a file holds, but the ignored ones. Maps of probabilities count as plain masks."""
        found, soft = set[int](), False
        for name in progress(self.match(self.images()).values(), f"Finding the labels in {self.path.name}"):
            # A file that cannot be read is reported with its case.
            with suppress(InputError, MemoryError):
                voxels = read_labels(self.location(name), soft=self._soft).voxels
                soft |= voxels.dtype.kind == "f"
                found.update(() if voxels.dtype.kind == "f" else labels_in(voxels))
        return {_PLAIN} if soft and found <= {1, _PLAIN} else found - set(self._tables.numbers(self.options.ignore))

    def fingerprint(self, name: str) -> str:
        files = [*volume_files(self.location(name)), *filter(None, [self._softmax(name)])]
        return json_sha256(*map(file_sha256, files))

    def _softmax(self, name: str) -> Path | None:
        labels = self.location(name)
        path = labels.with_name(f"{volume_stem(labels.name)}.npz")
        return path if self.role == "prediction" and path.is_file() else None

    def _probabilities(
        self, softmax: Softmax, classes: Mapping[str, list[int]], class_name: str, fit: Resampling, mask: Mask
    ) -> Probabilities:
        """A model of regions has one channel for each, and none for the background."""
        labels = classes.get(class_name, [])
        if self._regions and class_name:
            if frozenset(labels) not in self._regions:
                raise InputError(
                    f"The model of {self.path} predicts regions, and the class {class_name} is none of those in "
                    "dataset.json. Name one of them, or move the .npz files away to score the masks alone."
                )
            channels = [self._regions.index(frozenset(labels))]
        elif not class_name:
            channels = list(range(0 if self._regions else 1, softmax.channels)) or [0]
        elif softmax.channels == len(classes) <= max(map(max, filter(None, classes.values()))):
            channels = [list(classes).index(class_name)]
        else:
            channels = [label for label in labels if label < softmax.channels]
        chances = softmax.fitted_to(mask, channels, fit, exclusive=not self._regions)
        if class_name == next(reversed(list(classes)), ""):
            softmax.require_whole()
        return chances


def label_volumes(masks: MaskSet) -> list[LabelVolumes]:
    """The set itself or, of a data set, each split's. There are none for masks of pictures."""
    members = [member for _, member in masks.members] if isinstance(masks, SplitMasks) else [masks]
    return [member for member in members if isinstance(member, LabelVolumes)]


def volume_classes(models: Sequence[Path], truth: Path | None, options: MaskOptions) -> Classes:
    """The classes of a command whose primary, the first of `models`, is stored as label volumes.

    Where nothing names them and a source holds several labels, each label is a class. The labels of all sources
    count, so that a class which the primary never predicts is still scored.
    """
    if options.classes or not LabelVolumes.recognises(models[0]):
        return options.classes
    roles: list[tuple[Path | None, Role]] = [*((path, "prediction") for path in models), (truth, "truth")]
    sources = [
        label_volumes(open_masks(path, role, options, truth))
        for path, role in roles
        if path and LabelVolumes.recognises(path)
    ]
    if named := [masks.options.classes for source in sources for masks in source if masks.options.classes]:
        # A class that only a later source has must not be lost. Numbers serve more sources than names do.
        every = [item for classes in named for item in classes.items()]
        return {
            name: next((own for key, own in every if key == name and isinstance(own[0], int)), labels)
            for name, labels in every
        }
    found = [{label for masks in source for label in masks.labels()} for source in sources]
    of_models = [labels for labels, source in zip(found, sources, strict=True) if source and source[0].role != "truth"]
    # Models that mark their one object by different numbers must not be set against each other by the truth's labels.
    deciding = found if len(set().union(*of_models)) <= 1 else of_models
    if all(len(labels) <= 1 for labels in deciding) or {_PLAIN} in of_models:
        return {}
    labels = sorted({label for labels in found if labels != {_PLAIN} for label in labels})
    log.info(
        "The volumes hold the labels %s, and each is a class. To name or join them, use --classes.", listed(labels)
    )
    return {str(label): [label] for label in labels}
