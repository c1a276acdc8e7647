"""`rbqe data list` and `rbqe data check`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.words import counted, listed
from rbqe.data.datasets.known import KNOWN, known_dataset
from rbqe.data.datasets.layouts import Dataset, find_dataset, is_dataset, open_dataset
from rbqe.data.datasets.split import read_digest


@dataclass
class DatasetProblems:
    lines: list[str] = field(default_factory=list)
    faults: int = 0
    """What would stop a run or spoil its results: an unusable file or folder, or training frames in a test set."""

    def fault(self, line: str) -> None:
        self.lines.append(line)
        self.faults += 1


def describe_known(data_dir: Path) -> Iterator[str]:
    yield f"In {data_dir}:"
    for known in KNOWN:
        try:
            dataset = find_dataset(data_dir, known.name)
            state = f"{len(dataset.samples)} of {known.frames} frames" if dataset else "missing"
        except InputError as error:
            state = f"unusable: {error}"
        yield f"  {known.name:<18} {state:<20} {known.credit}"


def check_data(data_dir: Path, train: str) -> DatasetProblems:
    if not data_dir.is_dir():
        raise InputError(f"There is no folder {data_dir}. Name it with --data-dir or RBQE_DATA.")
    problems = DatasetProblems()
    hashes = {dataset.name: _check(dataset, problems) for dataset in _datasets(data_dir, problems)}
    if not hashes and not problems.faults:
        raise InputError(f"{data_dir} holds no data set. Each needs images/ and masks/; see `rbqe data list`.")
    training = known.name if (known := known_dataset(train)) else train
    for first, second in combinations(hashes, 2):
        earlier = set(hashes[first].values())
        if shared := [image for image, digest in hashes[second].items() if digest in earlier]:
            line = f"{second} shares {counted(len(shared), 'frame')} with {first}: {listed(shared)}"
            if training in (first, second):
                problems.fault(f"Overlap between training and test data. {line}")
            else:
                problems.lines.append(line)
    if training in hashes and len(hashes) > 1 and not any(line.startswith("Overlap") for line in problems.lines):
        problems.lines.append(f"No frame of {training} has the same pixels as a test frame.")
    return problems


def _datasets(data_dir: Path, problems: DatasetProblems) -> list[Dataset]:
    if is_dataset(data_dir):
        return [open_dataset(data_dir)]
    folders = (folder for pattern in ("*", "TestDataset/*") for folder in sorted(data_dir.glob(pattern)))
    own = [str(folder.relative_to(data_dir)) for folder in folders if is_dataset(folder)]
    datasets = {}
    for name in (*(known.name for known in KNOWN), *(name for name in own if not known_dataset(Path(name).name))):
        try:
            datasets[name] = find_dataset(data_dir, name)
        except InputError as error:
            problems.fault(f"{name}: {error}")
    problems.lines += [f"{name}: missing" for name, dataset in datasets.items() if not dataset]
    return [dataset for dataset in datasets.values() if dataset]


def _check(dataset: Dataset, problems: DatasetProblems) -> dict[str, str]:
    """Return each readable frame's hash."""
    known, groups = known_dataset(dataset.name), {sample.group for sample in dataset.samples} - {""}
    count = (
        f"{len(dataset.samples)}{f' of {known.frames}' if known else ''} {'volumes' if dataset.volumes else 'frames'}"
    )
    problems.lines.append(f"{dataset.name}: {count}, {len(groups) or 'no'} groups")
    hashes, blank = {}, 0
    for sample in progress(dataset.samples, dataset.name, len(dataset.samples)):
        try:
            digest = read_digest(sample)
        except InputError as error:
            problems.fault(f"  unusable: {error}")
            continue
        hashes[sample.image] = digest.frame
        blank += not digest.found
    copies = Counter(hashes.values())
    if repeated := [image for image, digest in hashes.items() if copies[digest] > 1]:
        problems.lines.append(f"  duplicates: {len(copies)} frames are distinct; repeated are {listed(repeated)}")
    if dataset.unpaired:
        problems.lines.append(f"  {len(dataset.unpaired)} unpaired: {listed(dataset.unpaired, 3)}")
    if blank:
        problems.lines.append(f"  {counted(blank, 'frame')} with an empty mask")
    return hashes
