"""Surface Dice and HD95 against MONAI, and against SciPy's distance transform."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from rbqe.signals.surface import surface_error
from tests.signals.test_millimetres import SPACING, blobs

PAIRS = [blobs(seed, (10, 20, 70)) for seed in range(5)]


@pytest.mark.parametrize("masks", PAIRS)
def test_both_are_those_of_a_distance_transform(masks):
    edges = [mask ^ ndimage.binary_erosion(mask) for mask in masks]
    far = [ndimage.distance_transform_edt(~other, SPACING)[edge] for edge, other in (edges, edges[::-1])]
    expected = (np.concatenate(far) <= 1.7).mean(), max(np.percentile(each, 95) for each in far)
    assert surface_error(*masks, SPACING, 1.7) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("masks", PAIRS)
def test_both_are_monais(masks):
    metrics = pytest.importorskip("monai.metrics", reason="MONAI is not installed")
    tensors, usual = (
        [torch.from_numpy(mask)[None, None] for mask in masks],
        {"spacing": SPACING, "include_background": True},
    )
    expected = (
        metrics.compute_surface_dice(*tensors, [1.7], **usual),
        metrics.compute_hausdorff_distance(*tensors, percentile=95, **usual),
    )
    assert surface_error(*masks, SPACING, 1.7) == pytest.approx([float(each) for each in expected], rel=1e-5)


def test_a_missed_organ_is_as_far_off_as_the_volume_is_wide():
    empty = np.zeros((2, 3, 6), dtype=bool)
    assert surface_error(empty, ~empty, (1, 1, 1), 3) == (0, 7) and surface_error(empty, empty, (1, 1, 1), 3) == (1, 0)
