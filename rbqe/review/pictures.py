"""A frame and its masks, as the review page shows them."""

import base64
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from itertools import cycle
from typing import Any, Literal

import cv2
import numpy as np
import pandas as pd
from pydantic import BaseModel, NonNegativeInt

from rbqe.core.errors import InputError
from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Frame, Prediction
from rbqe.report.overlay import (
    BOTH,
    DOUBT,
    PRIMARY_ONLY,
    REFEREE_ONLY,
    Colour,
    doubt_overlay,
    overlay,
    paint,
)
from rbqe.scores.columns import MASK_HASH
from rbqe.scores.lookup import FrameLookup
from rbqe.signals.lesions import lesions

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_CLASS_COLOURS = (
    PRIMARY_ONLY,
    (255, 176, 0),
    (0, 225, 225),
    (175, 120, 255),
    (190, 255, 60),
    (255, 255, 255),
    (255, 130, 170),
    (0, 150, 130),
)
_NO_FRAME = "The frame was not found or could not be read. Give its folder or video with --images."
_NO_MASK = "The model's mask was not found. `rbqe run` keeps every mask with --masks all."
_OTHER_MASK = "The model's mask has changed on disk since it was scored. Score the frames again."
_OTHER_PIXELS = "This picture's pixels differ from those that were scored. Check that it is the same frame."
Layers = Mapping[str, Prediction]
Legend = list[tuple[Colour, str]]


class View(BaseModel):
    """How to show a frame. A blind view holds nothing that a referee or the gate said."""

    style: Literal["overlay", "primary", "doubt", "plain"] = "overlay"
    blind: bool = False
    class_name: str | None = None
    slice: NonNegativeInt | None = None
    """Of a volume. By default it opens where there is most to see."""


@dataclass(frozen=True)
class _Scene:
    frame: Frame | None
    primary: Layers | None
    referees: Mapping[str, Layers | None] = field(default_factory=dict)


class Pictures:
    def __init__(self, lookup: FrameLookup, frames: pd.DataFrame, referees: Sequence[str]) -> None:
        self._lookup, self._frames, self._referees = lookup, frames, referees
        self._lock = threading.RLock()
        self._scene, self._volume = lru_cache(maxsize=8)(self._load), lru_cache(maxsize=2)(self._open_volume)
        self._mask_hashes: dict[int, str] = {}

    def show(self, position: int, view: View) -> dict[str, Any]:
        """The picture as a data URL, with its legend, its regions and whatever is amiss."""
        with self._lock:
            volume = self._volume(position)
            index = None if volume is None else _slice_shown(volume, view, self._row(position)["primary"])
            scene = self._scene(position, index)
            refusal = self._refusal(position, scene)
        problems = [refusal] if refusal else []
        shown: dict[str, Any] = {"refusal": refusal, "problems": problems, "picture": None, "legend": [], "regions": []}
        if volume is not None:
            strip = None if view.blind else volume.disagreement.tolist()
            shown["volume"] = {
                "slice": index,
                "slices": len(volume),
                "disagreement": strip,
                "plane": volume.plane,
                "window": volume.window,
            }
        elif scene.frame is not None and self._row(position)["image_sha256"] not in ("", pixels_sha256(scene.frame)):
            problems.append(_OTHER_PIXELS)
        if not view.blind and scene.primary:
            problems += [
                f"The mask of the referee {name} was not found."
                for name, layers in scene.referees.items()
                if not layers
            ]
        return shown | _render(scene, view)

    def mask_seen(self, position: int) -> str:
        """The hash of the mask that the page shows for this frame. A frame that cannot be shown is refused."""
        with self._lock:
            if position not in self._mask_hashes:
                volume = self._volume(position)
                if refusal := self._refusal(position, self._scene(position, None if volume is None else 0)):
                    raise InputError(refusal)
            return self._mask_hashes[position]

    def _row(self, position: int) -> dict[str, Any]:
        return self._frames.iloc[position].to_dict()

    def _open_volume(self, position: int) -> Any:
        return self._lookup.volume(self._row(position))

    def _load(self, position: int, index: int | None) -> _Scene:
        row, volume = self._row(position), self._volume(position)
        if volume is None:
            frame, layers = self._lookup.frame(row), partial(self._lookup.layers, row=row)
        else:
            frame, layers = volume.frame(index) if volume.has_image else None, lambda name: volume.layers(name, index)
        if volume is None:
            # The file is read anew, so it may no longer be the one that was hashed.
            self._mask_hashes.pop(position, None)
        return _Scene(frame, layers(row["primary"]), {name: layers(name) for name in self._referees})

    def _refusal(self, position: int, scene: _Scene) -> str | None:
        """Why no mark can be taken for this frame."""
        if scene.frame is None:
            return _NO_FRAME
        if not scene.primary:
            return _NO_MASK
        if position not in self._mask_hashes:
            row = self._row(position)
            on_disk = self._lookup.mask_sha256(row)
            if not on_disk or row.get(MASK_HASH, "") not in ("", on_disk):
                return _OTHER_MASK
            self._mask_hashes[position] = on_disk
        return None


def _slice_shown(volume: Any, view: View, primary: str) -> int:
    if view.slice is not None:
        return min(view.slice, len(volume) - 1)
    if not view.blind:
        return int(volume.worst_slice)
    # The worst slice would give the referee's opinion away.
    masks = (volume.prediction(primary, index) for index in range(len(volume)))
    areas = [np.count_nonzero(mask.mask) if mask else 0 for mask in masks]
    return int(np.argmax(areas)) if any(areas) else len(volume) // 2


def _render(scene: _Scene, view: View) -> dict[str, Any]:
    picture, layers = scene.frame, scene.primary
    if picture is None and layers:
        picture = np.full((*next(iter(layers.values())).mask.shape, 3), 64, dtype=np.uint8)
    if picture is None:
        return {}
    if not layers:
        return _encoded(picture, [])
    class_name = view.class_name if view.class_name in layers else next(iter(layers))
    primary = layers[class_name]
    referees = {name: own[class_name] for name, own in scene.referees.items() if own and class_name in own}
    found = {"primary_empty": all(layer.empty for layer in layers.values())}
    if view.style == "plain":
        return found | _encoded(picture, [])
    if view.blind or view.style == "primary" or not referees:
        return found | _encoded(*_primary_alone(picture, layers))
    subject = f" ({class_name})" if class_name else ""
    if view.style == "doubt":
        legend = [
            (DOUBT, "The referee thinks that the model is wrong here"),
            (PRIMARY_ONLY, f"The model's outline{subject}"),
        ]
        return found | _encoded(doubt_overlay(picture, primary, referees), legend)
    legend = [
        (BOTH, f"Model and referee{subject}"),
        (PRIMARY_ONLY, f"Model only{subject}"),
        (REFEREE_ONLY, f"Referee only{subject}"),
    ]
    regions = lesions(primary.mask, [referee.mask for referee in referees.values()])
    return found | _encoded(overlay(picture, primary, referees), legend) | {"regions": list(map(asdict, regions))}


def _primary_alone(frame: Frame, layers: Layers) -> tuple[Frame, Legend]:
    picture, legend = np.array(frame, order="C"), []
    for (name, layer), colour in zip(layers.items(), cycle(_CLASS_COLOURS), strict=False):
        if not layer.empty:
            paint(picture, layer.mask, colour)
            legend.append((colour, f"The model's {name or 'mask'}"))
    return picture, legend


def _encoded(picture: Frame, legend: Legend) -> dict[str, Any]:
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), _JPEG)[1]
    return {
        "picture": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        "size": picture.shape[:2],
        "legend": legend,
    }
