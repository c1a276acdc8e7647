"""Training on data as users have it: annotation files, their own split, classes and ignored pixels."""

import albumentations as A
import numpy as np
import pytest
import torch
import yaml

from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.datasets.phantoms import phantom
from rbqe.data.io.images import write_image
from rbqe.data.masks.options import MaskOptions
from rbqe.predictors.formats.card import CARD_NAME, ModelCard
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.training.labels import IGNORED, OBJECT
from rbqe.training.lightning.datamodule import TrainingFrames
from rbqe.training.lightning.module import segmentation_loss
from rbqe.training.yolo.data import polygon_labels
from tests.training.own_networks import custom


def write_yolo_export(folder):
    for part, numbers in (("train", range(4)), ("valid", range(4, 6))):
        (folder / part / "labels").mkdir(parents=True)
        for number in numbers:
            frame, truth = phantom((5, number), 0, 0)
            write_image(folder / part / "images" / f"{number}.png", frame)
            (folder / part / "labels" / f"{number}.txt").write_text(polygon_labels(truth))
    description = {"train": "train/images", "val": "valid/images", "names": ["nodule"]}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder / "data.yaml"


def write_label_maps(folder, ignored):
    """Label 1 is the object, and `ignored(truth)` says where the label 9 goes."""
    for number in range(5):
        frame, truth = phantom((5, number), 0, 0)
        write_image(folder / "images" / f"{number}.png", frame)
        write_image(folder / "masks" / f"{number}.png", np.where(ignored(truth), 9, truth).astype(np.uint8))
    return folder


@pytest.mark.parametrize("model", [custom("Tiny"), ("profile=demo", "model=yolo", "model.name=own", "model.size=64")])
def test_annotations_are_trained_on_with_their_own_split_and_class_name(train, tmp_path, model):
    result = train(*model, "model.epochs=1", f"data.train={write_yolo_export(tmp_path / 'export')}")
    assert result.code == 0, result.err
    card = ModelCard.load(train.model("own") / CARD_NAME)
    parts = card.split.train, card.split.validation, card.split.held_out
    assert [sorted(name[-1] for name in part) for part in parts] == [list("0123"), list("45"), []]
    assert card.classes == ["nodule"]
    assert card.held_out_dice is None
    assert "your own split" in result.err
    assert "polyp" not in result.err + result.out


def test_ignored_pixels_count_in_no_dice(train, tmp_path):
    """With all background ignored, a network can only gain by calling everything an object."""
    data = write_label_maps(tmp_path / "maps", lambda truth: ~truth)
    settings = f"data.train={data}", "++data.ignore=9", "model.optimizer.lr=0.1", "model.epochs=8"
    result = train(*custom("Tiny"), *settings)
    assert result.code == 0, result.err
    card = ModelCard.load(train.model("own") / CARD_NAME)
    assert min(card.validation_dice, card.held_out_dice) > 0.99
    assert "validation Dice 1.000" in result.err
    assert "finds nothing" not in result.err


def test_the_loss_is_that_of_the_pixels_that_count():
    random = torch.Generator().manual_seed(0)
    logits = torch.randn(2, 1, 8, 8, generator=random, requires_grad=True)
    labels = torch.randint(2, logits.shape, generator=random)
    labels[..., 5:] = IGNORED
    loss = segmentation_loss(logits, labels)
    assert loss.item() == pytest.approx(segmentation_loss(logits[..., :5], labels[..., :5]).item())
    loss.backward()
    assert logits.grad[..., :5].all()
    assert not logits.grad[..., 5:].any()
    assert segmentation_loss(logits, torch.full_like(labels, IGNORED)) == 0


def test_ignored_pixels_move_with_the_augmentation(tmp_path):
    data = write_label_maps(tmp_path, lambda truth: np.broadcast_to(np.arange(160) < 10, truth.shape))
    samples = open_dataset(data, MaskOptions(ignore=[9])).samples
    _, labels = TrainingFrames(samples, InputSpec(size=32), A.Compose([A.HorizontalFlip(p=1)]), seed=0)[0, 0]
    assert (labels == IGNORED).all(1)[0].tolist() == [False] * 30 + [True] * 2
    assert (labels == OBJECT).any()


def test_a_model_that_finds_nothing_says_so(train):
    result = train(*custom("Blind"))
    assert result.code == 0
    assert "finds nothing in any validation frame" in result.err


def test_data_with_no_object_is_refused(train):
    for mask in (train.data / "masks").iterdir():
        write_image(mask, np.zeros((120, 160), bool))
    result = train(*custom("Tiny"))
    assert result.code == 1
    assert "nothing to learn" in result.err
