"""Each file gives SimpleITK's voxels in SimpleITK's places, or one clear error."""

import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk

from rbqe.core.errors import InputError
from rbqe.data.volumes.files import read_volume, write_volume
from tests.made_up_volumes import TILTED, image_of, label_map, save

FORMATS = [(".nii", False), (".nii.gz", True)] + [
    (suffix, compress) for suffix in (".nrrd", ".nhdr", ".mha", ".mhd") for compress in (False, True)
]


def outcome(path, capfd):
    """The voxels, or None for an error that names the file and comes alone."""
    try:
        return read_volume(path).voxels
    except InputError as error:
        assert path.name in str(error) and "\n" not in str(error)
        assert capfd.readouterr().err == ""
        return None


@pytest.mark.parametrize(("suffix", "compress"), FORMATS)
def test_every_voxel_lies_where_simpleitk_puts_it(tmp_path, suffix, compress):
    image = image_of(label_map(0), direction=TILTED)
    volume = read_volume(save(image, tmp_path / f"größe 1{suffix}", compress))
    assert np.array_equal(volume.voxels, label_map(0))
    geometry, index = volume.geometry, np.array([3, 5, 11])
    place = geometry.origin + (index * geometry.spacing) @ geometry.directions
    assert place == pytest.approx(image.TransformIndexToPhysicalPoint((11, 5, 3)), abs=1e-4)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize(
    ("dtype", "last", "kept_as"),
    [("f8", 2, "u1"), ("i8", 2, "u1"), ("u2", 300, "i2"), ("i1", -1, "i2"), ("u2", 60000, "f4"), ("f4", 0.25, "f4")],
)
def test_voxels_keep_their_values_in_a_small_type(tmp_path, suffix, dtype, last, kept_as):
    voxels = label_map(1).astype(dtype)
    voxels[-2, -1, -1] = last
    found = read_volume(save(voxels, tmp_path / f"a{suffix}")).voxels
    assert np.array_equal(found, voxels) and found.dtype == kept_as


def test_a_nifti_with_a_slope_and_the_other_byte_order(tmp_path):
    header = bytearray(352)
    for offset, layout, *values in [
        (0, "i", 348),
        (40, "8h", 3, 17, 14, 9, 1, 1, 1, 1),
        (70, "2h", 4, 16),
        (76, "8f", 1, 0.8, 0.6, 2.5, 1, 1, 1, 1),
        (108, "3f", 352, 0.5, -1024),
        (344, "4s", b"n+1"),
    ]:
        struct.pack_into(f">{layout}", header, offset, *values)
    path = tmp_path / "a.nii"
    path.write_bytes(header + label_map(2).astype(">i2").tobytes())
    assert np.array_equal(read_volume(path).voxels, sitk.GetArrayFromImage(sitk.ReadImage(path)))
    assert np.array_equal(read_volume(path).voxels, label_map(2) / 2 - 1024)


def test_a_packed_nifti_is_not_mixed_up_with_the_plain_one_beside_it(tmp_path):
    save(label_map(1), tmp_path / "a.nii")
    assert np.array_equal(read_volume(save(label_map(2), tmp_path / "a.nii.gz")).voxels, label_map(2))


@pytest.mark.parametrize(("suffix", "compress"), FORMATS)
def test_a_file_cut_anywhere_is_whole_or_refused(tmp_path, capfd, suffix, compress):
    path, random = save(label_map(3), tmp_path / f"a{suffix}", compress), np.random.default_rng(0)
    for part in sorted(tmp_path.iterdir()):
        whole = part.read_bytes()
        for length in (0, len(whole) - 1, *random.integers(1, len(whole), 25)):
            part.write_bytes(whole[:length])
            found = outcome(path, capfd)
            assert found is None or np.array_equal(found, label_map(3))
        part.write_bytes(whole)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_flipped_bit_among_packed_voxels_is_harmless_or_refused(tmp_path, capfd, suffix):
    voxels, random = label_map(4, (20, 30, 30)), np.random.default_rng(1)
    path = save(voxels, tmp_path / f"a{suffix}", compress=True)
    whole = path.read_bytes()
    for place in random.integers(len(whole) // 2, len(whole), 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << random.integers(8)]) + whole[place + 1 :])
        found = outcome(path, capfd)
        assert found is None or np.array_equal(found, voxels)


def test_a_file_under_any_other_extension_is_right_or_refused(tmp_path, capfd):
    suffixes = (".nii", ".nii.gz", ".nrrd", ".mha")
    contents = [save(label_map(5), tmp_path / f"real{suffix}").read_bytes() for suffix in suffixes]
    contents += [b"<html>Not found</html>", gzip.compress(b"text"), np.random.default_rng(2).bytes(5000)]
    for number, content in enumerate(contents):
        for suffix in (*suffixes, ".NII.GZ"):
            (path := tmp_path / f"{number}{suffix}").write_bytes(content)
            found = outcome(path, capfd)
            own = number < len(suffixes) and suffixes[number] == suffix.lower()
            assert np.array_equal(found, label_map(5)) or (found is None and not own)


def test_a_header_without_its_voxels_says_so(tmp_path):
    path = save(label_map(0), tmp_path / "a.mhd")
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match="only a header"):
        read_volume(path)


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    path = save(label_map(0), tmp_path / "a.nii")
    header = bytearray(path.read_bytes())
    struct.pack_into("<3h", header, 42, 2000, 2000, 251)
    path.write_bytes(header)
    with pytest.raises(InputError, match="2000×2000×251 voxels, and the limit is 1,000,000,000"):
        read_volume(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_of_several_channels_the_first_is_read_only_on_request(tmp_path, suffix):
    path = save(sitk.JoinSeries([image_of(label_map(seed)) for seed in (1, 2)]), tmp_path / f"a{suffix}")
    assert np.array_equal(read_volume(path, first_channel=True).voxels, label_map(1))
    with pytest.raises(InputError, match="2 values for each voxel"):
        read_volume(path)


def test_a_plane_is_a_volume_of_one_slice(tmp_path):
    path = save(image_of(label_map(1))[:, :, 4], tmp_path / "a.nii.gz")
    assert np.array_equal(read_volume(path).voxels, label_map(1)[4:5])


def test_a_written_volume_has_the_geometry_and_none_of_the_text(tmp_path):
    image = sitk.DICOMOrient(image_of(label_map(6), direction=TILTED), "ASL")
    image.SetMetaData("ITK_FileNotes", "Quixote")
    source = save(image, tmp_path / "in.nii")
    assert b"Quixote" in source.read_bytes()
    write_volume(tmp_path / "out" / "a.nii.gz", read_volume(source))
    (path,) = (tmp_path / "out").iterdir()
    written = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(written), sitk.GetArrayFromImage(image))
    for field in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(written, field)() == pytest.approx(getattr(image, field)(), abs=1e-5)
    assert b"Quixote" not in gzip.decompress(path.read_bytes())
