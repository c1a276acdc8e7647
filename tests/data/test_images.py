import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rbqe.core.errors import InputError
from rbqe.data.io.images import decode_frame, image_size, read_frame, write_image
from rbqe.data.masks.binary import read_mask
from tests.made_up_files import SIZE, disc, frame_of, save

FRAME = frame_of(disc(30, 30), disc(90, 60))


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("é à.png", FRAME),
        ("a.TIFF", FRAME),
        ("a.bmp", FRAME),
        ("alpha.png", np.dstack([FRAME, np.full(SIZE, 255, np.uint8)])),
        ("a.npy", FRAME),
        ("float.npy", FRAME / 255),
        ("16-bit.npy", FRAME.astype(np.uint16) * 257),
        ("channels-first.npy", FRAME.transpose(2, 0, 1)),
    ],
)
def test_frames_are_rgb_uint8(tmp_path, name, pixels):
    path = save(tmp_path / name, pixels)
    assert np.array_equal(read_frame(path), FRAME)
    assert np.array_equal(decode_frame(path.read_bytes()), FRAME)
    assert image_size(path) == SIZE


def test_grey_16_bit_and_palette_frames(tmp_path):
    grey = read_frame(save(tmp_path / "a.png", FRAME[..., 0].astype(np.uint16) * 257))
    assert np.array_equal(grey, FRAME[..., [0, 0, 0]])
    Image.fromarray(FRAME).quantize(8).save(tmp_path / "b.png")
    assert np.array_equal(read_frame(tmp_path / "b.png"), FRAME)


def save_deep(path, pixels):
    if path.suffix == ".npy":
        return save(path, pixels)
    if path.stem == "array":
        tifffile.imwrite(path, pixels)
    else:
        cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    return path


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "array.tif", "a.npy"])
@pytest.mark.parametrize("channels", [[0, 1, 2], 0])
def test_frames_that_use_only_some_of_their_16_bits(tmp_path, name, bits, channels):
    path = save_deep(tmp_path / name, np.rint(FRAME[..., channels] / 255 * (2**bits - 1)).astype(np.uint16))
    assert np.array_equal(read_frame(path), FRAME[..., channels or [0, 0, 0]])
    assert np.array_equal(decode_frame(path.read_bytes()), read_frame(path))


@pytest.mark.parametrize("bits", [12, 16])
def test_a_dark_frame_has_the_depth_of_its_folder(tmp_path, bits):
    for name, frame in {"a": FRAME, "b": FRAME, "dark": FRAME // 20}.items():
        save_deep(tmp_path / f"{name}.png", np.rint(frame / 255 * (2**bits - 1)).astype(np.uint16))
    assert np.array_equal(read_frame(tmp_path / "dark.png"), FRAME // 20)


def test_labels_in_a_colour_png_of_16_bits_survive(tmp_path):
    path = save_deep(tmp_path / "a.png", np.dstack([disc()] * 3).astype(np.uint16))
    assert np.array_equal(read_mask(path).mask, disc())


def test_bytes_that_are_no_image_are_named():
    for content in (b"", b"{}", b"II*\0", b"\x93NUMPY"):
        with pytest.raises(InputError, match="Cannot read the upload"):
            decode_frame(content, "the upload")


def test_rgb_tagged_as_grey(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", FRAME, photometric="minisblack", planarconfig="contig", metadata=None)
    assert np.array_equal(read_frame(tmp_path / "a.tif"), FRAME)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    path = save(tmp_path / name, np.rot90(disc(30, 30)), exif=exif, **{} if "tif" in name else {"quality": 95})
    assert image_size(path) == read_frame(path).shape[:2] == SIZE
    assert np.array_equal(read_mask(path).mask, disc(30, 30))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.webp", "a.npy"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, name, share):
    path = save(tmp_path / name, np.random.default_rng(0).integers(0, 255, (*SIZE, 3), dtype=np.uint8))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_frame(path)


def test_a_grey_png_with_a_flipped_bit_or_a_lost_end_is_named(tmp_path):
    whole = save(tmp_path / "a.png", disc()).read_bytes()
    for damaged in (whole[:-30], whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]):
        (tmp_path / "a.png").write_bytes(damaged)
        with pytest.raises(InputError, match=r"Cannot read .*a\.png"):
            read_mask(tmp_path / "a.png")


@pytest.mark.parametrize("side", [8_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    content = bytearray(save(tmp_path / "a.png", disc()).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="limit of 50,000,000 pixels"):
        read_frame(tmp_path / "a.png")


def test_volumes_and_pickles_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((7, *SIZE), np.uint8))
    tifffile.imwrite(tmp_path / "b.tif", np.zeros((7, *SIZE), np.uint8), metadata=None)
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    for name, cause in (("a.tif", "shape"), ("b.tif", "several pages"), ("a.npy", "width numbers")):
        with pytest.raises(InputError, match=cause):
            read_mask(tmp_path / name)


def test_written_images_read_back(tmp_path):
    write_image(tmp_path / "new/é.png", FRAME)
    write_image(tmp_path / "mask.png", disc())
    assert np.array_equal(np.asarray(Image.open(tmp_path / "new/é.png")), FRAME)
    assert np.array_equal(np.asarray(Image.open(tmp_path / "mask.png")), disc() * 255)


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("CVC-ClinicDB/Original/1.tif", "CVC-ClinicDB/Original/1.jpg"),
        ("CVC-ColonDB/77.tif", "CVC-ColonDB/images/77.jpg"),
    ],
)
def test_tiffs_as_distributed_are_in_colour(shared_data, original, copy):
    difference = read_frame(shared_data / "as-distributed" / original).astype(int) - read_frame(shared_data / copy)
    assert np.abs(difference).mean() < 3
