"""A frame and its masks, as the review page shows them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import pandas as pd

from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Frame, Prediction
from rbqe.data.masks.binary import to_grid
from rbqe.report.overlay import doubt_overlay, overlay
from rbqe.scores.lookup import FrameLookup
from rbqe.signals.lesions import lesions

VIEWS = ("overlay", "doubt", "primary", "plain")
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


@dataclass(frozen=True)
class _Scene:
    frame: Frame | None
    primary: Prediction | None
    referees: Mapping[str, Prediction]
    problems: list[str]


class Pictures:
    def __init__(self, sources: FrameLookup, frames: pd.DataFrame, referees: Sequence[str]) -> None:
        self._sources, self._frames, self._referees = sources, frames, referees
        self._lock, self._cached = threading.Lock(), lru_cache(maxsize=6)(self._load)

    def details(self, position: int) -> dict[str, Any]:
        """The picture's size, the lesions, and what could not be found."""
        scene = self._scene(position)
        masks = [referee.mask for referee in scene.referees.values()]
        found = lesions(scene.primary.mask, masks) if scene.primary and masks else []
        return {
            "size": None if scene.frame is None else scene.frame.shape[:2],
            "primary_empty": scene.primary and scene.primary.empty,
            "lesions": [asdict(lesion) for lesion in found],
            "problems": scene.problems,
        }

    def jpeg(self, position: int, view: str) -> bytes | None:
        scene = self._scene(position)
        if (picture := scene.frame) is None:
            return None
        if scene.primary and view != "plain":
            referees = {} if view == "primary" else scene.referees
            picture = (doubt_overlay if view == "doubt" and referees else overlay)(picture, scene.primary, referees)
        return bytes(cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), _JPEG)[1])

    def _scene(self, position: int) -> _Scene:
        with self._lock:
            return self._cached(position)

    def _load(self, position: int) -> _Scene:
        row, problems = self._frames.iloc[position].to_dict(), []
        frame, primary = self._sources.frame(row), self._sources.prediction(row["primary"], row)
        if frame is None:
            problems.append("The frame was not found or could not be read. Give its folder or video with --images.")
        elif row["image_sha256"] not in ("", pixels_sha256(frame)):
            problems.append(
                "This picture's pixels differ from those that were scored. Check that it is the same frame."
            )
        if primary is None:
            return _Scene(frame, None, {}, [*problems, "The model's mask was not found."])
        if frame is None:
            frame = np.full((*primary.mask.shape, 3), 64, dtype=np.uint8)
        drawn = {name: self._sources.prediction(name, row) for name in self._referees}
        problems += [f"The mask of the referee {name} was not found." for name, mask in drawn.items() if mask is None]
        size = frame.shape[:2]
        referees = {name: to_grid(mask, size, name, stretch=True) for name, mask in drawn.items() if mask}
        return _Scene(frame, to_grid(primary, size, row["image"], stretch=True), referees, problems)
