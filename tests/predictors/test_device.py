"""The GPU's path. All but its streams and graphs also runs on the CPU."""

import copy

import numpy as np
import pytest
import torch

from rbqe import Gate, Monitor
from rbqe.core.identity import ModelIdentity
from rbqe.predictors.engines.cuda_graph import DevicePredictor
from rbqe.predictors.engines.torch import TorchEngine
from rbqe.predictors.formats.description import Description
from rbqe.predictors.network_predictor import NetworkPredictor
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.device_inputs import DeviceInputs
from rbqe.predictors.processing.inputs import InputSpec, probe_frame, yolo_input
from tests.predictors.tiny_networks import FRAMES, assert_same_masks, tiny_network

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def both(family, device, dtype):
    network, spec, output = tiny_network(family)
    # YOLO's input follows the frame, so that several shapes are met.
    spec = spec.model_copy(update={"stride": 32})
    plain = NetworkPredictor(TorchEngine(copy.deepcopy(network)), spec, output, ModelIdentity())
    return plain, DevicePredictor(network, Description(input=spec, output=output, model=ModelIdentity()), device, dtype)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "spec",
    [
        *(InputSpec(size=size) for size in (96, 512, 700)),
        InputSpec(size=(100, 700), interpolation="cubic", channels="bgr"),
        InputSpec(size=(96, 128), interpolation="pillow-linear"),
        InputSpec(size=(96, 700), interpolation="pillow-cubic"),
        yolo_input(200),
        yolo_input(224, stride=32),
    ],
)
def test_the_device_resizes_as_the_cpu_does(spec, device):
    for frame in (probe_frame()[:, ::-1], probe_frame()[:192, :192], probe_frame()[:433, :577]):
        error = DeviceInputs(spec, torch.device(device))(frame).cpu().numpy() - spec.prepare(frame)
        levels = np.abs(error) * 255 * min(spec.std)
        assert levels.max() < 1.01 and np.mean(levels > 0.5) < 0.01


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["yolo", "segformer", "unetpp", "dinov2"])
def test_the_device_path_gives_the_plain_masks(family, device):
    plain, quick = both(family, device, torch.float32)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert_same_masks(quick, lambda frame: plain(frame).mask, FRAMES * 2, least=0.99)


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_is_named_and_close(device):
    plain, quick = both("segformer", device, torch.float16)
    assert quick.identity.backend == f"torch-{device}-fp16"
    assert_same_masks(quick, lambda frame: plain(frame).mask, least=0.95)


@pytest.mark.parametrize("device", DEVICES)
def test_a_frame_that_overflows_in_fp16_is_run_again_in_fp32(device, caplog):
    """The first layer passes fp16's largest number, 65,504, only where a grey is above 0.82."""
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), torch.nn.Conv2d(1, 1, 1))
    for layer, weights, bias in zip(network, ([4e4, 4e4, 0], [1e-3]), (0, -30), strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(weights).view(1, -1, 1, 1), torch.tensor([float(bias)])
    description = Description(input=yolo_input(16), output=DenseOutput(), model=ModelIdentity())
    predict = DevicePredictor(network, description, device, torch.float16)
    for level, overflows in ((150, False), (250, True)):
        frame = np.zeros((16, 16, 3), dtype=np.uint8)
        frame[4:9] = level
        assert np.array_equal(predict(frame).mask, frame[..., 0] > 0)
        assert ("overflows in fp16" in caplog.text) == overflows


@needs_cuda
def test_graphs_are_recorded_and_replayed_side_by_side():
    primary, referee = (both(family, "cuda", torch.float16)[1] for family in ("yolo", "segformer"))
    monitor = Monitor(primary, referee, Gate(cutoff=0.5, referees=["referee"]))
    for frame, seen in [(frame, monitor(frame)) for frame in FRAMES * 3]:
        assert seen.error is None
        assert np.array_equal(seen.primary.probabilities, primary(frame).probabilities)
        assert np.array_equal(seen.referees["referee"].probabilities, referee(frame).probabilities)


@pytest.mark.parametrize("device", DEVICES)
def test_supersampling_is_the_mean_of_four_linear_samples_on_the_cpu_and_the_device(device):
    frame, spec = probe_frame(), InputSpec(size=(50, 70), interpolation="supersampled", mean=(0, 0, 0), std=(1, 1, 1))
    doubled = torch.nn.functional.interpolate(
        torch.tensor(frame).permute(2, 0, 1)[None] / 255, (100, 140), mode="bilinear"
    )
    expected = torch.nn.functional.avg_pool2d(doubled, 2).numpy()
    for found in (spec.prepare(frame), DeviceInputs(spec, torch.device(device))(frame).cpu().numpy()):
        assert np.abs(found - expected).max() < 1.01 / 255
