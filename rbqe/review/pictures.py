"""A frame and its masks, as the review page shows them."""

import base64
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from itertools import cycle
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import pandas as pd
from pydantic import BaseModel, NonNegativeInt

from rbqe.core.errors import InputError
from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Frame, Masks
from rbqe.report.overlay import BOTH, DOUBT, PRIMARY_ONLY, REFEREE_ONLY, Colour, doubt_overlay, overlay, paint
from rbqe.scores.columns import MASK_HASH
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.volume_view import VolumeView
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
_OTHER_PICTURE = "This is not the picture that was scored or marked. Give --images the very same files."
_OTHER_SHAPE = (
    "The mask has another shape than this picture. Give --images the very same files or, if the model stretches its "
    "frames, score again with --stretch."
)
Legend = list[tuple[Colour, str]]


class View(BaseModel):
    """How to show a frame. A blind view holds nothing that a referee or the gate said."""

    style: Literal["overlay", "primary", "doubt", "plain"] = "overlay"
    blind: bool = False
    class_name: str | None = None
    slice: NonNegativeInt | None = None
    """Of a volume. By default it is the worst, or in a blind view the primary's largest."""


class Seen(NamedTuple):
    """The hashes of what was on screen."""

    mask_sha256: str
    image_sha256: str


@dataclass(frozen=True)
class _Scene:
    """A frame, or one slice of a volume."""

    frame: Frame | None
    primary: Masks | None
    referees: Mapping[str, Masks | None]
    mask_sha256: str | None
    """Of the primary's file, at the time when it was read."""
    image_sha256: str


class Pictures:
    def __init__(
        self, lookup: FrameLookup, frames: pd.DataFrame, referees: Sequence[str], known_pixels: Callable[[int], str]
    ) -> None:
        """`known_pixels` gives the hash that a frame's picture should have, or "" where it is unknown."""
        self._lookup, self._frames, self._referees, self._known_pixels = lookup, frames, referees, known_pixels
        self._lock = threading.RLock()
        self._scene, self._volume = lru_cache(maxsize=8)(self._load), lru_cache(maxsize=2)(self._open_volume)
        self._latest: dict[int, tuple[str | None, Seen]] = {}
        """For each frame as it was last shown, why it cannot be marked, and what it showed."""

    def show(self, position: int, view: View) -> dict[str, Any]:
        """The picture as a data URL, with its legend, its regions and whatever is amiss."""
        with self._lock:
            volume, _ = self._volume(position)
            slices = _slices(volume, view) if volume else None
            scene = self._scene(position, slices["slice"] if slices else None)
            refusal = self._check(position, scene)
        problems = [refusal] if refusal else []
        if refusal in (_OTHER_PICTURE, _OTHER_SHAPE):
            scene = replace(scene, primary=None)
        elif self._differs(position, scene):
            problems.append(_OTHER_PIXELS)
        if scene.primary and not view.blind:
            missing = [name for name, masks in scene.referees.items() if not masks]
            problems += [f"The mask of the referee {name} was not found." for name in missing]
        shown = {"refusal": refusal, "problems": problems, "volume": slices}
        return shown | {"picture": None, "legend": [], "regions": []} | _render(scene, view)

    def seen(self, position: int) -> Seen:
        """What the page shows for this frame. A frame that cannot be shown is refused."""
        if refusal := self.refusal(position):
            raise InputError(refusal)
        return self._latest[position][1]

    def refusal(self, position: int) -> str | None:
        if position not in self._latest or self._latest[position][0]:
            with self._lock:
                self._check(position, self._scene(position, 0 if self._volume(position)[0] else None))
        return self._latest[position][0]

    def require_same_pictures(self, positions: Sequence[int]) -> None:
        """Refuse `--images` as a whole if all of these frames show that it holds other pictures."""
        refusals = [self.refusal(position) for position in positions]
        if refusals and set(refusals) <= {_OTHER_PICTURE, _OTHER_SHAPE}:
            image = self._row(positions[0])["image"]
            raise InputError(f"--images seems to hold other pictures of the same names. {image}: {refusals[0]}")

    def _row(self, position: int) -> dict[str, Any]:
        return self._frames.iloc[position].to_dict() | {"referees": self._referees}

    def _open_volume(self, position: int) -> tuple[VolumeView | None, str | None]:
        volume = self._lookup.volume(self._row(position))
        return volume, self._lookup.mask_sha256(self._row(position)) if volume else None

    def _load(self, position: int, index: int | None) -> _Scene:
        row, (volume, mask_sha256) = self._row(position), self._volume(position)
        if volume and index is not None:
            frame, masks = volume.frame(index) if volume.has_image else None, partial(volume.layers, index=index)
        else:
            frame, masks = self._lookup.frame(row), partial(self._lookup.layers, row=row)
            mask_sha256 = self._lookup.mask_sha256(row)
        pixels = volume.image_sha256 if volume else "" if frame is None else pixels_sha256(frame)
        return _Scene(frame, masks(row["primary"]), {name: masks(name) for name in self._referees}, mask_sha256, pixels)

    def _differs(self, position: int, scene: _Scene) -> bool:
        return bool(scene.image_sha256) and self._known_pixels(position) not in ("", scene.image_sha256)

    def _check(self, position: int, scene: _Scene) -> str | None:
        """Why no mark can be taken for this frame."""
        refusal = None
        if scene.frame is None:
            refusal = _NO_FRAME
        # The table's own files only get a warning, since another machine may decode a video a little differently.
        elif self._lookup.given_images and self._differs(position, scene):
            refusal = _OTHER_PICTURE
        elif not (
            self._known_pixels(position)
            or self._lookup.meta.volumes
            or self._lookup.mask_fits(self._row(position), scene.frame)
        ):
            refusal = _OTHER_SHAPE
        elif not (scene.primary and scene.mask_sha256):
            refusal = _NO_MASK
        elif self._row(position).get(MASK_HASH, "") not in ("", scene.mask_sha256):
            refusal = _OTHER_MASK
        self._latest[position] = refusal, Seen(scene.mask_sha256 or "", scene.image_sha256)
        return refusal


def _slices(volume: VolumeView, view: View) -> dict[str, Any]:
    """Which slice to show, and what the slider needs. The worst slice would tell a blind view what the referee said."""
    counts = [] if view.blind else volume.disagreement(view.class_name or "")
    opens_at = volume.slice_with_most(counts)
    index = opens_at if view.slice is None else min(view.slice, len(volume) - 1)
    return {
        "slice": index,
        "slices": len(volume),
        "disagreement": counts,
        "plane": volume.plane,
        "window": volume.window,
        "sides": volume.sides,
    }


def _render(scene: _Scene, view: View) -> dict[str, Any]:
    picture, layers = scene.frame, scene.primary
    if picture is None and layers:
        picture = np.full((*next(iter(layers.values())).mask.shape, 3), 64, dtype=np.uint8)
    if picture is None:
        return {}
    if not layers:
        return _encoded(picture, [])
    class_name = view.class_name if view.class_name and view.class_name in layers else next(iter(layers))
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


def _primary_alone(frame: Frame, layers: Masks) -> tuple[Frame, Legend]:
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
