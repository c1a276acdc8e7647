"""Writing frames as an H.264 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from rbqe.core.atomic import atomic_path
from rbqe.core.errors import RbqeError
from rbqe.core.prediction import Frame

_TICKS = Fraction(1, 90_000)


@contextmanager
def write_video(path: Path, fps: float) -> Iterator[Callable[[Frame, float], None]]:
    """Yield a function that adds a frame at a time in seconds. The H.264 file appears only when it is whole."""
    try:
        with atomic_path(path) as draft, av.open(str(draft.resolve()), "w") as container:
            rate = Fraction(fps).limit_denominator(1001)
            stream = container.add_stream("libx264", rate, options={"preset": "ultrafast", "crf": "23"})
            stream.codec_context.time_base = _TICKS

            def add(pixels: Frame, time_s: float) -> None:
                # Players want colour at half the resolution, and so even sides.
                if any(odd := [side % 2 for side in pixels.shape[:2]]):
                    pixels = np.pad(pixels, ((0, odd[0]), (0, odd[1]), (0, 0)))
                if not stream.codec_context.is_open:
                    stream.height, stream.width = pixels.shape[:2]
                frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgb24")
                frame.pts, frame.time_base = round(time_s / _TICKS), _TICKS
                container.mux(stream.encode(frame))

            yield add
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise RbqeError(f"Cannot write {path}: {error.strerror}. Pass --no-overlays to do without it.") from error
