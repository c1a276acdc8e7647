"""One frame or volume, and the list of those in one input."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.hashing import pixels_sha256
from rbqe.core.prediction import Frame
from rbqe.data.io.images import array_frame
from rbqe.scores.rows import FrameKey


@dataclass(eq=False)
class Case:
    """Its pixels are read when they are first asked for. A case that is known only by its masks has none."""

    dataset: str = ""
    image: str = ""
    group: str = ""
    time_s: float | None = None
    position: int = 0
    """In the whole input, whatever the shard."""
    read: Callable[[], Frame] | None = None
    """Raises `InputError` where the frame cannot be read."""
    read_given: Callable[[], Any] | None = None
    """The array as the user gave it, which is how their own function gets it."""
    _frame: Frame | None = field(default=None, repr=False)
    _sha256: str = ""

    @classmethod
    def of_array(cls, frame: Any, least_bits: int | None = None) -> "Case":
        """A frame from a user's own loop. It is copied, since a camera may write its next frame into the same array."""
        own = copied(frame)
        return cls(read=partial(array_frame, own, least_bits), read_given=lambda: own)

    @property
    def frame(self) -> Frame:
        if self._frame is None:
            if self.read is None:
                raise InputError(f"There is no frame for {self.image}, so no model can run on it.")
            self._frame = self.read()
        return self._frame

    @property
    def is_read(self) -> bool:
        return self._frame is not None

    @property
    def pixels(self) -> Frame | None:
        """What a signal gets as its `frame`."""
        return None if self.read is None else self.frame

    @property
    def grid(self) -> PixelGrid | None:
        return None if self.read is None else PixelGrid(self.frame.shape[:2])

    @property
    def image_sha256(self) -> str:
        if not self._sha256 and self.read is not None:
            self._sha256 = pixels_sha256(self.frame)
        return self._sha256

    @property
    def key(self) -> FrameKey:
        """With `image_sha256` only once that has been asked for."""
        return FrameKey(self.dataset, self.image, self.group, self._sha256)


class Cases:
    """The cases of one input, in order. This base class knows only their names, as for a folder of masks."""

    fps: float | None = None
    """Set where the cases are the frames of one stream."""
    volumes = False

    def __init__(self, dataset: str, images: Sequence[str], location: Path | None = None) -> None:
        self.dataset, self.images, self.location = dataset, images, location
        self.groups: Mapping[str, str] = {}

    def read(self, part: range, known_times: Mapping[str, float | None] | None = None) -> Iterator[Case]:
        """The cases at these positions. A video does not decode the leading frames whose times are known."""
        return map(self.case, part)

    def case(self, position: int) -> Case:
        image = self.images[position]
        return Case(self.dataset, image, self.groups.get(image, ""), position=position)

    def fingerprint(self, case: Case) -> str:
        """A hash that changes with the case's pixels, and is cheaper than decoding them."""
        return ""

    def identity(self) -> str:
        """A hash of the content of an input that is one file. A folder may change between runs, and has none."""
        return ""


def copied(frame: Any) -> Any:
    """An array or a tensor that shares no memory with `frame`. Anything else is returned, and refused later."""
    copy = getattr(frame, "clone", None) or getattr(frame, "copy", None)
    return copy() if copy else frame
