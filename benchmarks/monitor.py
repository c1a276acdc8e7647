"""A frame to its verdict through `Monitor`, against the stock path, on all cores: single frames, and a 720p video."""

import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import av
import cv2

from benchmarks import timing
from benchmarks.stock import StockPath
from rbqe import Gate, Monitor, load_predictor
from rbqe.core.prediction import Frame
from rbqe.data.io.video import Video

ROUNDS = 3
FRAMES, VIDEO_FRAMES = 12, 75
MODELS = timing.YOLO, timing.SEGFORMER
COMPARED = "agree", "disagree"
Sizes = tuple[int | None, int | None]


def monitors(models: Path, sizes: Sizes, backend: str, scratch: Path) -> dict[str, Monitor]:
    paths = [timing.at_size(models / name, size, scratch) for name, size in zip(MODELS, sizes, strict=True)]
    half, made = max(cv2.getNumberOfCPUs() // 2, 1), {}
    ways = {"default": {}, f"side by side, OMP_NUM_THREADS={half}": {"OMP_NUM_THREADS": str(half)}}
    for way, environment in ways.items():
        with patch.dict(os.environ, environment):
            primary, referee = (load_predictor(path, backend) for path in paths)
        made[f"{primary.identity.backend}, {way}"] = Monitor(primary, referee, Gate(cutoff=0.7, referees=["segformer"]))
    return made


def single_frames(data: Path, ours: dict[str, Monitor], stock: StockPath) -> None:
    """Only frames in which both models find something: an empty mask saves work on either path."""
    judge = next(iter(ours.values()))
    found = [frame for frame in timing.frames_of(data, "CVC-ColonDB", 4 * FRAMES) if judge(frame).reason in COMPARED]
    frames = timing.spread(found, FRAMES)
    taken = timing.side_by_side({"stock": stock} | ours, frames, ROUNDS)
    for way, monitor in ours.items():
        report("640 and 512, 574×500 frames", way, taken["stock"], taken[way], "", same_masks(frames, monitor, stock))


def video(data: Path, ours: dict[str, Monitor], stock: StockPath, scratch: Path) -> None:
    samples = timing.samples_of(data, "CVC-ClinicDB")[:VIDEO_FRAMES]
    frames = [cv2.resize(sample.read()[0], (1280, 720)) for sample in samples]
    path = encode(frames, scratch / "clip.mp4")
    dices = {way: same_masks(frames[::5], monitor, stock) for way, monitor in ours.items()}
    taken: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        taken["stock"] += play(opencv_frames(path), stock)
        for way, monitor in ours.items():
            taken[way] += play((frame.pixels for frame in Video(path).frames()), monitor)
    for way in ours:
        rate = f"{1000 / mean(taken['stock']):.1f} → {1000 / mean(taken[way]):.1f}"
        report("256 and 192, 720p H.264 decoded", way, median(taken["stock"]), median(taken[way]), rate, dices[way])


def encode(frames: list[Frame], path: Path) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, options={"preset": "veryfast"}, width=1280, height=720)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def opencv_frames(path: Path) -> Iterator[Frame]:
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def play(frames: Iterator[Frame], judge: Callable[[Frame], object]) -> list[float]:
    return timing.milliseconds(lambda _: judge(next(frames)), range(VIDEO_FRAMES))


def same_masks(frames: list[Frame], monitor: Monitor, stock: StockPath) -> str:
    ours = [monitor(frame) for frame in frames]
    primary = timing.mean_dice((each.primary.mask for each in ours), map(stock.primary, frames))
    referee = timing.mean_dice((each.referees["segformer"].mask for each in ours), map(stock.referee, frames))
    return f"{primary:.4f}, {referee:.4f}"


def report(case: str, way: str, stock: float, ours: float, rate: str, dice: str) -> None:
    timing.print_row(case, way, f"{stock:.1f}", f"{ours:.1f}", f"{stock / ours:.1f}×", rate, dice)


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--backend", default="auto", help="openvino-cpu-fp32 shows what a CPU without bf16 runs")
    arguments = parser.parse_args()
    timing.require_idle_machine()
    logging.getLogger("rbqe").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        models, scratch = timing.models_folder(arguments), Path(name)
        large, own = (
            (
                monitors(models, sizes, arguments.backend, scratch),
                StockPath(*(models / model for model in MODELS), sizes),
            )
            for sizes in ((640, 512), (None, None))
        )
        timing.print_header("case", "Monitor", "stock, ms", "ms", "faster", "frames a second", "Dice with stock masks")
        single_frames(arguments.data, *large)
        video(arguments.data, *own, scratch)


if __name__ == "__main__":
    main()
