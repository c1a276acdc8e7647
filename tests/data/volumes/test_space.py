"""Volumes meet in physical space, as they do in SimpleITK's resampling."""

from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from rbqe.core.errors import InputError
from rbqe.data.volumes.files import Volume
from rbqe.data.volumes.itk import grid_of
from rbqe.data.volumes.slices import Slices
from rbqe.data.volumes.space import resampling
from rbqe.data.volumes.window import Window
from tests.made_up_volumes import TILTED, finer, image_of, label_map

ORIENTATIONS = ["".join(code) for pairs in permutations(("LR", "PA", "SI")) for code in product(*pairs)]
LABELS = label_map(0)


def onto(image, reference, **options):
    own, wanted = (grid_of(each, Path("a")) for each in (image, reference))
    return resampling(own, wanted, "a", **options).apply(sitk.GetArrayFromImage(image))


def slices_of(image, window="0:255", plane="auto"):
    return Slices(
        Volume(sitk.GetArrayFromImage(image), grid_of(image, Path("a")).geometry), Window.parse(window), plane
    )


@pytest.mark.parametrize("factors", [(1, 1, 1), (2, 1, 3)])
def test_each_of_the_48_orientations_gives_the_same_voxels(factors):
    image = image_of(LABELS, direction=TILTED)
    for code in ORIENTATIONS:
        assert np.array_equal(onto(sitk.DICOMOrient(finer(image, factors), code), image), LABELS)


def test_a_tie_between_two_voxels_falls_alike_in_each_orientation():
    fine, coarse = image_of(label_map(1, (10, 14, 16))), sitk.BinShrink(image_of(label_map(1, (10, 14, 16))), (2, 2, 2))
    expected = onto(fine, coarse)
    for code in ORIENTATIONS:
        turned = sitk.DICOMOrient(coarse, code)
        found = sitk.GetImageFromArray(onto(sitk.DICOMOrient(fine, code[::-1]), turned))
        found.CopyInformation(turned)
        assert np.array_equal(sitk.GetArrayFromImage(sitk.DICOMOrient(found, "LPS")), expected)


@pytest.mark.parametrize("rounded", [np.floor, np.rint, np.ceil])
@pytest.mark.parametrize("seed", range(8))
def test_another_spacing_equals_simpleitks_resampling(seed, rounded):
    image, spacing = image_of(LABELS, direction=TILTED), np.random.default_rng(seed).uniform(0.3, 3, 3)
    size = rounded(np.multiply(image.GetSize(), image.GetSpacing()) / spacing).astype(int).tolist()
    other = image_of(np.zeros(size[::-1], np.uint8), spacing.tolist(), direction=TILTED)
    expected = sitk.Resample(image, other, interpolator=sitk.sitkNearestNeighbor, useNearestNeighborExtrapolator=True)
    assert np.array_equal(onto(image, other), sitk.GetArrayFromImage(expected))


@pytest.mark.parametrize(
    "other",
    [
        image_of(LABELS, origin=(-12, 30.5, 9.5)),
        image_of(LABELS, spacing=(1, 1, 1)),
        image_of(LABELS, direction=TILTED),
        image_of(LABELS, direction=(-1, 0, 0, 0, -1, 0, 0, 0, 1)),
        image_of(LABELS[:, :-1]),
        finer(image_of(LABELS[2:]), (2, 2, 2)),
    ],
)
def test_another_patients_grid_is_refused(other):
    with pytest.raises(InputError, match="patient's"):
        onto(other, image_of(LABELS))


def test_stretch_sets_aside_a_lost_header_but_not_a_sound_one():
    image = image_of(LABELS)
    assert np.array_equal(onto(sitk.GetImageFromArray(LABELS), image, stretch=True), LABELS)
    assert np.array_equal(onto(sitk.GetImageFromArray(LABELS.repeat(2, 1)), image, stretch=True), LABELS)
    assert np.array_equal(onto(sitk.DICOMOrient(image, "RAS"), image, stretch=True), LABELS)


@pytest.mark.parametrize(("plane", "upright"), [("auto", "LPS"), ("coronal", "LIP"), ("sagittal", "PIL")])
def test_slices_are_upright_however_the_file_is_turned(plane, upright):
    expected = sitk.GetArrayFromImage(sitk.DICOMOrient(image_of(LABELS), upright))
    for code in ORIENTATIONS:
        frames = np.array(list(slices_of(sitk.DICOMOrient(image_of(LABELS), code), plane=plane)))
        assert np.array_equal(frames, np.stack([expected] * 3, axis=-1))


def test_slices_follow_the_scan_or_the_array():
    assert slices_of(image_of(LABELS, spacing=(4, 1, 1))).plane == "sagittal"
    assert slices_of(image_of(LABELS, spacing=(1.1, 1, 1))).plane == "axial"
    image = image_of(LABELS, direction=(-1, 0, 0, 0, -1, 0, 0, 0, 1))
    assert np.array_equal(slices_of(image, plane="stored")[2][..., 0], LABELS[2])
    assert np.array_equal(slices_of(image, plane="stored-transposed")[2][..., 0], LABELS[2].T)


def test_a_window_equals_simpleitks_but_for_rounding():
    image = image_of(np.random.default_rng(0).normal(0, 300, (5, 40, 40)).astype(np.float32))
    expected = sitk.GetArrayFromImage(sitk.IntensityWindowing(image, -160, 240))
    assert np.abs(np.array(list(slices_of(image, "soft-tissue")))[..., 0] - expected).max() <= 0.501


def test_percentiles_leave_out_what_is_no_number():
    voxels = np.append(np.arange(101), [np.nan, np.inf]).astype(np.float32).reshape(1, 1, -1)
    slices = slices_of(image_of(voxels), "10%:90%")
    assert slices.window == Window(10, 90)
    assert slices[0][0, [5, 30, 95, -2, -1], 0].tolist() == [0, 64, 255, 0, 255]


@pytest.mark.parametrize("text", ["40,400", "40/400", "240:-160", "1%:99", "0%:101%", "liver", ""])
def test_an_unclear_window_is_refused(text):
    with pytest.raises(InputError, match="LOW:HIGH"):
        Window.parse(text)
