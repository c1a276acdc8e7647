"""The descriptors with a spacing, in two and three dimensions, against SciPy and MONAI."""

import math
from dataclasses import astuple

import numpy as np
import pytest
from scipy import ndimage

import rbqe
from rbqe.core.errors import InputError
from rbqe.core.geometry import Geometry
from rbqe.signals.catalog import SIGNALS
from rbqe.signals.measure import measure

SPACING = (2.5, 0.8, 0.6)


def blobs(seed, shape):
    """Two masks with holes, islands, single voxels and parts on the border."""
    random = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(random.normal(size=shape), random.uniform(0, 4)) for _ in range(2)]
    return [field >= np.quantile(field, random.uniform(0.2, 1)) for field in fields]


def by_scipy(first, second, tolerance, spacing):
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (first, second)]
    precision, recall = (
        (ndimage.distance_transform_edt(~other, sampling=spacing)[edge] <= tolerance + 1e-9).mean()
        for edge, other in (edges, edges[::-1])
    )
    offset = np.subtract(ndimage.center_of_mass(first), ndimage.center_of_mass(second)) * spacing
    return (
        2 * (first & second).sum() / (first.sum() + second.sum()),
        (first & second).sum() / (first | second).sum(),
        min(first.sum(), second.sum()) / max(first.sum(), second.sum()),
        2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        math.hypot(*offset) / math.hypot(*np.multiply(first.shape, spacing)),
    )


@pytest.mark.parametrize("dimensions", [2, 3])
def test_descriptors_with_unequal_spacing_equal_their_definitions(dimensions):
    for seed in range(60):
        random = np.random.default_rng(seed)
        shape = (*random.integers(2, 14, dimensions - 1), random.choice([2, 8, 63, 64, 65, 128, 150]))
        spacing, tolerance = random.uniform(0.3, 3, dimensions), float(random.choice([0, 1, 3, 7.3]))
        first, second = blobs(seed, shape)
        found = rbqe.agreement(first, second, tolerance, spacing=spacing)
        assert astuple(found) == pytest.approx(by_scipy(first, second, tolerance, spacing), abs=1e-12), seed


@pytest.mark.parametrize("spacing", [(0.1, 0.12, 0.05), (0.2, 0.2, 0.05)])
def test_a_tolerance_of_very_many_voxels(spacing):
    first, second = np.zeros((2, 40, 45, 90), dtype=bool)
    first[:20, :25, :30] = second[18:, 10:, 40:] = True
    expected = by_scipy(first, second, 3, spacing)
    assert 0.1 < expected[3] < 0.9
    assert astuple(rbqe.agreement(first, second, spacing=spacing)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_boundary_is_monais():
    utils = pytest.importorskip("monai.metrics.utils", reason="MONAI is not installed")
    for seed in range(5):
        masks = blobs(seed, (10, 20, 70))
        edges = utils.get_mask_edges(*masks, always_return_as_numpy=True)
        precision, recall = (
            (utils.get_surface_distance(*pair, spacing=SPACING) <= 2.6).mean() for pair in (edges, edges[::-1])
        )
        found = rbqe.agreement(*masks, 2.6, spacing=SPACING).boundary_agreement
        assert found * (precision + recall) == pytest.approx(2 * precision * recall)


@pytest.mark.parametrize("tolerance", [0, 1.5, math.sqrt(5), 3])
def test_a_spacing_of_one_gives_the_values_in_pixels(tolerance):
    for seed in range(20):
        first, second = blobs(seed, (30, 70))
        expected = pytest.approx(astuple(rbqe.agreement(first, second, tolerance)), abs=1e-12)
        assert astuple(rbqe.agreement(first, second, tolerance, spacing=(1, 1))) == expected
        assert astuple(rbqe.agreement(first[:, None], second[:, None], tolerance, spacing=(1, 999, 1))) == expected


def test_the_order_of_axes_and_the_rounding_of_a_header_change_nothing():
    first, second = blobs(3, (12, 20, 30))
    expected = pytest.approx(astuple(rbqe.agreement(first, second, spacing=SPACING)))
    assert astuple(rbqe.agreement(first.T, second.T, spacing=SPACING[::-1])) == expected
    assert astuple(rbqe.agreement(first[::-1], second[::-1] * np.uint8(255), spacing=np.float32(SPACING))) == expected
    assert astuple(rbqe.agreement(first[None, None], second[None], spacing=SPACING)) == expected
    assert astuple(rbqe.agreement(rbqe.Prediction(first, geometry=Geometry(SPACING)), second)) == expected


def test_empty_volumes_get_the_values_of_empty_pictures():
    empty, full = np.zeros((4, 5, 6), bool), np.ones((4, 5, 6), bool)
    assert astuple(rbqe.agreement(empty, empty, spacing=SPACING)) == (0, 0, 1, 0, 1)
    assert astuple(rbqe.agreement(full, empty, spacing=SPACING)) == (0, 0, 0, 0, 1)


def test_a_colour_picture_is_not_taken_for_a_volume_in_silence(caplog):
    picture = np.zeros((20, 30, 3), np.uint8)
    for spacing in (None, (1, 1)):
        with pytest.raises(InputError, match="one channel"):
            rbqe.agreement(picture, picture, spacing=spacing)
    with pytest.raises(InputError, match="one channel"):
        rbqe.Prediction(picture)
    with pytest.warns(UserWarning, match="colour picture"):
        rbqe.agreement(picture, picture, spacing=SPACING)


@pytest.mark.parametrize("spacing", [1.0, (1,), (1, 1, 1, 1), (1, 0, 1), (1, -1, 1), (1, math.nan, 1), "111"])
def test_an_unusable_spacing_is_refused(spacing):
    with pytest.raises(InputError, match="spacing"):
        rbqe.agreement(*blobs(0, (5, 6, 7)), spacing=spacing)


def test_predictions_in_different_places_are_refused():
    mask = blobs(0, (5, 6, 7))[0]
    with pytest.raises(InputError, match="geometr"):
        rbqe.agreement(*(rbqe.Prediction(mask, geometry=Geometry(SPACING, (x, 0, 0))) for x in (0, 9)))


def test_each_signal_counts_a_volumes_voxels_or_is_left_out():
    chances = np.random.default_rng(0).random((2, 6, 7, 9), dtype=np.float32)
    volumes = [rbqe.Prediction(each > 0.5, each, geometry=Geometry(SPACING)) for each in chances]
    planes = [rbqe.Prediction.from_probabilities(each.reshape(42, 9)) for each in chances]

    def values(primary, referee):
        usable = [signal for signal in SIGNALS.values() if not signal.repeats_primary]
        own = measure([signal for signal in usable if not signal.needs_referee], primary)
        return own | measure([signal for signal in usable if signal.needs_referee], primary, referee)

    found, flat = values(*volumes), values(*planes)
    assert flat.keys() - found.keys() == {"circularity", "solidity", "aspect_ratio"}
    distances = found.pop("boundary_agreement"), found.pop("centroid_distance")
    assert distances == pytest.approx(by_scipy(*(chances > 0.5), 3, SPACING)[3:])
    assert found == pytest.approx({name: flat[name] for name in found})
