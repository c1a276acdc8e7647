"""Finding labelled data in any format, and pairing its frames with their truth."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.data.datasets.dataset import Dataset, Sample, ScanSample
from rbqe.data.datasets.grouping import dataset_groups
from rbqe.data.datasets.known import known_dataset
from rbqe.data.folders import FRAME_FOLDERS, Part, children, find_parts, plain_name, subfolders, without_layout
from rbqe.data.io.images import FRAME_SUFFIXES, IMAGE_SUFFIXES
from rbqe.data.masks.formats.volumes import label_volumes
from rbqe.data.masks.mask_set import MaskSet, SplitMasks, holds_masks, open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import index_frames
from rbqe.data.scans import find_scans, is_scan
from rbqe.data.volumes.files import VOLUME_SUFFIXES, volume_stem

SYNTHETIC_MARKER = "SYNTHETIC.txt"


def find_dataset(
    data_dir: Path, name: str, options: MaskOptions | None = None, groups: str | None = None
) -> Dataset | None:
    """The data set `name`, which lies under `data_dir` or its `TestDataset`, or is a path."""
    known = known_dataset(name)
    places = [data_dir / Path(name).expanduser()]
    if known:
        homes = [data_dir, *children(data_dir, ["testdataset"])]
        spellings = [plain_name(spelling) for spelling in (known.name, *known.aliases)]
        places += [child for home in homes for child in children(home, spellings)]
        places += [data_dir] if known_dataset(data_dir.resolve().name) is known else []
    place = next((place for place in places if place.is_dir() or holds_masks(place)), None)
    return None if place is None else open_dataset(place, options, groups)


def open_dataset(path: Path, options: MaskOptions | None = None, groups: str | None = None) -> Dataset:
    """Open labelled data: frames with masks, a YOLO `data.yaml`, a COCO file, or a LabelMe or nnU-Net folder.

    `groups` is as for `--groups`. Without it they come from a `groups.csv` in the data, or from its sub-folders.
    """
    if not path.exists():
        raise InputError(f"There is no {path}. Give a folder with images/ and masks/, a data.yaml or a COCO .json.")
    home = data_folder(path)
    known = known_dataset(home.resolve().name) or known_dataset(home.name)
    name = known.name if known else home.resolve().name
    layout = known.layout if known else "images/ and masks/ with files of the same names, or annotations"
    nothing = InputError(f"{path} holds no frame with a mask. It should hold {layout}.")
    parts = find_parts(path) or [Part(path)]
    if parts[0].masks == path and path.is_dir() and not _is_flat(path):
        raise nothing
    masks = open_masks(path, "truth", options or MaskOptions())
    members = masks.members if isinstance(masks, SplitMasks) else [(parts[0], masks)]
    paired = [pair for part, member in members for pair in _pairs(part, member, masks)]
    pairs = [pair for pair in paired if not isinstance(pair, Path)]
    if not pairs:
        raise _without_frames(path, masks) if masks.path.is_file() else nothing
    root = _common_folder({folder for folder, _ in pairs})
    images = {
        sample.image if folder == root else Path(os.path.relpath(folder, root), sample.image).as_posix(): sample
        for folder, sample in pairs
    }
    group_of, grouping = dataset_groups(home, name, known, list(images), groups)
    samples = [replace(sample, dataset=name, image=image, group=group_of[image]) for image, sample in images.items()]
    unpaired = [file for file in paired if isinstance(file, Path)]
    return Dataset(name, root, masks.path, samples, unpaired, (home / SYNTHETIC_MARKER).exists(), masks, grouping)


def data_folder(path: Path) -> Path:
    """The folder of the data that `path` describes, whose name is the data set's."""
    if not path.is_file():
        return path
    folder = path.absolute().parent
    return folder.parent if folder.name.lower() == "annotations" or without_layout(f"{folder.name}/x")[0] else folder


def is_dataset(path: Path) -> bool:
    """Whether `path` itself is labelled data, with its frames."""
    return bool(find_parts(path)) or (path.is_file() and holds_masks(path)) or _has_annotations_beside_frames(path)


def polyp_free_samples(folder: Path) -> list[Sample]:
    """A user's negatives: a folder of frames, which need no masks."""
    frames = index_frames(next(children(folder, FRAME_FOLDERS), folder))
    if not frames:
        raise InputError(f"{folder} holds no frames.")
    return [Sample(folder.name, image, "", path) for image, path in frames.items()]


def _pairs(part: Part, member: MaskSet, whole: MaskSet) -> Iterator[tuple[Path, Sample] | Path]:
    """Each sample with the folder from which its name starts, and each file that has no partner."""
    if member.frames and member.frames_folder:
        folder, frames = member.frames_folder, {name: path for name, path in member.frames.items() if path.is_file()}
        found = {name: name for name in frames}
        frames = {name: frames[name] for name in member.entries if name in frames}
    elif part.frames or part.masks.is_dir():
        folder = part.frames or part.masks
        frames = index_frames(folder, member.options.prefer, [*FRAME_SUFFIXES, *VOLUME_SUFFIXES])
        if label_volumes(member):
            frames = find_scans(folder, member.options.prefer) or frames
        found = {
            image: entry for image, entry in member.match(frames).items() if member.location(entry) != frames[image]
        }
    else:
        return
    empty = member.read_as_empty(frames, found)
    renamed = whole.entries_of(member) if isinstance(whole, SplitMasks) else {}
    for image, frame in frames.items():
        entry = found.get(image)
        if entry is None and image not in empty:
            yield frame
            continue
        split = part.split or member.splits.get(image) or without_layout(image)[0]
        kind = ScanSample if volume_stem(frame.name) or (label_volumes(member) and is_scan(frame)) else Sample
        yield folder, kind("", image, "", frame, split, whole, entry and renamed.get(entry, entry))
    taken = set(found.values())
    # Where masks lie beside their frames, the frames are entries too.
    if member.frames or folder != part.masks:
        yield from (member.frames.get(one) or member.location(one) for one in member.entries if one not in taken)
    yield from member.doubtful_frames


def _common_folder(folders: set[Path]) -> Path:
    return next(iter(folders)) if len(folders) == 1 else Path(os.path.commonpath(list(map(os.path.abspath, folders))))


def _without_frames(path: Path, masks: MaskSet) -> InputError:
    example = f", such as {next(iter(masks.entries))}," if masks.entries else ""
    return InputError(f"The images that {path} annotates{example} are not beside it, nor in a folder named images.")


def _is_flat(folder: Path) -> bool:
    """Whether the masks or annotations lie among the frames."""
    no_folder_of_frames = next(children(folder, FRAME_FOLDERS), None) is None
    return (no_folder_of_frames and holds_masks(folder)) or _has_annotations_beside_frames(folder)


def _has_annotations_beside_frames(folder: Path) -> bool:
    inner = [child for child in subfolders(folder) if without_layout(f"{child.name}/x")[1] == "x"]
    files = [file for home in (folder, *inner) for file in home.glob("[!.]*")]
    frames = {file.with_suffix("") for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    return any(file.suffix in (".json", ".txt") and file.with_suffix("") in frames for file in files)
