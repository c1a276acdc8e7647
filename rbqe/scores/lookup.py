"""From a row of a scores table back to its frame and masks."""

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rbqe.core.cache import Cache
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.geometry import Grid
from rbqe.core.hashing import json_sha256, mask_sha256, short_hash
from rbqe.core.prediction import Frame, Masks, Prediction, merge_classes
from rbqe.data.io.images import IMAGE_SUFFIXES, image_size, read_frame
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.mask_set import MaskSet, open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role, index_names
from rbqe.scores.cached_masks import get_masks
from rbqe.scores.columns import MASK_HASH, TIME
from rbqe.scores.meta import ScoresMeta, load_meta

Found = TypeVar("Found")
Row = Mapping[str, Any]
_FRAME_FOLDERS = ("images", "Original")


class FrameLookup:
    """Finds files through `scores.meta.json`, and frames in `images` (a folder or a video) where that is given.

    Every mask comes on its frame's grid or, without a frame, on the primary's. For label maps it holds `class_name`,
    or else all classes as one. What cannot be found or read is None, and the cause is logged once.
    """

    def __init__(self, scores_path: Path, images: Path | None = None, class_name: str | None = None) -> None:
        if images is not None and not images.exists():
            raise InputError(f"There is no {images}. Give --images the folder of the frames, or their video.")
        self.meta = load_meta(scores_path) or ScoresMeta()
        self._home, self._images, self._reading = scores_path.resolve().parent, images, self.meta.reading
        self._class_name = class_name or ""
        if class_name in self._reading.classes:
            self._reading = self._reading.model_copy(
                update={"classes": {class_name: self._reading.classes[class_name]}}
            )
        self._frames_in, self._masks_in = cache(self._index_frames), cache(self._index_masks)
        self._video = lru_cache(maxsize=4)(_open_video)
        self._warn_once = cache(log.warning)

    def frame(self, row: Row) -> Frame | None:
        return self._attempt(self._frame, row)

    def truth(self, row: Row) -> Prediction | None:
        truth = self._fitted(self._shown(self._attempt(self._mask, self.meta.truths, "truth", row)), row)
        return Prediction(truth.mask, ignored=truth.ignored, geometry=truth.geometry) if truth else None

    def prediction(self, model_name: str, row: Row) -> Prediction | None:
        return self._fitted(self._shown(self._attempt(self._prediction, model_name, row)), row)

    def layers(self, model_name: str, row: Row) -> Masks | None:
        """A model's mask of each class."""
        masks = self._attempt(self._prediction, model_name, row)
        return masks and {name: self._fitted(mask, row) or mask for name, mask in masks.items()}

    def mask_sha256(self, row: Row) -> str | None:
        """The hash of the primary's mask on disk. It is the row's `mask_sha256` unless the mask has changed since."""
        if not (masks := self._attempt(self._prediction, row["primary"], row)):
            return None
        own = _hash(masks)
        # A mask of another size than its frame was scored on the frame's grid.
        return own if row.get(MASK_HASH, "") in ("", own) else _hash(self.layers(row["primary"], row) or masks)

    def volume(self, row: Row) -> Any:
        return None

    def _attempt(self, read: Callable[..., Found | None], *arguments: Any) -> Found | None:
        try:
            return read(*arguments)
        except InputError as error:
            self._warn_once("%s", str(error))
            return None

    def _fitted(self, prediction: Prediction | None, row: Row) -> Prediction | None:
        size = self._attempt(self._grid, row) if prediction else None
        return to_grid(prediction, size, row["image"], stretch=True) if prediction and size else prediction

    def _grid(self, row: Row) -> tuple[int, ...] | None:
        path = self._frame_path(row)
        if path is not None and path.suffix.lower() in IMAGE_SUFFIXES:
            return image_size(path)
        if path is not None and self._images is not None and (frame := self._frame(row)) is not None:
            return frame.shape[:2]
        primary = self._prediction(row.get("primary", ""), row)
        return next(iter(primary.values())).mask.shape if primary else None

    def _frame(self, row: Row) -> Frame | None:
        path = self._frame_path(row)
        if path is None or path.suffix.lower() in IMAGE_SUFFIXES:
            return read_frame(path) if path else None
        number = str(row["image"]).rpartition("_")[2]
        if not number.isdecimal():
            raise InputError(f"{row['image']!r} is no frame of the video {path}. Give --images the frames' folder.")
        video = self._video(path)
        time_s = float(row.get(TIME, math.nan))
        return video.frame_at(int(number), round(int(number) / video.fps, 6) if math.isnan(time_s) else time_s)

    def _frame_path(self, row: Row) -> Path | None:
        place = self._images or self._place(self.meta.frames, row)
        if place is None or place.is_file():
            return place
        folder, files, names = self._frames_in(place, row.get("dataset", ""))
        name = names.find(row["image"])
        return folder / files[name] if name else None

    def _index_frames(self, place: Path, dataset: str) -> tuple[Path, dict[str, str], Names]:
        if place == self._images:
            place = _frames_of(place, dataset)
        files = index_names(place, self._reading.prefer)
        return place, files, Names(files, place, "frame")

    def _prediction(self, model_name: str, row: Row) -> Masks | None:
        seed = row.get("seed")
        model = self.meta.model(model_name, None if seed in (None, "") else int(row["seed"]))
        if model is None:
            return None
        if model.cache and row.get("image_sha256"):
            cached = get_masks(Cache(self._home / model.cache), row["image_sha256"])
            return cached[0] if cached else None
        if not model.saved:
            return self._mask(model.masks, "prediction", row)
        if (place := self._place(model.masks, row)) is None:
            return None
        classes = [name for name in self._reading.classes if (place / name).is_dir()] or [""]
        saved = {name: self._read(place / name, "prediction", row, saved=True) for name in classes}
        return {name: masks[""] for name, masks in saved.items() if masks} if all(saved.values()) else None

    def _mask(self, places: Mapping[str, str], role: Role, row: Row) -> Masks | None:
        place = self._place(places, row)
        return None if place is None else self._read(place, role, row)

    def _read(self, place: Path, role: Role, row: Row, *, saved: bool = False) -> Masks | None:
        masks, names = self._masks_in(place, role, saved)
        if (name := names.find(row["image"])) is None and not masks.absent_is_empty:
            return None
        path = self._frame_path(row)
        grid = Grid(image_size(path)) if path and path.suffix.lower() in IMAGE_SUFFIXES else None
        if name is None:
            return grid and dict.fromkeys(masks.options.classes or [""], Prediction(np.zeros(grid.shape, dtype=bool)))
        return masks.read(name, grid)

    def _shown(self, masks: Masks | None) -> Prediction | None:
        if not masks:
            return None
        return masks[self._class_name] if self._class_name in masks else merge_classes(masks)

    def _index_masks(self, place: Path, role: Role, saved: bool) -> tuple[MaskSet, Names]:
        masks = open_masks(place, role, MaskOptions() if saved else self._reading)
        return masks, Names(masks.entries, place, role)

    def _place(self, places: Mapping[str, str], row: Row) -> Path | None:
        location = places.get(row.get("dataset", ""))
        return None if location is None else self._home / location


def _hash(masks: Masks) -> str:
    return short_hash(json_sha256([mask_sha256(masks[name].mask) for name in masks]))


def _open_video(path: Path) -> Any:
    """It is kept open, so that the next frame needs no seeking."""
    from rbqe.data.io.video import Video

    return Video(path)


def _frames_of(folder: Path, dataset: str) -> Path:
    """`--images` may name the frames' folder, their data set's, or one that holds several data sets."""
    if dataset and (folder / dataset).is_dir():
        folder /= dataset
    return next((folder / name for name in _FRAME_FOLDERS if (folder / name).is_dir()), folder)
