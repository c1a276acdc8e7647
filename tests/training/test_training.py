"""`rbqe train` on ten synthetic frames."""

import csv
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import rbqe
from rbqe.core.errors import InputError
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.signals.overlap import overlap
from rbqe.training.pace import Pace
from tests.experiment.offline_runs import read_offline_runs
from tests.phantom_sets import snapshot, write_set

FRAME, _ = phantom((9, 9), 0, 0)


def yolo_weights(folder):
    from rbqe.predictors.architectures.ultralytics_import import SegmentationModel

    model = SegmentationModel("yolov8n-seg.yaml", nc=80, verbose=False)
    torch.save({"model": model.half(), "train_args": {"task": "segment"}}, folder / "yolov8n-seg.pt")
    return folder / "yolov8n-seg.pt", model.model[1].conv.weight, "YOLOv8n-Seg from yolov8n-seg.pt"


def segformer_weights(folder):
    from transformers import SegformerConfig, SegformerForImageClassification

    model = SegformerForImageClassification(SegformerConfig(num_labels=1000))
    model.save_pretrained(folder / "mit-b0")
    return folder / "mit-b0", next(model.parameters()), "SegFormer-B0 from mit-b0"


def unetpp_weights(folder):
    from torchvision.models import resnet34

    model = resnet34()
    torch.save(model.state_dict(), folder / "resnet34.pth")
    return folder / "resnet34.pth", model.conv1.weight, "UNet++ on resnet34 from resnet34.pth"


def dinov2_weights(folder):
    from transformers import Dinov2Config, Dinov2Model

    model = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    model.save_pretrained(folder / "dinov2-small")
    matrix = next(weight for weight in model.encoder.layer[-1].parameters() if weight.ndim == 2)
    return folder / "dinov2-small", matrix, "DINOv2 with a light decoder from dinov2-small"


@pytest.mark.parametrize(
    ("name", "size", "make_weights"),
    [
        ("yolo_primary", 64, yolo_weights),
        ("segformer", 64, segformer_weights),
        ("unetpp", 64, unetpp_weights),
        ("dinov2", 56, dinov2_weights),
    ],
)
def test_each_paper_model_starts_from_local_weights_and_predicts(train, tmp_path, name, size, make_weights):
    weights, start, origin = make_weights(tmp_path)
    before = snapshot(train.data)
    settings = [f"model={name}", f"model.weights={weights}", f"model.size={size}", "model.epochs=2"]
    # Ultralytics would spend both epochs on its warm-up, and on adding up the gradients of 64 frames.
    no_warm_up = ["+model.settings.warmup_epochs=0", "+model.settings.nbs=16"]
    result = train(*settings, *(no_warm_up if name == "yolo_primary" else []))
    assert result.code == 0, result.err
    assert snapshot(train.data) == before
    folder = train.model(name, "paper")
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".safetensors", ".csv"}
    assert str(tmp_path) not in (folder / CARD_NAME).read_text()
    card = ModelCard.load(folder / CARD_NAME)
    assert card.origin.startswith(origin)
    assert [len(part) for part in (card.split.train, card.split.validation, card.split.held_out)] == [7, 2, 1]
    # It began at the given weights and has moved a little.
    tensors = [tensor for file in folder.rglob("*.safetensors") for tensor in load_file(file).values()]
    nearest = min((tensor - start).norm() / start.float().norm() for tensor in tensors if tensor.shape == start.shape)
    assert 0 < nearest < 0.1
    losses = [row["train/loss"] for row in csv.DictReader((folder / "history.csv").read_text().splitlines())]
    assert len({float(loss) for loss in losses}) == 2
    assert rbqe.load_predictor(folder, "torch")(FRAME).mask.shape == FRAME.shape[:2]


@pytest.mark.parametrize("profile", ["paper", "cpu", "demo"])
@pytest.mark.parametrize("name", ["yolo_primary", "segformer", "unetpp", "dinov2", "fpn18"])
def test_only_a_recipe_for_a_gpu_warns_on_a_cpu_and_before_it_starts(train, monkeypatch, name, profile):
    def stop(_):
        raise InputError("It would start here.")

    monkeypatch.setattr("rbqe.training.train_model.read_digests", stop)
    result = train(f"model={name}", f"profile={profile}", "model.weights=null", "trainer.accelerator=cpu")
    assert "It would start here." in result.err
    assert ("meant for a GPU; profile=cpu" in result.err) == (profile == "paper")


@pytest.mark.parametrize(
    ("name", "source"), [("yolo", "ultralytics/assets"), ("segformer", "mit-b0"), ("unetpp", "resnet34")]
)
def test_missing_weights_are_never_replaced(train, no_hub, name, source):
    result = train(f"model={name}")
    assert result.code == 1
    assert source in result.err
    assert "model.weights=" in result.err
    assert not train.model(name, "paper").exists()


@pytest.mark.parametrize("name", ["segformer", "yolo"])
def test_a_killed_run_resumes_and_a_finished_one_is_kept(train, monkeypatch, name):
    settings = "profile=demo", f"model={name}", "model.epochs=3", "model.batch_size=4", "model.size=64"
    step = Pace.step

    def die_in_the_third_epoch(self, epoch, steps):
        step(self, epoch, steps)
        if epoch == 2:
            raise OSError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(Pace, "step", die_in_the_third_epoch)
        assert train(*settings).code == 1
    assert not train.model(name).exists()
    threads = torch.get_num_threads()
    resumed = train(*settings)
    assert resumed.code == 0
    assert "resuming at epoch 3 of 3" in resumed.err
    assert "epoch 1/3" not in resumed.err
    assert torch.get_num_threads() == threads
    assert len((train.model(name) / "history.csv").read_text().splitlines()) == 4
    if name == "segformer":
        assert train(*settings, out="unbroken").code == 0
        for file in ("history.csv", "model.safetensors"):
            assert (train.model(name) / file).read_bytes() == (train.model(name, out="unbroken") / file).read_bytes()
    finished = snapshot(train.model(name))
    assert "already trained" in train(*settings).err
    assert "overwrite=true" in train(*settings, "model.epochs=1").err
    assert snapshot(train.model(name)) == finished
    assert train(*settings, "model.epochs=1", "overwrite=true").code == 0
    assert json.loads((train.model(name) / CARD_NAME).read_text())["recipe"]["epochs"] == 1


def test_two_yolos_share_their_split_and_are_no_twins_also_in_bf16(train):
    settings = "profile=demo", "model.epochs=1", "model.size=64", "trainer.precision=bf16-mixed"
    assert train("-m", "model=yolo_primary,yolo", *settings).code == 0
    first, second = (ModelCard.load(train.model(name) / CARD_NAME) for name in ("yolo_primary", "yolo"))
    assert first.split == second.split
    assert first.weights_sha256 != second.weights_sha256


def test_two_processes_train_under_ddp(train, tmp_path):
    settings = "profile=demo", "model=segformer", "model.epochs=2", "trainer.accelerator=cpu", "trainer.devices=2"
    assert train(*settings, "logger=wandb").code == 0
    [run] = read_offline_runs(next((tmp_path / "out/train").rglob("wandb")))
    assert (len(run.of("history")), run.logged["epoch"]) == (2, 1)
    assert rbqe.load_predictor(train.model("segformer"), "torch")(FRAME).mask.shape == FRAME.shape[:2]


def test_a_users_negatives_are_trained_on_and_recorded(train, tmp_path):
    negatives = write_set(tmp_path / "healthy", 2, seed=99) / "images"
    settings = "profile=demo", "model=dinov2", "model.epochs=1"
    assert train(*settings, f"model.negatives={negatives}").code == train(*settings, out="without").code == 0
    card, without = (ModelCard.load(train.model("dinov2", out=out) / CARD_NAME) for out in ("out", "without"))
    assert card.split.train.keys() - without.split.train.keys() == {"negatives/1", "negatives/2"}
    assert card.weights_sha256 != without.weights_sha256


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["model=resnet"], "no model named resnet"),
        (["model=unetpp", "model.size=50"], "multiple of 32"),
        (["model.name=../up"], "model.name"),
        (["model.epochs=0"], "model.epochs"),
        (["seed=one"], "seed must be"),
        (["trainer.precision=8"], "trainer.precision"),
        (["+model.settings.mosiac=1"], "mosiac"),
        (["data.train=elsewhere"], "no data set elsewhere"),
    ],
)
def test_bad_settings_get_one_message(train, settings, cause):
    result = train("profile=demo", *settings)
    assert result.code == 1
    assert result.err.count(cause) == 1
    assert "Traceback" not in result.err


def test_a_corrupt_frame_stops_the_run_before_it_trains(train):
    (train.data / "images/4.png").write_bytes(b"\x89PNG cut short")
    result = train("profile=demo", "model=segformer")
    assert result.code == 1
    assert result.err.count("4.png") == 1
    assert "epoch" not in result.err


def test_yolo_learns_to_find_the_object_in_frames_that_it_has_not_seen(train):
    """With random weights it finds nothing, and its Dice is 0."""
    write_set(train.data, 40)
    result = train(
        "profile=demo", "model=yolo", "model.size=64", "model.batch_size=4", "model.epochs=14", "model.settings.nbs=4"
    )
    assert result.code == 0, result.err
    predict = rbqe.load_predictor(train.model("yolo"), "torch")
    unseen = [phantom((11, number), 0, 0) for number in range(10)]
    assert np.mean([overlap(predict(frame).mask, truth).dice for frame, truth in unseen]) > 0.5
