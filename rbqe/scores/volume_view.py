"""A scored volume as the pictures that a page shows."""

from collections.abc import Callable, Mapping
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from rbqe.core.geometry import PixelGrid, geometry_of
from rbqe.core.prediction import Frame, Masks, Prediction
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.slices import Plane, Slices, Window

_SHORTEST, _LONGEST = 384, 2048
"""A picture's longer side. A small crop is enlarged, so that an outline does not hide what it outlines."""
_Packed = dict[str, dict[int, NDArray[np.uint8]]]
"""For each class, the bits of the slices that hold any of it."""


class VolumeView:
    """Upright slices with square pixels, and each source's masks on them as 2D predictions.

    Args:
        slices: The volume's image, or `blank_slices` where there is none.
        masks_of: Gives a model's masks on the volume's grid, or for None the truth's. It is asked once for each.
        compared: The primary, and the referees whose disagreement makes a slice the worst.
        class_name: The class that `worst_slice` is about. By default it is all.
        image_sha256: Of the image's voxels. It may be unknown.
    """

    def __init__(
        self,
        slices: Slices,
        masks_of: Callable[[str | None], Masks | None],
        compared: tuple[str, ...],
        class_name: str = "",
        *,
        has_image: bool = True,
        image_sha256: str = "",
    ) -> None:
        self._slices, self._masks_of, self._compared, self._class_name = slices, masks_of, compared, class_name
        self.grid, self.plane = slices.grid, slices.plane
        self.image_sha256, self.has_image = image_sha256, has_image
        self.window = str(slices.window) if self.has_image else ""
        upright = slices.turn.grid(slices.grid)
        _, down, along = np.array(geometry_of(upright).directions)
        self.sides = [_side(direction) for direction in (-down, along, down, -along)]
        """The patient's side at a picture's top, right, bottom and left."""
        self._shape, spacing = upright.shape[1:], geometry_of(upright).spacing[1:]
        extent = np.multiply(self._shape, spacing)
        longer = np.clip(extent.max() / min(spacing), _SHORTEST, _LONGEST)
        self._size = tuple(max(1, round(side * longer / extent.max())) for side in extent[::-1])
        self._packed: dict[str | None, _Packed | None] = {}

    def __len__(self) -> int:
        return len(self._slices)

    def frame(self, index: int) -> Frame:
        return cv2.resize(self._slices[index], self._size, interpolation=cv2.INTER_LINEAR)

    def layers(self, model_name: str | None, index: int) -> Masks | None:
        """Every class of one slice."""
        if (classes := self._bits(model_name)) is None:
            return None
        return {name: self._enlarged(own.get(index)) for name, own in classes.items()}

    def disagreement(self, class_name: str) -> list[int]:
        """For each slice, the voxels on which the referees differ from the primary. The empty name sums all classes."""
        primary, *referees = map(self._bits, self._compared)
        counts = np.zeros(len(self), dtype=int)
        for referee in filter(None, referees):
            if primary:
                sides = (primary, referee) if primary.keys() == referee.keys() else (_as_one(primary), _as_one(referee))
                counts += self._differences(*sides, class_name)
        return counts.tolist()

    @cached_property
    def worst_slice(self) -> int:
        return self.slice_with_most(self.disagreement(self._class_name))

    def slice_with_most(self, disagreement: list[int]) -> int:
        """Without any disagreement, it is the slice with the most of the primary's mask, or else the middle one."""
        counts = disagreement
        if not any(counts):
            counts = self._differences(self._bits(self._compared[0]) or {}, {}, self._class_name)
        return counts.index(max(counts)) if any(counts) else len(self) // 2

    def _differences(self, first: _Packed, second: _Packed, class_name: str) -> list[int]:
        counts = [0] * len(self)
        for name in [class_name] if class_name in first else first:
            one, other = first[name], second.get(name, {})
            for index in one.keys() | other.keys():
                counts[index] += int(np.bitwise_count(one.get(index, 0) ^ other.get(index, 0)).sum())
        return counts

    def _bits(self, model_name: str | None) -> _Packed | None:
        if model_name not in self._packed:
            masks = self._masks_of(model_name)
            self._packed[model_name] = {name: self._pack(masks[name]) for name in masks} if masks else None
        return self._packed[model_name]

    def _pack(self, prediction: Prediction) -> dict[int, NDArray[np.uint8]]:
        upright = self._slices.turn.apply(prediction.mask)
        return {int(index): np.packbits(upright[index]) for index in np.flatnonzero(upright.any(axis=(1, 2)))}

    def _enlarged(self, bits: NDArray[np.uint8] | None) -> Prediction:
        if bits is None:
            return Prediction(np.zeros(self._size[::-1], dtype=bool))
        mask = np.unpackbits(bits, count=self._shape[0] * self._shape[1]).reshape(self._shape)
        return Prediction(cv2.resize(mask, self._size, interpolation=cv2.INTER_NEAREST_EXACT) != 0)


def blank_slices(grid: PixelGrid, plane: Plane) -> Slices:
    """Plain grey, for masks whose image is not known."""
    return Slices(Volume(np.broadcast_to(np.uint8(64), grid.shape), geometry_of(grid)), Window(0, 255), plane)


def _side(direction: NDArray[np.float64]) -> str:
    axis = int(np.abs(direction).argmax())
    return (("right", "left"), ("front", "back"), ("feet", "head"))[axis][int(direction[axis] > 0)]


def _as_one(classes: Mapping[str, Mapping[int, NDArray[np.uint8]]]) -> _Packed:
    merged: dict[int, NDArray[np.uint8]] = {}
    for own in classes.values():
        merged |= {index: bits | merged.get(index, bits) for index, bits in own.items()}
    return {"": merged}
