import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from torch.utils.data import DataLoader

from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.datasets.phantoms import phantom
from rbqe.predictors.processing.inputs import InputSpec
from rbqe.signals.overlap import overlap
from rbqe.training.lightning.crops import distant_view, polyp_free_view
from rbqe.training.lightning.datamodule import EpochSampler, TrainingFrames
from rbqe.training.lightning.module import segmentation_loss
from rbqe.training.yolo.data import polygon_labels
from tests.phantom_sets import write_set


def epoch_of(frames, epoch, **loading):
    sampler = EpochSampler(frames, 1, 0, shuffle=False)
    sampler.set_epoch(epoch)
    return torch.cat([images for images, _ in DataLoader(frames, 2, sampler=sampler, **loading)])


def test_augmentation_follows_the_seed_and_the_epoch_and_not_the_workers(tmp_path):
    samples = open_dataset(write_set(tmp_path, 1)).samples * 4
    frames, other_seed = (
        TrainingFrames(samples, InputSpec(size=32), A.Compose([A.Affine(rotate=(-90, 90), p=1)]), seed)
        for seed in (1, 2)
    )
    first = epoch_of(frames, 0)
    assert torch.equal(first, epoch_of(frames, 0, num_workers=1, multiprocessing_context="spawn"))
    assert len(torch.cat([first, epoch_of(frames, 1), epoch_of(other_seed, 0)]).unique(dim=0)) == 12


@pytest.mark.parametrize("seed", range(7))
def test_a_polyp_free_view_shows_nothing_of_the_polyp_and_a_distant_one_keeps_its_truth(seed):
    frame, truth = phantom((3, seed), 0, 0)
    frame[truth] = (0, 0, 255)
    frame[..., 2][~truth] = 0
    random = np.random.default_rng(seed)
    mucosa = polyp_free_view(frame, truth, random)
    assert mucosa.shape == frame.shape
    assert not mucosa[..., 2].any()
    assert not mucosa[0, 0].any()
    distant, distant_truth = distant_view(frame, truth, mucosa, random)
    assert 0 < distant_truth.sum() < 0.4 * truth.sum()
    assert overlap(distant[..., 2] > 127, distant_truth).dice > 0.9


def test_no_view_is_made_where_the_polyp_leaves_no_room():
    frame, truth = phantom((3, 0), 0, 0)
    assert polyp_free_view(frame, truth | True, np.random.default_rng(0)) is None


def test_the_loss_is_bce_plus_dice_and_also_teaches_on_an_empty_truth():
    logits = torch.randn(1, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    truth = (logits.flip(3) > 0).float()
    p, y = logits.sigmoid().ravel().numpy(), truth.ravel().numpy()
    expected = log_loss(y, p) + 1 - (2 * p @ y + 1) / (p.sum() + y.sum() + 1)
    assert segmentation_loss(logits, truth).item() == pytest.approx(expected, rel=1e-5)
    assert segmentation_loss(logits, truth * 0) > segmentation_loss(logits - 20, truth * 0) + 1


def test_yolo_labels_draw_the_mask_again():
    truth = phantom((3, 1), 0, 0)[1]
    truth[2:12, 2:12] = True
    lines = polygon_labels(truth).splitlines()
    drawn = np.zeros(truth.shape, np.uint8)
    for line in lines:
        cv2.fillPoly(drawn, [(np.array(line.split()[1:], float).reshape(-1, 2) * (160, 120)).astype(np.int32)], 1)
    assert len(lines) == 2
    assert (drawn == truth).all()
    assert polygon_labels(truth & False) == ""
