"""Small synthetic data sets, laid out as a user's own."""

from rbqe.data.datasets.phantoms import phantom
from rbqe.data.io.images import write_image


def write_set(folder, count=10, seed=7, shift=0.0, name="{}", images="images", masks="masks"):
    for number in range(1, count + 1):
        frame, mask = phantom((seed, number), 0, shift)
        write_image(folder / images / f"{name.format(number)}.png", frame)
        write_image(folder / masks / f"{name.format(number)}.png", mask)
    return folder


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
