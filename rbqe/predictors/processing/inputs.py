"""How a frame becomes a network's input, and where in that input the frame lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from rbqe.core.prediction import Frame, checked_frame

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
LETTERBOX_GREY = 114
MAX_SIDE = 4096

Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Interpolation = Literal["area", "linear", "cubic", "supersampled", "pillow-linear", "pillow-cubic"]
_OPENCV = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
_PILLOW = {"pillow-linear": Image.Resampling.BILINEAR, "pillow-cubic": Image.Resampling.BICUBIC}


@dataclass(frozen=True)
class Placement:
    """The box of the network's input that the frame fills. The rest is padding."""

    top: int
    left: int
    height: int
    width: int
    canvas: tuple[int, int]
    """The whole input's height and width."""

    @property
    def inside(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]


class InputSpec(BaseModel):
    """Pixels are scaled to 0–1, and then normalised by `mean` and `std`, which are in the order of `channels`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: Side | tuple[Side, Side]
    """The side of a square, or height and width."""
    letterbox: bool = False
    stride: NonNegativeInt = 0
    """If set, a letterbox is padded only to the next multiple of it, and the input's shape follows the frame's."""
    interpolation: Interpolation = "area"
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    """A `grey` network has one input channel, and takes the first of `mean` and `std`."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD

    @property
    def shape(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    def place(self, height: int, width: int) -> Placement:
        rows, columns = self.shape
        if not self.letterbox:
            return Placement(0, 0, rows, columns, self.shape)
        gain = min(rows / height, columns / width)
        height, width = max(round(height * gain), 1), max(round(width * gain), 1)
        if self.stride:
            rows, columns = height + -height % self.stride, width + -width % self.stride
        return Placement((rows - height) // 2, (columns - width) // 2, height, width, (rows, columns))

    def resize(self, frame: Frame) -> Frame:
        """The frame at the size of its placement, without the padding."""
        box = self.place(*frame.shape[:2])
        return resize(frame, box.height, box.width, self.interpolation)

    def normalise(self, image: Frame) -> NDArray[np.float32]:
        """Channels first."""
        if self.channels == "grey":
            planes: Sequence[Any] = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
        else:
            planes = cv2.split(image)[:: 1 if self.channels == "rgb" else -1]
        normalised = np.empty((len(planes), *image.shape[:2]), dtype=np.float32)
        for plane, levels, target in zip(planes, _levels(self.mean, self.std), normalised, strict=False):
            cv2.LUT(plane, levels, dst=target)
        return normalised

    def prepare(self, frame: Frame) -> NDArray[np.float32]:
        """A batch of one."""
        checked_frame(frame)
        box, image = self.place(*frame.shape[:2]), self.resize(frame)
        if self.letterbox:
            padded = np.full((*box.canvas, 3), LETTERBOX_GREY, dtype=np.uint8)
            padded[box.inside], image = image, padded
        return self.normalise(image)[None]


def resize(image: NDArray[Any], height: int, width: int, interpolation: Interpolation) -> NDArray[Any]:
    """Pillow's filters smooth what they shrink, as torchvision's and transformers' do. OpenCV's do not, but `area`."""
    if interpolation in _PILLOW:
        # Across first, as torchvision does. Pillow's own order, and so its rounding, depends on its version.
        across = Image.fromarray(image).resize((width, len(image)), _PILLOW[interpolation])
        return np.asarray(across.resize((width, height), _PILLOW[interpolation]))
    if interpolation == "supersampled":
        # The mean of four linear samples. From 1080p, `area` takes twenty times as long.
        doubled = cv2.resize(image, (min(2 * width, image.shape[1]), min(2 * height, image.shape[0])))
        return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=_OPENCV[interpolation])


def yolo_input(size: int | tuple[int, int], stride: int = 0) -> InputSpec:
    return InputSpec(size=size, letterbox=True, stride=stride, interpolation="linear", mean=(0, 0, 0), std=(1, 1, 1))


def probe_frame() -> Frame:
    """A synthetic frame, smooth with some grain, on which two implementations of one model can be compared."""
    random = np.random.default_rng(0)
    smooth = cv2.resize(random.uniform(30, 225, (6, 8, 3)), (640, 480), interpolation=cv2.INTER_LINEAR)
    return (smooth + random.uniform(-20, 20, smooth.shape)).astype(np.uint8)


@lru_cache
def _levels(mean: tuple[float, ...], std: tuple[float, ...]) -> NDArray[np.float32]:
    """What each of a channel's 256 levels becomes."""
    centre, spread = np.array([mean, std], dtype=np.float32)[..., None]
    return (np.arange(256, dtype=np.float32) / 255 - centre) / spread
