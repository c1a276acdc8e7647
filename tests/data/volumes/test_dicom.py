"""A DICOM series gives its voxels in place, or one clear error that holds no tag."""

import numpy as np
import pytest

from rbqe.core.errors import InputError
from rbqe.data.volumes.dicom import read_series
from tests.made_up_volumes import SECRETS, TILTED, dicom_file, image_of, label_map, save_series

UNITS = label_map(0).astype(np.int16) * 500 - 1000
ORIGIN = np.array([-12.0, 30.5, 7.0])


def refusal(folder, capfd):
    with pytest.raises(InputError) as caught:
        read_series(folder)
    message = str(caught.value)
    assert str(folder) in message and not any(secret in message for secret in SECRETS)
    assert capfd.readouterr().err == ""
    return message


def test_slices_are_ordered_and_placed_by_their_position(tmp_path):
    image = image_of(UNITS, direction=TILTED)
    save_series(image, tmp_path)
    (tmp_path / "notes.txt").write_text("Not DICOM.")
    (tmp_path / "contours.dcm").write_bytes(dicom_file(UNITS[0], ORIGIN, series=2, kind="481.3"))
    volume = read_series(tmp_path)
    assert np.array_equal(volume.voxels, UNITS)
    geometry, index = volume.geometry, np.array([8, 5, 11])
    place = geometry.origin + (index * geometry.spacing) @ geometry.directions
    assert place == pytest.approx(image.TransformIndexToPhysicalPoint((11, 5, 8)), abs=1e-3)


def test_each_slice_has_its_own_slope(tmp_path):
    paths = save_series(image_of(UNITS), tmp_path)
    paths[4].write_bytes(dicom_file(UNITS[4] + 0.5, ORIGIN + np.array([0, 0, 10]), slope=0.25))
    assert np.array_equal(read_series(tmp_path).voxels, UNITS + 0.5 * (np.arange(9) == 4)[:, None, None])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not evenly spaced"),
        (dicom_file(UNITS[4], ORIGIN), "same position"),
        (dicom_file(UNITS[4], ORIGIN, series=2), "2 DICOM series (of 8, 1 files)"),
        (dicom_file(UNITS[4], ORIGIN + np.array([0, 3, 10])), "tilted gantry"),
        (dicom_file(UNITS[4], ORIGIN, orientation=(0, 1, 0, 0, 0, -1)), "localizer"),
        (dicom_file(UNITS[4, 1:], ORIGIN + np.array([0, 0, 10])), "differ in size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_even_stack_is_refused(tmp_path, capfd, content, cause):
    save_series(image_of(UNITS), tmp_path)[4].write_bytes(content)
    assert cause in refusal(tmp_path, capfd)


@pytest.mark.parametrize("index", [0, 4, 8])
def test_a_slice_cut_anywhere_is_refused(tmp_path, capfd, index):
    path = save_series(image_of(UNITS), tmp_path)[index].rename(tmp_path / "slice.dcm")
    whole = path.read_bytes()
    for length in (0, len(whole) - 1, *np.random.default_rng(index).integers(1, len(whole), 25)):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(tmp_path, capfd)
