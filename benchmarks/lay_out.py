"""Lay out the real data as the guide expects it: odd video sequences to calibrate on, even ones held out."""

import argparse
import shutil
from pathlib import Path

import av
import numpy as np

from benchmarks.changes import changed
from benchmarks.timing import samples_of, truth_file
from rbqe.data.datasets.dataset import Sample
from rbqe.data.io.images import write_image
from rbqe.data.pairing import index_files

CLIP_SEQUENCE = 2
DAYS = ("2026-03-02", "2026-03-04", "2026-03-06")
FPS = 25
SHOWINGS = 5
"""A sequence holds only some 25 frames, so the clip shows each for a fifth of a second."""


def sequence_of(sample: Sample) -> int:
    return int(sample.group.rpartition("/")[2])


def copy(sample: Sample, files: dict[str, Path], out: Path) -> None:
    half = "calibration" if sequence_of(sample) % 2 else "held-out"
    for role, file in files.items():
        folder = out / half / role / sample.group.replace("/", "-")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.name)


def write_clip(samples: list[Sample], path: Path) -> None:
    frames = [sample.read()[0] for sample in sorted(samples, key=lambda sample: int(sample.image))]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, height=frames[0].shape[0], width=frames[0].shape[1])
        for frame in frames:
            for _ in range(SHOWINGS):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def write_week(samples: list[Sample], out: Path) -> None:
    """The held-out videos, dealt to the days. The last day's frames are blurred, as by a dirty lens."""
    held_out = [sample for sample in samples if sequence_of(sample) % 2 == 0]
    videos = sorted({sample.group for sample in held_out})
    for sample in held_out:
        day = DAYS[videos.index(sample.group) % len(DAYS)]
        frame = changed(sample.read()[0], "blur" if day == DAYS[-1] else "unchanged", np.random.default_rng(0))
        write_image(out / day / sample.group.replace("/", "-") / f"{sample.image}.png", frame)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    clinic, colon = (samples_of(options.data, name) for name in ("CVC-ClinicDB", "CVC-ColonDB"))
    for sample in (*clinic, *colon):
        copy(sample, {"images": sample.frame_path, "truth": truth_file(sample)}, options.out / "frames")
    masks = {team: index_files(options.data / "predictions" / team) for team in ("isbi2023", "unet")}
    for sample in colon:
        predicted = {team: files[sample.image] for team, files in masks.items()}
        copy(sample, predicted | {"truth": truth_file(sample)}, options.out / "masks")
    write_week([*clinic, *colon], options.out / "week")
    write_clip([sample for sample in clinic if sequence_of(sample) == CLIP_SEQUENCE], options.out / "procedure.mp4")


if __name__ == "__main__":
    main()
