"""Folders of frames and masks, in the layouts that they are distributed in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rbqe.core.errors import InputError
from rbqe.core.prediction import Frame, Mask
from rbqe.data.datasets.known import ETIS, ETIS_GROUPS, KnownDataset, known_dataset, plain_name, sequence_group
from rbqe.data.groups import folder_groups, read_groups
from rbqe.data.io.images import read_frame
from rbqe.data.masks.binary import read_truth, to_grid
from rbqe.data.pairing import index_frames, pair_files

SYNTHETIC_MARKER = "SYNTHETIC.txt"
GROUPS_FILE = "groups.csv"
_FRAME_FOLDERS = ("images", "image", "original", "frames", plain_name(ETIS.name))
_MASK_FOLDERS = ("masks", "mask", "groundtruth")
_WRAPPERS = ("png", "tif")


@dataclass(frozen=True)
class Sample:
    dataset: str
    image: str
    group: str
    frame_path: Path
    truth_path: Path | None
    """None for a frame that is known to hold no polyp."""

    @property
    def paths(self) -> list[Path]:
        return [self.frame_path, *filter(None, [self.truth_path])]

    def read(self) -> tuple[Frame, Mask]:
        """The frame, and its truth on the same grid."""
        frame = read_frame(self.frame_path)
        if self.truth_path is None:
            return frame, np.zeros(frame.shape[:2], dtype=bool)
        grid = (frame.shape[0], frame.shape[1])
        return frame, to_grid(read_truth(self.truth_path), grid, self.truth_path).mask


@dataclass(frozen=True)
class Dataset:
    name: str
    frames: Path
    truths: Path
    samples: list[Sample]
    unpaired: list[Path]
    synthetic: bool

    @property
    def notices(self) -> list[str]:
        """What a reader of any result on it must know."""
        known, notices = known_dataset(self.name), []
        if known and len(self.samples) != known.frames:
            size = "partial" if len(self.samples) < known.frames else "larger than published"
            notices.append(f"{self.name} is {size}: {len(self.samples)} of {known.frames} frames.")
        if known is ETIS:
            notices.append(ETIS_GROUPS)
        if self.unpaired:
            notices.append(
                f"{self.name}: {len(self.unpaired)} files have no partner and are left out; "
                "`rbqe data check` names them."
            )
        return notices


def find_dataset(data_dir: Path, name: str) -> Dataset | None:
    """The data set `name`, which is a folder under `data_dir` or its `TestDataset`, or a path."""
    known = known_dataset(name)
    places = [data_dir / Path(name).expanduser()]
    if known:
        homes = [data_dir, *_children(data_dir, ["testdataset"])]
        spellings = [plain_name(spelling) for spelling in (known.name, *known.aliases)]
        places += [child for home in homes for child in _children(home, spellings)]
        places += [data_dir] if known_dataset(data_dir.resolve().name) is known else []
    folder = next((place for place in places if place.is_dir()), None)
    return None if folder is None else open_dataset(folder)


def open_dataset(folder: Path) -> Dataset:
    known = known_dataset(folder.resolve().name) or known_dataset(folder.name)
    name = known.name if known else folder.resolve().name
    frames, truths = _layout(folder) or (folder, folder)
    frame_files = index_frames(frames) if frames != truths or _is_flat(folder) else {}
    pairing = pair_files(frame_files, truths)
    pairs = {image: path for image, path in pairing.files.items() if path != frame_files[image]}
    if not pairs:
        layout = known.layout if known else "images/ and masks/, with files of the same names"
        raise InputError(f"{folder} holds no frame with a mask. It should hold {layout}.")
    groups = _groups(folder, name, known, pairs)
    samples = [Sample(name, image, groups[image], frame_files[image], path) for image, path in pairs.items()]
    unpaired = [path for image, path in frame_files.items() if image not in pairs]
    unpaired += pairing.unpaired if frames != truths else []
    return Dataset(name, frames, truths, samples, unpaired, synthetic=(folder / SYNTHETIC_MARKER).exists())


def is_dataset(folder: Path) -> bool:
    """Whether `folder` itself holds a folder of frames and one of masks."""
    return _own_layout(folder) is not None


def polyp_free_samples(folder: Path) -> list[Sample]:
    """A user's negatives: a folder of frames, which need no masks."""
    frames = index_frames(next(_children(folder, _FRAME_FOLDERS), folder))
    if not frames:
        raise InputError(f"{folder} holds no frames.")
    return [Sample(folder.name, image, "", path, None) for image, path in frames.items()]


def how_to_get(data_dir: Path, name: str) -> str:
    known = known_dataset(name)
    remedy = f"`rbqe data download {known.name}` gets it or says how" if known else "It needs images/ and masks/"
    return f"There is no data set {name} in {data_dir}. {remedy}; data_dir=DIR or RBQE_DATA names another folder."


def _layout(folder: Path) -> tuple[Path, Path] | None:
    # Archives often unpack into a folder of their own name.
    inner = _children(folder, [plain_name(folder.name), *_WRAPPERS])
    return _own_layout(folder) or next(filter(None, map(_layout, inner)), None)


def _own_layout(folder: Path) -> tuple[Path, Path] | None:
    frames, truths = (next(_children(folder, names), None) for names in (_FRAME_FOLDERS, _MASK_FOLDERS))
    return (frames, truths) if frames and truths else None


def _is_flat(folder: Path) -> bool:
    return next(_children(folder, _FRAME_FOLDERS), None) is None


def _children(folder: Path, plain_names: Iterable[str]) -> Iterator[Path]:
    folders = {plain_name(child.name): child for child in folder.iterdir() if child.is_dir()} if folder.is_dir() else {}
    return (folders[name] for name in plain_names if name in folders)


def _groups(folder: Path, name: str, known: KnownDataset | None, images: Iterable[str]) -> dict[str, str]:
    if (folder / GROUPS_FILE).exists():
        return read_groups(folder / GROUPS_FILE, images)
    if known:
        return {image: sequence_group(known, image.rpartition("/")[2]) for image in images}
    return {image: group and f"{name}/{group}" for image, group in folder_groups(images).items()}
