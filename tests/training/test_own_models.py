"""Models beyond the paper's: smp's architectures, a user's own class, and named variants."""

import csv
import shutil
import sys

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import rbqe
from rbqe.core.errors import InputError
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.architectures import smp
from rbqe.predictors.formats.card import CARD_NAME, GRAPH_NAME, ModelCard
from rbqe.predictors.processing.decoding import DenseOutput
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.lightning.distributed import SyncBatchNorm
from tests.phantom_sets import write_set
from tests.training import own_networks
from tests.training.own_networks import custom

FRAME, _ = phantom((9, 9), 0, 0)


def losses(folder):
    return [float(row["train/loss"]) for row in csv.DictReader((folder / "history.csv").read_text().splitlines())]


def test_a_users_own_class_learns_and_is_loaded_without_its_code(train, tmp_path, monkeypatch):
    result = train(*custom("Tiny"), "+model.network.width=6", "model.epochs=6")
    assert result.code == 0, result.err
    folder = shutil.move(train.model("own"), tmp_path / "elsewhere")
    assert losses(folder)[-1] < 0.9 * losses(folder)[0]
    network, spec = own_networks.Tiny(width=6), InputSpec(size=32)
    network.load_state_dict(load_file(folder / "model.safetensors"))
    logits = network(torch.from_numpy(spec.prepare(FRAME))).detach().numpy()
    expected = DenseOutput().decode([logits], spec, FRAME.shape[:2])
    monkeypatch.setitem(sys.modules, own_networks.__name__, None)
    predictor = rbqe.load_predictor(folder, "onnxruntime")
    np.testing.assert_allclose(predictor(FRAME).probabilities, expected.probabilities, atol=1e-4)
    assert predictor.identity.family == "tiny"
    assert len(predictor.identity.trained_on) == 9
    (folder / GRAPH_NAME).write_bytes((folder / GRAPH_NAME).read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        rbqe.load_predictor(folder)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (custom("Branching"), "must not branch"),
        (custom("Untraceable"), "could not be loaded after training"),
        ((*custom("Tiny"), "+model.network.outputs=2"), "returns the shape (2, 2, 16, 16)"),
        ((*custom("Tiny"), "+model.network.widht=2"), "widht"),
        (("profile=demo", "model=smp", "model.network.arch=Unte"), "unetplusplus"),
        (("profile=demo", "model=smp", "+model.network.encoder_weights=imagenet"), "model.weights"),
        (("profile=demo", "model=smp", "model.network.arch=FPN", "model.size=50"), "divisible by 32"),
    ],
)
def test_a_network_that_could_not_be_used_is_refused_before_it_trains(train, settings, cause):
    result = train(*settings)
    assert result.code == 1
    assert result.err.count(cause) == 1
    assert "epoch 1/" not in result.err
    assert "Traceback" not in result.err


def test_a_network_with_lazy_layers_trains(train):
    result = train(*custom("Lazy"))
    assert result.code == 0, result.err


def test_variants_under_other_names_are_no_twins(train):
    for name in ("first", "second"):
        assert (
            train("profile=demo", "model=segformer", f"model.name={name}", "model.epochs=1", "model.size=32").code == 0
        )
    first, second = (ModelCard.load(train.model(name) / CARD_NAME) for name in ("first", "second"))
    assert len({first.seed, second.seed, 3001}) == 3
    assert first.weights_sha256 != second.weights_sha256
    assert first.split == second.split


def test_an_smp_architecture_trains_from_timms_weights_and_loads(train, tmp_path):
    encoder = timm.create_model("test_efficientnet")
    save_file(encoder.state_dict(), tmp_path / "encoder.safetensors")
    network = "model.network.arch=DeepLabV3Plus", "model.network.encoder_name=tu-test_efficientnet"
    # Seven frames in batches of three leave a lone one, on which DeepLab's batch norm would fail.
    sizes = "model.size=32", "model.epochs=1", "model.batch_size=3", "model.optimizer.lr=1e-5"
    result = train("profile=demo", "model=smp", *network, *sizes, f"model.weights={tmp_path}/encoder.safetensors")
    assert result.code == 0, result.err
    folder = train.model("DeepLabV3Plus_tu-test_efficientnet")
    moved = load_file(folder / "model.safetensors")["encoder.model.conv_stem.weight"] - encoder.conv_stem.weight
    assert 0 < moved.abs().max() < 1e-3
    predictor = rbqe.load_predictor(folder, "torch")
    assert predictor(FRAME).mask.shape == FRAME.shape[:2]
    assert predictor.identity.family == "deeplabv3plus"


@pytest.mark.parametrize("encoder", ["test_efficientnet", "test_convnext"])
def test_a_timm_encoder_takes_its_own_weights_and_refuses_others(tmp_path, encoder):
    own = timm.create_model(encoder).state_dict()
    save_file(own, tmp_path / "own.safetensors")
    save_file({"other.weight": torch.ones(2, 2)}, tmp_path / "other.safetensors")
    network = smp.build(str(tmp_path / "own.safetensors"), "FPN", encoder_name=f"tu-{encoder}")
    assert torch.equal(next(network.model.encoder.parameters()), next(iter(own.values())))
    with pytest.raises(InputError, match=r"other\.safetensors"):
        smp.build(str(tmp_path / "other.safetensors"), "FPN", encoder_name=f"tu-{encoder}")


def test_two_processes_reach_the_weights_of_one(train):
    write_set(train.data, 12)  # Eight of them are trained on, which two processes can share evenly.
    settings = *custom("WithSpareLayer"), "model.batch_size=4", "trainer.accelerator=cpu", "trainer.precision=32-true"
    for devices in (1, 2):
        result = train(*settings, f"trainer.devices={devices}", out=str(devices))
        assert result.code == 0, result.err
    one, two = (train.model("own", out=out) for out in "12")
    torch.testing.assert_close(*(load_file(folder / "model.safetensors") for folder in (one, two)), atol=1e-4, rtol=0)
    assert losses(two) == pytest.approx(losses(one), rel=1e-4)


def test_synchronised_batch_norm_keeps_the_activations_inside_timms_layers():
    encoder, images = timm.create_model("test_efficientnet").eval(), torch.randn(2, 3, 32, 32)
    expected = encoder.forward_features(images)
    synchronised = SyncBatchNorm().apply(encoder)
    norms = [layer for layer in synchronised.modules() if hasattr(layer, "running_mean")]
    assert norms
    assert all(isinstance(layer, torch.nn.SyncBatchNorm) for layer in norms)
    assert torch.equal(synchronised.forward_features(images), expected)


def test_an_overflow_in_half_precision_repeats_the_epoch_in_fp32(train):
    result = train(*custom("Overflowing"), "model.epochs=3", "model.batch_size=4", "trainer.precision=bf16-mixed")
    assert result.code == 0, result.err
    assert "overflowed" in result.err
    assert "resuming at epoch 2 of 3" in result.err
    assert np.isfinite(losses(train.model("own"))).sum() == 3
    assert "32-true" in ModelCard.load(train.model("own") / CARD_NAME).hardware


def test_a_run_that_diverges_in_fp32_stops_and_saves_no_model(train):
    result = train(*custom("Diverging"))
    assert result.code == 1
    assert "diverged in epoch 1" in result.err
    assert not train.model("own").exists()


def test_a_gpu_with_too_old_a_driver_is_named(train, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    for module in ("job", "train_model"):
        monkeypatch.setattr(f"rbqe.training.{module}.gpu_problem", lambda: "The driver is too old.")
    for accelerator, code in (("auto", 0), ("cuda", 1)):
        result = train(*custom("Tiny"), f"trainer.accelerator={accelerator}")
        assert (result.code, result.err.count("driver is too old")) == (code, 1)
