"""Progressive resizing, on ten synthetic frames."""

import csv
from itertools import count

import pytest
import torch
from safetensors.torch import load_file

from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.training import pace
from rbqe.training.lightning.module import SegmentationModule
from rbqe.training.resizing import progressive_sizes
from rbqe.training.yolo import trainer
from tests.phantom_sets import snapshot

SETTINGS = "profile=demo", "model.epochs=2", "model.size=192", "model.batch_size=8"


@pytest.mark.parametrize(
    ("size", "epochs", "multiple", "expected"),
    [
        (256, 60, 32, [128] * 42 + [192] * 9 + [256] * 9),
        (308, 10, 14, [154] * 7 + [224] + [308] * 2),
        (192, 12, 32, [96] * 8 + [128] * 2 + [192] * 2),
        (128, 3, 1, [128, 128, 128]),
        (512, 1, 32, [512]),
    ],
)
def test_the_frames_grow_to_the_full_size(size, epochs, multiple, expected):
    assert progressive_sizes(size, epochs, multiple) == expected


@pytest.mark.parametrize("name", ["segformer", "yolo"])
def test_the_network_sees_small_frames_first_and_a_full_size_epoch_is_kept(train, monkeypatch, name):
    """The first epoch is given a perfect Dice, and must still lose."""
    sides, last = [], {}

    def watch(module, inputs):
        if module.training and torch.is_grad_enabled() and getattr(module, "in_channels", None) == 3:
            sides.append(inputs[0].shape[-1])
        elif getattr(module, "in_channels", None) == 3:
            last.setdefault(inputs[0].shape[-1], []).append(module.weight.detach().clone())

    def validate(self, *_):
        self(torch.zeros(1, 3, 192, 192))
        self.log("validation/dice", 1.0 - self.current_epoch)

    frames = count()
    monkeypatch.setattr(trainer, "dice", lambda *_: float(next(frames) < 2))
    monkeypatch.setattr(SegmentationModule, "validation_step", validate)
    warm_up = ["model.settings.warmup_epochs=0", "model.settings.nbs=8"] if name == "yolo" else []
    with torch.nn.modules.module.register_module_forward_pre_hook(watch):
        result = train(*SETTINGS, f"model={name}", "model.progressive_resizing=true", *warm_up)
    assert result.code == 0, result.err
    assert sides[-2:] == [96, 192]
    assert "epoch 1/2 at 96 px" in result.err
    history = csv.DictReader((train.model(name) / "history.csv").read_text().splitlines())
    assert [float(row["validation/dice"]) for row in history] == [1, 0]
    (after_small,) = last[96]
    saved = [tensor for file in train.model(name).rglob("*.safetensors") for tensor in load_file(file).values()]
    (first_layer,) = (tensor for tensor in saved if tensor.shape == after_small.shape)
    assert not torch.equal(first_layer, after_small)
    assert ModelCard.load(train.model(name) / CARD_NAME).input.size == 192


def test_a_model_trained_at_full_size_counts_as_trained_but_not_the_reverse(train):
    settings = *SETTINGS, "model=segformer"
    assert train(*settings).code == 0
    finished = snapshot(train.model("segformer"))
    for value in ("true", "false"):
        assert "already trained" in train(*settings, f"model.progressive_resizing={value}").err
    assert snapshot(train.model("segformer")) == finished
    assert train(*settings, "model.progressive_resizing=true", "overwrite=true").code == 0
    assert "other settings" in train(*settings).err


def test_the_time_left_allows_for_the_larger_frames_to_come(monkeypatch, caplog):
    clock = iter([0, 0, 60])
    monkeypatch.setattr(pace, "monotonic", lambda: next(clock))
    run = pace.Pace("model", [100, 100, 200])
    run.start(0)
    with caplog.at_level("INFO", "rbqe"):
        run.epoch(0, 0.5, 0.5)
    assert "5 minutes left" in caplog.text
