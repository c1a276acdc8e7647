"""The CUDA path: a frame to its verdict through `Monitor`, against plain PyTorch and the stock path, and its parity."""

import logging
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import cv2
import torch

from benchmarks import timing
from rbqe import Gate, Monitor, agreement
from rbqe.core.prediction import Frame, Predictor
from rbqe.predictors.engines.cuda_graph import DevicePredictor
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.formats.detect import read_overrides, torch_source
from rbqe.predictors.network_predictor import NetworkPredictor


@contextmanager
def variant(title: str) -> Iterator[None]:
    """One failure must not hide the rest."""
    try:
        yield
    except Exception:
        timing.print_row(title, "FAILED")
        traceback.print_exc(limit=-4)


def in_fp32(path: Path, device: str) -> NetworkPredictor:
    network, description = torch_source(read_overrides(path)).load()
    engine = TorchEngine(network, device)
    return NetworkPredictor(engine, description.input, description.output, description.identity(engine.backend))


def fast(path: Path, device: str) -> DevicePredictor:
    # A rehearsal on the CPU would take minutes in half precision.
    return DevicePredictor(
        *torch_source(read_overrides(path)).load(), device, torch.half if device == "cuda" else torch.float
    )


def typical(work: Callable[[Frame], object], frames: list) -> str:
    timing.milliseconds(work, frames[:5])
    return f"{median(timing.milliseconds(work, frames)):.2f}"


def each_model(title: str, plain: NetworkPredictor, quick: DevicePredictor, frames: list[Frame]) -> None:
    expected = [plain(frame).mask for frame in frames]
    dice = timing.mean_dice(expected, (quick(frame).mask for frame in frames))
    found = sum(mask.any() for mask in expected)
    raw = [(quick.outputs(frame), quick.spec, frame.shape[:2]) for frame in frames[:20]]
    times = (
        typical(plain, frames[::4]),
        typical(quick, frames),
        typical(lambda frame: quick.inputs(frame)[0, 0, 0, 0].item(), frames),
        typical(quick.outputs, frames),
        typical(lambda each: quick.output.decode(*each), raw),
    )
    timing.print_row(title, f"{dice:.4f}", f"{found} of {len(frames)}", *times)


def monitor(primary: Predictor, referee: Predictor) -> Callable[[Frame], None]:
    watch = Monitor(primary, referee, Gate(cutoff=0.7, referees=["referee"]))

    def judge(frame: Frame) -> None:
        if error := watch(frame).error:
            raise RuntimeError(error)

    return judge


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--trained", type=Path, nargs="*", default=[], help="further models, for parity and time")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--device", default="cuda", help="cpu rehearses the script")
    arguments = parser.parse_args()
    device, models = arguments.device, timing.models_folder(arguments)
    if device == "cuda" and not torch.cuda.is_available():
        print("Not measured: there is no CUDA GPU.")
        return
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}, torch {torch.__version__}\n")
    logging.getLogger("rbqe").setLevel(logging.ERROR)
    frames = timing.frames_of(arguments.data, "CVC-ColonDB", arguments.frames)
    plain, quick = {}, {}

    timing.print_header(
        "model",
        "Dice with fp32",
        "found",
        "fp32 eager, ms",
        "fast, ms",
        "upload and resize",
        "to raw outputs",
        "decoding",
    )
    # TF32 would make the reference itself a reduced precision.
    with tempfile.TemporaryDirectory() as scratch, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        paths = {
            "YOLOv8n-Seg at 640": timing.at_size(models / timing.YOLO, 640, Path(scratch)),
            "SegFormer-B0 at 512": timing.at_size(models / timing.SEGFORMER, 512, Path(scratch)),
        } | {"/".join(path.parts[-3:]): path for path in arguments.trained}
        for title, path in paths.items():
            with variant(title):
                plain[title] = in_fp32(path, device)
                quick[title] = fast(path, device)
                each_model(title, plain[title], quick[title], frames)

    print()
    timing.print_header("a frame to its verdict, YOLO at 640 and SegFormer at 512", "574×500, ms", "1280×720, ms")
    pair, sizes = list(paths)[:2], (frames, [cv2.resize(frame, (1280, 720)) for frame in frames])

    def row(title: str, make: Callable[[], Callable], every: int = 1) -> None:
        with variant(title):
            work = make()
            timing.print_row(title, *(typical(work, each[::every]) for each in sizes))

    row("Monitor, fast path", lambda: monitor(*(quick[title] for title in pair)))
    row("the same, one model after the other", lambda: lambda frame: agreement(*(quick[t](frame) for t in pair)))
    row("Monitor, fp32 eager", lambda: monitor(*(plain[title] for title in pair)), every=4)
    row("stock path", lambda: stock_path(models, device), every=5)


def stock_path(models: Path, device: str) -> Callable[[Frame], object]:
    from benchmarks.stock import StockPath

    return StockPath(models / timing.YOLO, models / timing.SEGFORMER, (640, 512), device)


if __name__ == "__main__":
    main()
