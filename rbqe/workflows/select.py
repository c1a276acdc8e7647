"""`rbqe select`: from scores tables to a folder of frames to label."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import pandas as pd

from rbqe.core.atomic import atomic_folder
from rbqe.core.console import progress
from rbqe.core.errors import InputError
from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Masks, merge_classes
from rbqe.data.datasets.grouping import GROUPS_FILE
from rbqe.data.io.channels import FIRST_CHANNEL
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.verdicts import BOTH_EMPTY, EMPTY, ERROR, POSSIBLE_MISS, UNCONFIRMED
from rbqe.review.labelling.choice import DistinctFrames, spread_over_groups
from rbqe.review.labelling.formats import FORMATS, LabelLayout, write_outlined
from rbqe.review.labelling.volumes import write_scans
from rbqe.review.queue import review_frames, shown_signal
from rbqe.scores.classes import class_names
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.primary import PrimaryScores
from rbqe.scores.write import write_csv

LISTING = "selected.csv"
UNNAMED_CLASS = "object"
_LISTED = ("image", "group", "table", "dataset", "source_image", "score", "reason", "mark")
_MARKED_RIGHT, _UNSCORED = "marked right by the reviewer", "that could not be scored"
_NEAR_DUPLICATE, _NOT_FOUND = "nearly the same as a selected one", "whose picture or mask was not found"
_NONE_LEFT = "There is nothing to select: every frame was marked right, or could not be scored."
_NONE_FOUND = (
    "No frame was found with both its picture and the model's mask. Give the frames' folder or video with "
    "--images, and keep the table beside its .meta.json file, which says where the masks are."
)


@dataclass
class SelectedFrames:
    candidates: int
    rows: list[dict[str, Any]]
    """Those of `selected.csv`, in the order in which they were chosen."""
    passed_over: Counter[str]
    """By the reason, in words."""
    layout: LabelLayout | None


def select_frames(
    tables: Sequence[PrimaryScores], budget: int, format_name: str | None, out: Path, images: Path | None = None
) -> SelectedFrames:
    """Write the `budget` cases that are most worth labelling to the new folder `out`, with the primary's masks."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and may hold corrected labels. Give --out a new folder.")
    layout, frames = _layout(tables, format_name), _candidates(tables)
    right, unscored = frames["mark"] == "right", frames["reason"] == ERROR
    passed_over = Counter({_MARKED_RIGHT: int(right.sum()), _UNSCORED: int((unscored & ~right).sum())})
    lookups = {str(table.path): FrameLookup(table.path, images) for table in tables}
    if blind := [path for path, lookup in lookups.items() if not lookup.knows_frames]:
        raise InputError(f"The images of {blind[0]} are not known, or have moved. Give them with --images.")
    rows: list[dict[str, Any]] = []

    def chosen() -> Iterator[tuple[str, Any, Masks]]:
        used: set[str] = set()
        best = islice(_in_order_of_worth(frames[~right & ~unscored], lookups, passed_over), budget)
        for row, pixels, masks in progress(best, "Selecting", budget):
            named = row if layout else row | {"image": row["image"].removesuffix(FIRST_CHANNEL)}
            stem = _file_stem(named, used, several_datasets=frames["dataset"].nunique() > 1)
            rows.append(row | {"image": stem, "source_image": row["image"]})
            yield stem, pixels, {name or UNNAMED_CLASS: own for name, own in masks.items()}

    with atomic_folder(out) as folder:
        if layout:
            write_outlined(folder, layout, chosen(), class_names(frames))
        else:
            write_scans(folder, chosen(), next(iter(lookups.values())).meta.reading.classes)
        if not rows:
            raise InputError(_NONE_FOUND if passed_over[_NOT_FOUND] else _NONE_LEFT)
        write_csv(folder / LISTING, (*_LISTED, *(["class_name"] if class_names(frames) else [])), rows)
        if all(row["group"] for row in rows):
            # Training finds it there, and so keeps a patient's frames on one side of its split.
            write_csv(folder / GROUPS_FILE, ("image", "group"), rows)
    return SelectedFrames(len(frames), rows, passed_over, layout)


def _layout(tables: Sequence[PrimaryScores], format_name: str | None) -> LabelLayout | None:
    """None for volumes, which have one layout."""
    volumes = [table for table in tables if table.meta and table.meta.volumes]
    if volumes and len(volumes) < len(tables):
        raise InputError(f"{volumes[0].path} holds volumes, and another table frames. Select from each by itself.")
    if volumes and format_name:
        raise InputError(f"{volumes[0].path} holds volumes, which are written as NIfTI. Leave out --format.")
    return None if volumes else FORMATS[format_name or "coco"]


def _candidates(tables: Sequence[PrimaryScores]) -> pd.DataFrame:
    """The frames of all tables, with their `mark`, `group_id`, and a `rank` that equally bad frames share."""
    signal, parts = shown_signal(tables[0], None), []
    for table in tables:
        if (own := shown_signal(table, None)).name != signal.name:
            raise InputError(
                f"{tables[0].path} is scored by {signal.name} and {table.path} by {own.name}, which cannot be "
                "compared. Select from each table by itself."
            )
        marks = Marks(table)
        marks.warn()
        frames, said = review_frames(table, None), marks.current()
        parts.append(frames.assign(table=str(table.path), mark=[said.get(position, "") for position in frames.index]))
    frames = pd.concat(parts, ignore_index=True)
    gate_score = pd.Series(signal.gate_score(frames["score"].to_numpy()))
    lowest = gate_score.min()
    gate_score = gate_score.mask(frames["reason"].isin([POSSIBLE_MISS, UNCONFIRMED]), 0 if pd.isna(lowest) else lowest)
    # Without groups, a video or a folder is the nearest thing to one.
    volumes = tables[0].meta and tables[0].meta.volumes
    place = frames["dataset"] + "/" + (frames["image"] if volumes else frames["image"].str.rpartition("/")[0])
    return frames.assign(
        rank=gate_score.mask(frames["reason"].isin([BOTH_EMPTY, EMPTY])).rank(na_option="bottom"),
        group_id=frames["group"].where(frames["group"] != "", place),
    )


def _in_order_of_worth(
    frames: pd.DataFrame, lookups: Mapping[str, FrameLookup], passed_over: Counter[str]
) -> Iterator[tuple[dict[str, Any], Any, Masks]]:
    """Frames marked wrong and then the rest, each with its pixels, or its scan, and masks. Repeats are left out."""
    wrong = frames["mark"] == "wrong"
    distinct, hashes = DistinctFrames(), set()
    taken: Counter[Any] = Counter()
    for label in chain(spread_over_groups(frames[wrong], taken), spread_over_groups(frames[~wrong], taken)):
        row = frames.loc[label].to_dict()
        lookup, group = lookups[row["table"]], row["group_id"]
        if lookup.meta.volumes:
            if (found := lookup.whole_volume(row)) is None or (voxels := pixels_sha256(found[0].voxels)) in hashes:
                passed_over[_NEAR_DUPLICATE if found else _NOT_FOUND] += 1
                continue
            taken[group] += 1
            hashes.add(voxels)
            yield row, *found
        elif (frame := lookup.frame(row)) is None:
            passed_over[_NOT_FOUND] += 1
        elif (pixels := pixels_sha256(frame)) in hashes or distinct.repeats(frame, group):
            passed_over[_NEAR_DUPLICATE] += 1
        elif not (layers := lookup.layers(row["primary"], row)):
            passed_over[_NOT_FOUND] += 1
        else:
            taken[group] += 1
            hashes.add(pixels)
            distinct.add(frame, group)
            # Where the model found nothing, the labeller starts from what the referee saw.
            yield row, frame, (row["reason"] == POSSIBLE_MISS and _seen_by_a_referee(lookup, row)) or layers


def _seen_by_a_referee(lookup: FrameLookup, row: Mapping[str, Any]) -> Masks | None:
    referees = (lookup.layers(model.name, row) for model in lookup.meta.models if model.role == "referee")
    return next((masks for masks in referees if masks and not merge_classes(masks).empty), None)


def _file_stem(row: Mapping[str, Any], used: set[str], *, several_datasets: bool) -> str:
    """A flat name that any file system and annotation tool takes, and that no other image has."""
    name = f"{row['dataset']}/{row['image']}" if several_datasets else row["image"]
    plain = re.sub(r"[^\w-]+", "_", name)[-60:].strip("_-") or "frame"
    stem = next(s for s in chain([plain], (f"{plain}-{n}" for n in count(2))) if s.casefold() not in used)
    used.add(stem.casefold())
    return stem
