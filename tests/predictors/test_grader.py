"""The grader's formulas, and its way from a mask to its ONNX graph. The weights are random."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis

from rbqe import Prediction
from rbqe.predictors.architectures.dinov2_quick import Head, Learnt
from rbqe.predictors.architectures.grader import Distance, Grader
from rbqe.predictors.grading import CELLS, colour_of, with_grader
from rbqe.signals.overlap import soft_overlap

RANDOM = np.random.default_rng(0)


def test_the_distance_is_mahalanobiss_in_units_of_its_99th_percentile():
    points = (RANDOM.normal(size=(300, 4)) @ RANDOM.normal(size=(4, 4)) + 5).astype(np.float32)
    covariance = np.cov(points.T, ddof=0)
    inverse = np.linalg.inv(covariance + 0.3 * np.trace(covariance) / 4 * np.eye(4))
    expected = np.array([mahalanobis(point, points.mean(0), inverse) for point in points])
    (distance := Distance(4)).fit(torch.from_numpy(points), shrinkage=0.3)
    assert distance(torch.from_numpy(points)).numpy() == pytest.approx(expected / np.quantile(expected, 0.99), abs=1e-3)


def test_one_frame_is_enough_for_a_finite_distance():
    (distance := Distance(3)).fit(torch.ones(1, 3), shrinkage=0.01)
    near, far = distance(torch.tensor([[1.0, 1, 1], [0, 0, 0]]))
    assert near == 0 and 1 < far < torch.inf


@pytest.mark.parametrize("grid", [(6, 6), (5, 11)])
def test_the_graph_gives_the_soft_dice_of_the_corrected_logits_and_the_larger_distance(grid):
    torch.manual_seed(0)
    learnt = Learnt(Head(8).eval(), Grader(8).eval())
    torch.nn.init.normal_(learnt.grader.correct[0].weight, std=0.3)
    features, cells = RANDOM.normal(size=(*grid, 8)).astype(np.float32), RANDOM.random(np.multiply(CELLS, grid)) < 0.4
    with torch.no_grad():
        batch = torch.from_numpy(features)[None]
        corrected, _ = learnt.grader(batch, learnt.head(batch), torch.from_numpy(cells)[None].float())
    mask = cells.repeat(5, axis=0).repeat(3, axis=1)
    frame = np.full((*mask.shape, 3), (196, 96, 46), dtype=np.uint8)
    grade = with_grader(Prediction(mask, features=features), frame, learnt.grader_graph()).grade
    assert colour_of(frame) == pytest.approx(np.log([100, 2, 4]))
    distances = np.linalg.norm(features.mean((0, 1))), np.linalg.norm(colour_of(frame))
    assert grade(mask) == pytest.approx(
        (soft_overlap(cells, corrected[0].sigmoid().numpy()).dice, max(distances)), 1e-3
    )
    assert grade(np.zeros_like(mask)).dice == 0


def test_swapped_channels_stand_out_among_widely_varying_colours_but_not_among_greys():
    def colours(pixels):
        return torch.from_numpy(np.array([colour_of(pixel[None, None]) for pixel in pixels]))

    grader, features = Grader(8), torch.zeros(200, 1, 1, 8)
    reddish = RANDOM.uniform((120, 60, 40), (220, 140, 110), (200, 3))
    grader.colour_distance.fit(colours(reddish), shrinkage=0.01)
    usual, swapped = (grader.unfamiliarity(features, colours(pixels)) for pixels in (reddish, reddish[:, ::-1]))
    assert usual.quantile(0.98) <= 1 and (swapped > 1.5).float().mean() > 0.9
    greys = reddish[:, :1].repeat(3, axis=1)
    grader.colour_distance.fit(colours(greys), shrinkage=0.01)
    assert grader.unfamiliarity(features, colours(greys)).quantile(0.98) <= 1
