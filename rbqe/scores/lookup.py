"""From a row of a scores table back to its frame and masks."""

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from rbqe.core.cache import Cache
from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import masks_sha256, pixels_sha256
from rbqe.core.prediction import Frame, LazyMasks, Masks, Prediction, merge_classes
from rbqe.data.io.images import FRAME_SUFFIXES, image_size, is_picture, read_frame
from rbqe.data.masks.binary import to_grid
from rbqe.data.masks.mask_set import MaskSet, open_masks
from rbqe.data.masks.options import MaskOptions
from rbqe.data.pairing import Names, Role, index_names
from rbqe.data.scans import find_scans, read_scan
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.slices import Slices, Window
from rbqe.scores.cached_masks import get_masks
from rbqe.scores.columns import MASK_HASH, TIME
from rbqe.scores.meta import ScoresMeta, load_meta
from rbqe.scores.volume_view import VolumeView, blank_slices

Found = TypeVar("Found")
Row = Mapping[str, Any]
_FRAME_FOLDERS = ("images", "Original")


class FrameLookup:
    """Finds files through `scores.meta.json`, and frames in `images` (a folder or a video) where that is given.

    Every mask comes on its frame's grid or, without a frame, on the primary's. For label maps it holds `class_name`,
    or else all classes as one. What cannot be found or read is None, and the cause is logged once.
    Of a volume, the frame and the masks are those of its worst slice, and `volume` gives the others.
    """

    def __init__(self, scores_path: Path, images: Path | None = None, class_name: str | None = None) -> None:
        if images is not None and not images.exists():
            raise InputError(f"There is no {images}. Give --images the folder of the frames, or their video.")
        self.meta = load_meta(scores_path) or ScoresMeta()
        self._home, self._images, self._options = scores_path.resolve().parent, images, self.meta.reading
        self._class_name = class_name or ""
        self.given_images = images is not None
        self._frames_in, self._masks_in = cache(self._index_frames), cache(self._index_masks)
        self._video = lru_cache(maxsize=4)(_open_video)
        self._scans_in = cache(self._index_scans)
        self._latest_volume: tuple[object, VolumeView | None] = (None, None)
        self._warn_once = cache(log.warning)

    def frame(self, row: Row) -> Frame | None:
        if self.meta.volumes:
            view = self.volume(row)
            return view.frame(view.worst_slice) if view and view.has_image else None
        return self._attempt(self._frame, row)

    @property
    def knows_frames(self) -> bool:
        return bool(self._images) or any((self._home / place).exists() for place in self.meta.frames.values())

    def truth(self, row: Row) -> Prediction | None:
        return self.prediction(None, row)

    def prediction(self, model_name: str | None, row: Row) -> Prediction | None:
        masks = self.layers(model_name, row)
        return (masks.get(self._class_name) or merge_classes(masks)) if masks else None

    def layers(self, model_name: str | None, row: Row) -> Masks | None:
        """A model's mask of each class, or for None the truth's."""
        if self.meta.volumes:
            view = self.volume(row)
            return view.layers(model_name, view.worst_slice) if view else None
        masks = self._masks(row, None, model_name)
        if masks and (size := self._attempt(self._grid, row)):
            return {name: to_grid(mask, size, row["image"], stretch=True) for name, mask in masks.items()}
        return masks

    def mask_fits(self, row: Row, frame: Frame) -> bool:
        """Whether the primary's mask can be laid over the frame without a stretch that the user did not ask for."""
        try:
            for mask in list((self._masks(row, None, row["primary"]) or {}).values())[:1]:
                to_grid(mask, frame.shape[:2], row["image"], stretch=self._options.stretch)
        except InputError:
            return False
        return True

    def mask_sha256(self, row: Row) -> str | None:
        """The hash of the primary's mask on disk. It is the row's `mask_sha256` unless the mask has changed since."""
        if not (masks := self._masks(row, None, row["primary"])):
            return None
        own = _hash(masks)
        if row.get(MASK_HASH, "") in ("", own):
            return own
        # A mask on another grid than its frame's was scored on the frame's.
        if not self.meta.volumes:
            return _hash(self.layers(row["primary"], row) or masks)
        view = self.volume(row)
        return _hash((view and self._masks(row, view.grid, row["primary"])) or masks)

    def volume(self, row: Row) -> VolumeView | None:
        """All slices of a row that is a volume, if its image or its primary's mask can be read."""
        if not self.meta.volumes:
            return None
        key = [row.get(column) for column in ("dataset", "image", "primary", "referee")], str(row.get("seed"))
        if self._latest_volume[0] != key:
            self._latest_volume = key, self._open_volume(row)
        return self._latest_volume[1]

    def whole_volume(self, row: Row) -> tuple[Volume, Masks] | None:
        """A row's scan, with the primary's masks on its grid."""
        scan = self._attempt(self._scan, row)
        masks = scan and self._masks(row, scan.grid, row["primary"])
        return (scan, masks) if scan and masks else None

    def _open_volume(self, row: Row) -> VolumeView | None:
        image = self._attempt(self._scan, row)
        if image:
            slices = Slices(image, Window.parse(self._options.window), self._options.plane)
        elif primary := self._masks(row, None, row["primary"]):
            slices = blank_slices(next(iter(primary.values())).grid, self._options.plane)
        else:
            return None
        # A panel is no model of its own. Unless the row lists its members, all referees stand for it.
        known = [model.name for model in self.meta.models if model.role == "referee"]
        referees = row.get("referees") or ([row["referee"]] if row.get("referee") in known else known)
        masks_of, sha256 = partial(self._masks, row, slices.grid), pixels_sha256(image.voxels) if image else ""
        return VolumeView(
            slices, masks_of, (row["primary"], *referees), self._class_name, has_image=bool(image), image_sha256=sha256
        )

    def _scan(self, row: Row) -> Volume | None:
        place = self._images or self._place(self.meta.frames, row)
        if place is None:
            return None
        scans, names = self._scans_in(place, row.get("dataset", ""))
        # Where the table is of a single case, its image need not have the row's name.
        primary = self.meta.model(row["primary"])
        masks = primary and self._place(primary.masks, row)
        alone = list(scans.values()) == [place] and (self._images is None or bool(masks and masks.is_file()))
        name = next(iter(scans)) if alone else names.find(row["image"])
        return read_scan(scans[name]) if name else None

    def _index_scans(self, place: Path, dataset: str) -> tuple[dict[str, Path], Names]:
        scans = find_scans(_frames_of(place, dataset) if place == self._images else place, self._options.prefer)
        return scans, Names(scans, place, "frame")

    def _attempt(self, read: Callable[..., Found | None], *arguments: Any) -> Found | None:
        try:
            return read(*arguments)
        except InputError as error:
            self._warn_once("%s", str(error))
            return None

    def _grid(self, row: Row) -> tuple[int, ...] | None:
        path = self._frame_path(row)
        if path is not None and is_picture(path):
            return image_size(path)
        if path is not None and self._images is not None and (frame := self._frame(row)) is not None:
            return frame.shape[:2]
        primary = self._prediction(row.get("primary", ""), row)
        return next(iter(primary.values())).mask.shape if primary else None

    def _frame(self, row: Row) -> Frame | None:
        path = self._frame_path(row)
        if path is None or is_picture(path):
            return read_frame(path, self._options.bits) if path else None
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
        files = index_names(place, self._options.prefer, FRAME_SUFFIXES)
        return place, files, Names(files, place, "frame")

    def _masks(self, row: Row, grid: PixelGrid | None, model_name: str | None) -> Masks | None:
        if model_name is not None:
            return self._attempt(self._prediction, model_name, row, grid)
        place = self._place(self.meta.truths, row)
        return self._attempt(self._read, place, "truth", row, grid) if place else None

    def _prediction(self, model_name: str, row: Row, grid: PixelGrid | None = None) -> Masks | None:
        seed = row.get("seed")
        model = self.meta.model(model_name, None if seed in (None, "") else int(row["seed"]))
        if model is None:
            return None
        if model.cache and row.get("image_sha256"):
            cached = get_masks(Cache(self._home / model.cache), row["image_sha256"])
            return cached[0] if cached else None
        if (place := self._place(model.masks, row)) is None:
            return None
        if not model.saved:
            return self._read(place, "prediction", row, grid)
        classes = [name for name in self._options.classes if (place / name).is_dir()] or [""]
        saved = {name: self._read(place / name, "prediction", row, grid, saved=True) for name in classes}
        found = {name: masks for name, masks in saved.items() if masks}
        return LazyMasks(found, lambda name: found[name][""]) if len(found) == len(classes) else None

    def _read(self, place: Path, role: Role, row: Row, grid: PixelGrid | None, *, saved: bool = False) -> Masks | None:
        masks = self._masks_in(place, role, saved, self._place(self.meta.truths, row))
        name = masks.match([row["image"]]).get(row["image"])
        if not self.meta.volumes and (path := self._frame_path(row)) and is_picture(path):
            grid = PixelGrid(image_size(path))
        if name is None:
            return masks.empty(grid) if grid and masks.absent_is_empty else None
        return masks.read(name, grid)

    def _index_masks(self, place: Path, role: Role, saved: bool, truth: Path | None) -> MaskSet:
        if saved:
            return open_masks(place, role, MaskOptions())
        return open_masks(place, role, self._options, truth if truth and truth.exists() else None)

    def _place(self, places: Mapping[str, str], row: Row) -> Path | None:
        location = places.get(row.get("dataset", ""))
        return None if location is None else self._home / location


def _hash(masks: Masks) -> str:
    return masks_sha256(prediction.mask for prediction in masks.values())


def _open_video(path: Path) -> Any:
    """It is kept open, so that the next frame needs no seeking."""
    from rbqe.data.io.video.dicom_frames import open_video

    return open_video(path)


def _frames_of(folder: Path, dataset: str) -> Path:
    """`--images` may name the frames' folder, their data set's, or one that holds several data sets."""
    if dataset and (folder / dataset).is_dir():
        folder /= dataset
    return next((folder / name for name in _FRAME_FOLDERS if (folder / name).is_dir()), folder)
