"""Which data sets a run trains and tests on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.shell import shell_command
from rbqe.data.datasets.known import KVASIR, known_dataset
from rbqe.data.datasets.layouts import Dataset, find_dataset, is_dataset, open_dataset
from rbqe.data.datasets.phantoms import write_phantoms
from rbqe.data.masks.options import MaskOptions, mask_options


@dataclass(frozen=True)
class TestData:
    __test__ = False

    datasets: list[Dataset]
    notices: list[str]


@dataclass(frozen=True)
class DataSelection:
    """`train` and `test` name labelled data under `root`. A `root` that is itself a data set stands for both."""

    root: str
    train: str
    test: Sequence[str] | str = field(default_factory=list)
    split_seed: int = 0
    sample: int | None = None
    phantoms: bool = False
    classes: str | None = None
    ignore: str | int | None = None
    groups: str | None = None
    """These three are as `--classes`, `--ignore` and `--groups`."""

    def __post_init__(self) -> None:
        if not isinstance(self.split_seed, int) or not 0 <= self.split_seed < 2**32:
            raise InputError(f"data.split_seed must be a whole number from 0, not {self.split_seed!r}.")
        if self.sample is not None and (not isinstance(self.sample, int) or self.sample < 1):
            raise InputError(f"data.sample must be a number of frames, not {self.sample!r}.")

    @property
    def folder(self) -> Path:
        return Path(str(self.root)).expanduser()

    def mask_options(self, options: MaskOptions | None = None) -> MaskOptions:
        """`options`, with this selection's classes and ignored labels where it has any."""
        own = mask_options(self.classes, self.ignore).model_dump(exclude_defaults=True)
        return (options or MaskOptions()).model_copy(update=own)

    def training_set(self) -> Dataset:
        self._prepare()
        if dataset := find_dataset(self.folder, str(self.train), self.mask_options(), self.groups):
            return _described(dataset)
        if known_dataset(str(self.train)) and is_dataset(self.folder):
            return _described(open_dataset(self.folder, self.mask_options(), self.groups))
        raise InputError(f"The training set is missing. {self.how_to_get([str(self.train)])}")

    def test_data(self, options: MaskOptions | None = None) -> TestData:
        self._prepare()
        options = self.mask_options(options)
        names = [str(name) for name in (self.test if isinstance(self.test, list | tuple) else [self.test])]
        if not names and not is_dataset(self.folder):
            raise InputError("data.test names no data set.")
        found = {name: find_dataset(self.folder, name, options, self.groups) for name in names}
        datasets = [dataset for dataset in found.values() if dataset]
        missing = [name for name, dataset in found.items() if not dataset]
        # Only the paper's sets may be absent: any other name was typed, so its absence is a mistake.
        if typed := [name for name in missing if not known_dataset(name)]:
            raise InputError(self.how_to_get(typed))
        if not datasets and is_dataset(self.folder):
            datasets, missing = [open_dataset(self.folder, options, self.groups)], []
        if not datasets:
            raise InputError(f"The test sets are missing. {self.how_to_get(names)}")
        if len({dataset.name for dataset in datasets}) < len(datasets):
            raise InputError(f"data.test names two folders of one name: {', '.join(names)}. Rename one.")
        notices = [f"{name} is missing, and left out." for name in missing]
        notices += [notice for dataset in datasets for notice in _described(dataset).notices]
        return self._sampled(TestData(datasets, notices))

    def how_to_get(self, names: Sequence[str]) -> str:
        """Sentences about data sets that are missing."""
        missing = f"There is no data set {', '.join(names)} in {self.folder}."
        missing += " If your data is elsewhere, set data_dir=DIR."
        if not all(map(known_dataset, names)):
            formats = "YOLO, COCO, LabelMe or nnU-Net"
            return f"{missing} A data set is a folder with images/ and masks/, or annotations in {formats} format."
        action = "To download it, run" if names == [KVASIR.name] else "This command says where to get them"
        return f"{missing} {action}:\n  {shell_command('rbqe', 'data', 'download', *names, '--data-dir', self.folder)}"

    def _prepare(self) -> None:
        if self.phantoms:
            write_phantoms(self.folder)

    def _sampled(self, whole: TestData) -> TestData:
        samples = [sample for dataset in whole.datasets for sample in dataset.samples]
        if self.sample is None or self.sample >= len(samples):
            return whole
        order = np.random.RandomState(self.split_seed).permutation(len(samples))
        chosen = {samples[index] for index in order[: self.sample]}
        datasets = [replace(one, samples=[s for s in one.samples if s in chosen]) for one in whole.datasets]
        notice = f"These are results on a random sample of {self.sample} of the {len(samples)} frames."
        return TestData(datasets, [*whole.notices, notice])


def _described(dataset: Dataset) -> Dataset:
    log.info("%s: %s", dataset.name, f"{dataset.masks.description} {dataset.grouping}".strip())
    return dataset
