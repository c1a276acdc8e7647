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
from rbqe.core.prediction import Frame, Prediction
from rbqe.data.datasets.grouping import GROUPS_FILE
from rbqe.data.io.images import write_image
from rbqe.gate.decisions.marks import Marks
from rbqe.gate.verdicts import BOTH_EMPTY, EMPTY, ERROR, POSSIBLE_MISS, UNCONFIRMED
from rbqe.review.labelling.choice import DistinctFrames, spread_over_groups
from rbqe.review.labelling.formats import FORMATS, OutlinedImage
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


def select_frames(
    tables: Sequence[PrimaryScores], budget: int, format_name: str, out: Path, images: Path | None = None
) -> SelectedFrames:
    """Write the `budget` frames that are most worth labelling to the new folder `out`, with the primary's masks."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and may hold corrected labels. Give --out a new folder.")
    layout, frames = FORMATS[format_name], _candidates(tables)
    right, unscored = frames["mark"] == "right", frames["reason"] == ERROR
    passed_over = Counter({_MARKED_RIGHT: int(right.sum()), _UNSCORED: int((unscored & ~right).sum())})
    lookups = {str(table.path): FrameLookup(table.path, images) for table in tables}
    chosen = islice(_in_order_of_worth(frames[~right & ~unscored], lookups, passed_over), budget)
    annotated: list[OutlinedImage] = []
    rows: list[dict[str, Any]] = []
    used: set[str] = set()
    with atomic_folder(out) as folder:
        for row, frame, layers in progress(chosen, "Selecting", budget):
            stem = _file_stem(row, used, several_datasets=frames["dataset"].nunique() > 1)
            # PNG keeps the pixels, by which `calibrate` knows the frames that a model was trained on.
            write_image(folder / layout.images / f"{stem}.png", frame)
            outlines = {name or UNNAMED_CLASS: layout.polygons(layer.mask) for name, layer in layers.items()}
            annotated.append(OutlinedImage(f"{stem}.png", frame.shape[0], frame.shape[1], outlines))
            rows.append(row | {"image": stem, "source_image": row["image"]})
        if not annotated:
            raise InputError(_NONE_FOUND if passed_over[_NOT_FOUND] else _NONE_LEFT)
        classes = list(dict.fromkeys(chain(class_names(frames), *(image.polygons for image in annotated))))
        layout.write(folder, layout, annotated, classes)
        write_csv(folder / LISTING, _LISTED, rows)
        if all(row["group"] for row in rows):
            # Training finds it there, and so keeps a patient's frames on one side of its split.
            write_csv(folder / GROUPS_FILE, ("image", "group"), rows)
    return SelectedFrames(len(frames), rows, passed_over)


def _candidates(tables: Sequence[PrimaryScores]) -> pd.DataFrame:
    """The frames of all tables, with their `mark`, `group_id`, and a `rank` that equally bad frames share."""
    signal, parts = shown_signal(tables[0], None), []
    for table in tables:
        if table.meta and table.meta.volumes:
            raise InputError(f"{table.path} holds volumes, and COCO and YOLO hold only images. Select from 2D frames.")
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
    place = frames["dataset"] + "/" + frames["image"].str.rpartition("/")[0]
    return frames.assign(
        rank=gate_score.mask(frames["reason"].isin([BOTH_EMPTY, EMPTY])).rank(na_option="bottom"),
        group_id=frames["group"].where(frames["group"] != "", place),
    )


def _in_order_of_worth(
    frames: pd.DataFrame, lookups: Mapping[str, FrameLookup], passed_over: Counter[str]
) -> Iterator[tuple[dict[str, Any], Frame, Mapping[str, Prediction]]]:
    """Frames marked wrong and then the rest, each with its pixels and masks. Repeats are left out."""
    wrong = frames["mark"] == "wrong"
    distinct, hashes = DistinctFrames(), set()
    taken: Counter[Any] = Counter()
    for label in chain(spread_over_groups(frames[wrong], taken), spread_over_groups(frames[~wrong], taken)):
        row = frames.loc[label].to_dict()
        lookup, group = lookups[row["table"]], row["group_id"]
        if (frame := lookup.frame(row)) is None:
            passed_over[_NOT_FOUND] += 1
        elif (pixels := pixels_sha256(frame)) in hashes or distinct.repeats(frame, group):
            passed_over[_NEAR_DUPLICATE] += 1
        elif not (layers := lookup.layers(row["primary"], row)):
            passed_over[_NOT_FOUND] += 1
        else:
            taken[group] += 1
            hashes.add(pixels)
            distinct.add(frame, group)
            yield row, frame, layers


def _file_stem(row: Mapping[str, Any], used: set[str], *, several_datasets: bool) -> str:
    """A flat name that any file system and annotation tool takes, and that no other image has."""
    name = f"{row['dataset']}/{row['image']}" if several_datasets else row["image"]
    plain = re.sub(r"[^\w-]+", "_", name)[-60:].strip("_-") or "frame"
    stem = next(s for s in chain([plain], (f"{plain}-{n}" for n in count(2))) if s.casefold() not in used)
    used.add(stem.casefold())
    return stem
