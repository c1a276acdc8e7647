"""Each engine's forward pass on one thread, and how far its masks stray from those of fp32 PyTorch."""

import logging
import os
import tempfile
from copy import deepcopy
from pathlib import Path
from statistics import median
from time import process_time
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import timing
from rbqe.core.prediction import Frame
from rbqe.predictors.engines.onnxruntime import OnnxRuntimeEngine
from rbqe.predictors.engines.openvino import OpenVinoEngine, has_bf16
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.export.conversion import trace
from rbqe.predictors.export.converted import converted
from rbqe.predictors.formats.description import Description
from rbqe.predictors.formats.detect import read_overrides, torch_source
from rbqe.predictors.network_predictor import Engine, NetworkPredictor
from rbqe.predictors.processing.inputs import resize

TIMED_FRAMES, CALIBRATION_FRAMES = 16, 16
EMULATED = "bf16, emulated by rounding in PyTorch"


def every_engine(path: Path, calibration: list[Frame], scratch: Path) -> tuple[dict[str, Engine], Description]:
    source = torch_source(read_overrides(path))
    network, description = source.load()
    batches = [description.input.prepare(frame) for frame in calibration]
    fixed = description.model_copy(update={"input": description.input.model_copy(update={"stride": 0})})
    plain, graph = trace(network, batches[0], fixed), converted(source).graph
    engines: dict[str, Engine] = {
        "PyTorch": TorchEngine(network),
        "OpenVINO, the network as it is": OpenVinoEngine(plain, "fp32"),
        "ONNX Runtime": OnnxRuntimeEngine(graph),
        "OpenVINO": OpenVinoEngine(graph, "fp32"),
        "OpenVINO, int8": OpenVinoEngine(in_int8(graph, batches, scratch), "fp32"),
    }
    if has_bf16():
        return engines | {"OpenVINO, bf16": OpenVinoEngine(graph, "bf16")}, description
    return engines | {EMULATED: TorchEngine(rounding_to_bf16(network))}, description


def in_int8(graph: bytes, batches: list[np.ndarray], scratch: Path) -> bytes:
    """Weights by channel and in 7 bits, which AVX2 needs against overflow. Activations as Kvasir-SEG gives them."""
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = ({"images": batch} for batch in batches)
    (scratch / "fp32.onnx").write_bytes(graph)
    quantize_static(
        scratch / "fp32.onnx",
        scratch / "int8.onnx",
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=["Conv", "MatMul"],
        per_channel=True,
        reduce_range=True,
        activation_type=QuantType.QUInt8,
        extra_options={"OpTypesToExcludeOutputQuantization": ["Conv", "MatMul"], "MatMulConstBOnly": True},
    )
    return (scratch / "int8.onnx").read_bytes()


def rounding_to_bf16(network: nn.Module) -> nn.Module:
    """Products read and write bf16 and add in fp32, as on the hardware. YOLO's box decoding stays in fp32."""

    def rounded(value: Tensor) -> Tensor:
        return value.bfloat16().float()

    network = deepcopy(network)
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear) and "dfl" not in name:
            layer.weight.data = rounded(layer.weight.data)
            layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0]))
            layer.register_forward_hook(lambda _, __, output: rounded(output))
    return network


def cpu_milliseconds(engines: dict[str, Engine], batches: list[Any]) -> dict[str, float]:
    """CPU time, which other work on the machine disturbs least, with the engines taking turns."""
    taken: dict[str, list[float]] = {title: [] for title in engines}
    for batch in batches:
        for title, engine in engines.items():
            start = process_time()
            engine(batch)
            taken[title].append(1000 * (process_time() - start))
    return {title: median(times) for title, times in taken.items()}


def compare(name: str, engines: dict[str, Engine], described: Description, frames: list[Frame]) -> None:
    masks = {}
    for title, engine in engines.items():
        predict = NetworkPredictor(engine, described.input, described.output, described.model)
        masks[title] = [predict(frame).mask for frame in frames]
    taken = cpu_milliseconds(engines, [*map(described.input.prepare, timing.spread(frames, TIMED_FRAMES))])
    for title, spent in taken.items():
        speed = ("", "") if title == EMULATED else (f"{spent:.1f}", f"{taken['PyTorch'] / spent:.1f}×")
        dice = timing.mean_dice(masks["PyTorch"], masks[title])
        timing.print_row(f"{name} at {described.input.shape[0]}", title, *speed, f"{dice:.4f}")


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(None, None), help="such as 640 512; default: their own")
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    frames = timing.frames_of(arguments.data, "CVC-ColonDB", arguments.frames)
    training = timing.frames_of(arguments.data, "Kvasir-SEG", CALIBRATION_FRAMES)
    calibration = [resize(frame, *frames[0].shape[:2], "area") for frame in training]
    timing.print_header("model", "engine", "forward pass, ms", "faster", "mean Dice with PyTorch's masks")
    with tempfile.TemporaryDirectory() as scratch:
        for name, size in zip((timing.YOLO, timing.SEGFORMER), arguments.sizes, strict=True):
            path = timing.at_size(timing.models_folder(arguments) / name, size, Path(scratch))
            compare(name, *every_engine(path, calibration, Path(scratch)), frames)


if __name__ == "__main__":
    main()
