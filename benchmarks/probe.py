"""What the probe says of each CPU backend and of deliberately degraded ones, beside how far their masks really stray.

The real frames are from PolypGen-video, which is tuning data. Every row is compared with fp32 PyTorch.
"""

import logging
import tempfile
from pathlib import Path

from benchmarks import timing
from benchmarks.engines import in_int8
from rbqe.core.identity import probe_difference
from rbqe.core.prediction import Frame
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.openvino import OpenVinoEngine, has_bf16
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.converted import converted
from rbqe.predictors.formats.detect import read_overrides, torch_source
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.predictors.probe import measure_probe
from rbqe.predictors.processing.inputs import IMAGENET_MEAN, IMAGENET_STD, resize

CALIBRATION_FRAMES = 16


def variants(path: Path, calibration: list[Frame], scratch: Path) -> dict[str, NetworkPredictor]:
    source = torch_source(read_overrides(path))
    (network, described), graph = source.load(), converted(source).graph
    spec, plain = described.input, OnnxRuntimeEngine(graph)
    int8 = in_int8(graph, [spec.prepare(frame) for frame in calibration], scratch)
    other = ((0, 0, 0), (1, 1, 1)) if any(spec.mean) else (IMAGENET_MEAN, IMAGENET_STD)
    setups = {
        "PyTorch, fp32": (TorchEngine(network), {}),
        "ONNX Runtime, fp32": (plain, {}),
        "OpenVINO, fp32": (OpenVinoEngine(graph, "fp32"), {}),
        **({"OpenVINO, bf16": (OpenVinoEngine(graph, "bf16"), {})} if has_bf16() else {}),
        "degraded: int8": (OpenVinoEngine(int8, "fp32"), {}),
        "degraded: contrast off by 10%": (plain, {"std": tuple(1.1 * value for value in spec.std)}),
        "degraded: BGR": (plain, {"channels": "bgr"}),
        "degraded: wrong normalisation": (plain, dict(zip(("mean", "std"), other, strict=True))),
    }
    return {
        title: NetworkPredictor(engine, spec.model_copy(update=changes), described.output, described.model)
        for title, (engine, changes) in setups.items()
    }


def compare(name: str, predictors: dict[str, NetworkPredictor], frames: list[Frame]) -> None:
    probes = {title: measure_probe(each.outputs, each.spec, each.output) for title, each in predictors.items()}
    masks = {title: [predict(frame).mask for frame in frames] for title, predict in predictors.items()}
    reference, *others = predictors
    for title in others:
        difference = probe_difference(probes[reference], probes[title])
        assert difference is not None
        cells = (
            f"{difference.error:.2%}",
            f"{difference.tolerance:.0%}",
            "applies" if difference.acceptable else "refuses",
        )
        timing.print_row(name, title, *cells, f"{timing.mean_dice(masks[reference], masks[title]):.4f}")


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--model", type=Path, action="append", help="repeat for several; default: the two of --models")
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    frames = timing.frames_of(arguments.data, "PolypGen-video", arguments.frames)
    training = timing.frames_of(arguments.data, "Kvasir-SEG", CALIBRATION_FRAMES)
    calibration = [resize(frame, 480, 640, "area") for frame in training]
    paths = arguments.model or [timing.models_folder(arguments) / name for name in (timing.YOLO, timing.SEGFORMER)]
    timing.print_header("model", "backend", "probe's error", "tolerance", "the gate", "mean Dice with PyTorch's masks")
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            compare(path.name, variants(path, calibration, Path(scratch)), frames)


if __name__ == "__main__":
    main()
