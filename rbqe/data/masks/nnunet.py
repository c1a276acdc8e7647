"""The class names in an nnU-Net or Medical Segmentation Decathlon `dataset.json`."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.data.io.channels import DATASET_FILE
from rbqe.data.io.documents import first_bytes, read_json
from rbqe.data.masks.label_maps import Classes, Label
from rbqe.data.masks.options import MaskOptions


@dataclass(frozen=True)
class _DatasetJson:
    labels: dict[str, int | list[int] | str]
    regions_class_order: list[int] | None = None


@dataclass(frozen=True)
class DatasetLabels:
    classes: Classes = field(default_factory=dict)
    ignore: list[Label] = field(default_factory=list)
    regions: bool = False
    """The model has a sigmoid for each class, in this order, and no channel for the background."""
    is_own: bool = True
    """They are the folder's own, and not the truth's."""

    @property
    def region_channels(self) -> list[frozenset[Label]]:
        return list(map(frozenset, self.classes.values())) if self.regions else []

    def applied_to(self, options: MaskOptions) -> MaskOptions:
        """The user's own classes come first, and may use these names as labels. One class needs no name."""
        known = {name.casefold(): labels for name, labels in self.classes.items()}

        def numbers(labels: list[Label]) -> list[Label]:
            return [number for label in labels for number in known.get(str(label).casefold(), [label])]

        def of_class(name: str, labels: list[Label]) -> list[Label]:
            """The file's own table wins over numbers that were meant for another source."""
            own, given = known.get(name.casefold(), []), numbers(labels)
            return own if self.is_own and own and given == labels and set(own).isdisjoint(given) else given

        classes = {name: of_class(name, labels) for name, labels in options.classes.items()}
        ignore = numbers(options.ignore)
        kept = {name: labels for name, labels in self.classes.items() if not set(labels) <= set(ignore)}
        default = kept if len(self.classes) > 1 else {}
        return options.model_copy(update={"classes": classes or default, "ignore": ignore + self.ignore})


def find_labels(masks: Path, truth: Path | None = None) -> DatasetLabels:
    """The labels for a folder: from the file in it or above `labelsTr`, or else from that of the truth."""
    for folder in filter(None, (masks, truth)):
        homes = [folder, folder.absolute().parent] if folder.absolute().name.startswith("labels") else [folder]
        for home in homes:
            if b'"labels"' in first_bytes(home / DATASET_FILE):
                return replace(_read_labels(home / DATASET_FILE), is_own=folder is masks)
    return DatasetLabels()


def _read_labels(path: Path) -> DatasetLabels:
    document = read_json(path, _DatasetJson, "an nnU-Net dataset.json")
    classes: Classes = {}
    for key, value in document.labels.items():
        # The Decathlon and nnU-Net 1 write "1": "liver", and nnU-Net 2 writes "liver": 1.
        name, labels = (value, key) if key.isdecimal() and isinstance(value, str) else (key, value)
        if isinstance(labels, str) and not labels.isdecimal():
            raise InputError(f"{path} gives the class {name} the label {labels!r}. A label is a whole number.")
        classes.setdefault(name.replace(":", " "), []).extend(labels if isinstance(labels, list) else [int(labels)])
    ignore = classes.pop("ignore", [])
    classes = {name: labels for name, labels in classes.items() if labels not in ([0], [])}
    return DatasetLabels(classes, ignore, regions=document.regions_class_order is not None)
