"""Made-up masks, frames and videos, saved as files."""

import csv

import av
import cv2
import numpy as np
from PIL import Image

SIZE = (96, 128)


def disc(x=60, y=45, radius=25, size=SIZE):
    rows, columns = np.indices(size)
    return (columns - x) ** 2 + (rows - y) ** 2 < radius**2


def soft(mask, peak=1.0):
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 4).clip(0, 1) * peak


def save(path, pixels, **options):
    """Booleans become 0 and 255."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, pixels)
    else:
        Image.fromarray(pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels).save(path, **options)
    return path


def save_all(folder, pictures):
    for name, pixels in pictures.items():
        save(folder / name, pixels)
    return folder


def frame_of(red, green):
    """A frame in which a toy model finds `red` by its red channel, and another `green` by its green one."""
    return np.dstack([red * 200 + 20, green * 200 + 20, np.full(red.shape, 40)]).astype(np.uint8)


def save_video(path, frames, fps=10, codec="libx264", **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, fps)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
