import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rbqe.core.errors import InputError
from rbqe.core.prediction import Prediction
from rbqe.data.io.images import read_frame, read_picture
from rbqe.data.masks.binary import read_mask, to_grid
from rbqe.data.masks.formats.folder import MaskFolder
from rbqe.data.masks.label_maps import parse_classes
from rbqe.data.masks.options import MaskOptions
from rbqe.data.masks.pixel_rule import PixelRule
from rbqe.data.pairing import index_files
from tests.made_up_files import SIZE, dice, disc, save, save_all, soft

MASK = disc()
ONES, WHITE = MASK.astype(np.uint8), MASK.astype(np.uint8) * 255
OPAQUE = np.full(SIZE, 255, np.uint8)
LABELS = ONES + disc(radius=10)


def painted(colour, background=None):
    return np.where(MASK[..., None], colour, background or [0] * len(colour)).astype(np.uint8)


def palette(path, indices, colours, **options):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    image.save(path, **options)
    return path


EXACT = {
    "0-255.png": WHITE,
    "0-1.png": ONES,
    "0-38.png": ONES * 38,
    "upper.PNG": WHITE,
    "a.bmp": WHITE,
    "a.tif": WHITE,
    "16-bit.png": MASK.astype(np.uint16) * 65535,
    "16-bit-0-1.png": MASK.astype(np.uint16),
    "16-bit-0-255.tiff": MASK.astype(np.uint16) * 255,
    "float.tif": MASK.astype(np.float32),
    "rgb.png": painted([255, 255, 255]),
    "rgb-0-1.png": painted([1, 1, 1]),
    "blue.png": painted([0, 0, 255]),
    "dark-red.png": painted([128, 0, 0]),
    "red-0-1.png": painted([1, 0, 0]),
    "viridis.png": painted([253, 231, 36, 255], [68, 1, 84, 255]),
    "opaque.png": painted([255, 255, 255, 255], [0, 0, 0, 255]),
    "alpha-black.png": painted([0, 0, 0, 255]),
    "alpha-white.png": painted([255, 255, 255, 255], [255, 255, 255, 0]),
    "half-transparent.png": painted([255, 0, 0, 100]),
    "grey-alpha.png": np.dstack([WHITE, OPAQUE]),
    "dark-patch.png": np.maximum(WHITE, disc(5, 5, 9) * np.uint8(11)),
    "bool.npy": MASK,
    "int64.npy": MASK.astype(np.int64),
    "float-255.npy": WHITE.astype(np.float64),
    "batch.npy": ONES[None, None],
    "channel.npy": ONES[..., None],
}


@pytest.mark.parametrize("name", EXACT)
def test_a_hard_mask_reads_the_same_however_it_was_saved(tmp_path, name):
    read = read_mask(save(tmp_path / name, EXACT[name]))
    assert np.array_equal(read.mask, MASK)
    assert read.probabilities is None


@pytest.mark.parametrize(
    ("indices", "colours", "options"),
    [
        (ONES, [0, 0, 0, 128, 0, 0], {}),
        (ONES, [68, 1, 84, 253, 231, 36], {}),
        (ONES, [0, 0, 0, 0, 0, 0], {}),
        (1 - ONES, [255, 255, 255, 0, 0, 0], {}),
        (1 - ONES, [0, 200, 0, 0, 0, 0], {}),
        (ONES, [255, 255, 255, 0, 0, 0], {"transparency": 0}),
    ],
)
def test_palettes(tmp_path, indices, colours, options):
    assert np.array_equal(read_mask(palette(tmp_path / "a.png", indices, colours, **options)).mask, MASK)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_one_bit(tmp_path, name):
    Image.fromarray(MASK).save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name).mask.view(np.uint8), ONES)


@pytest.mark.parametrize("array", [MASK, MASK.astype(np.float64), MASK.astype(np.int64), ONES[None]])
def test_arrays_saved_by_tifffile(tmp_path, array):
    tifffile.imwrite(tmp_path / "a.tif", array)
    assert np.array_equal(read_mask(tmp_path / "a.tif").mask, MASK)


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize("suffix", ["jpg", "webp"])
@pytest.mark.parametrize("pixels", [WHITE, painted([255] * 3), painted([255, 0, 0]), painted([0, 128, 0])])
def test_lossy_masks_stay_hard(tmp_path, pixels, suffix, quality):
    read = read_mask(save(tmp_path / f"a.{suffix}", pixels, quality=quality))
    assert dice(read.mask, MASK) > 0.98
    assert read.probabilities is None


@pytest.mark.parametrize(
    ("name", "scale", "dtype"),
    [("a.png", 255, np.uint8), ("b.png", 65535, np.uint16), ("a.jpg", 255, np.uint8), ("a.npy", 1, np.float16)],
)
def test_a_soft_map_is_cut_at_half_of_full_scale(tmp_path, name, scale, dtype):
    probabilities = soft(MASK, 0.8)
    path = save(tmp_path / name, (probabilities * scale).astype(dtype))
    read = read_mask(path)
    assert read.probabilities == pytest.approx(probabilities, abs=0.03)
    assert np.array_equal(read.mask, read.probabilities > 0.5)
    assert MaskFolder(tmp_path, "truth", MaskOptions()).read(path.stem)[""].probabilities is None


FAINT = {
    "smooth.png": (soft(MASK) * 60).astype(np.uint8),
    "very-faint.png": (soft(MASK) * 9).astype(np.uint8),
    "noise.png": np.random.default_rng(0).integers(0, 4, SIZE, dtype=np.uint8),
    "noise.jpg": np.random.default_rng(0).integers(0, 9, SIZE, dtype=np.uint8),
    "coloured-noise.jpg": np.random.default_rng(0).integers(0, 9, (*SIZE, 3), dtype=np.uint8),
    "constant.png": np.full(SIZE, 20, np.uint8),
    "16-bit.png": (soft(MASK) * 9000).astype(np.uint16),
    "float.npy": MASK * 0.3,
    "blank.png": ONES * 0,
    "transparent.png": np.dstack([OPAQUE, ONES * 0]),
}


@pytest.mark.parametrize("name", FAINT)
def test_a_faint_map_is_empty(tmp_path, name):
    assert read_mask(save(tmp_path / name, FAINT[name])).empty


def test_among_soft_maps_a_file_of_0_and_1_is_a_faint_one(tmp_path):
    maps = {f"{number}.png": (soft(MASK) * 255).astype(np.uint8) for number in range(6)}
    for others, empty in ((maps, True), (dict.fromkeys(maps, ONES), False)):
        folder = MaskFolder(save_all(tmp_path / str(empty), others | {"x.png": ONES}), "prediction", MaskOptions())
        assert folder.read("x")[""].empty is empty


def test_an_anti_aliased_edge_is_no_class(tmp_path):
    assert dice(read_mask(save(tmp_path / "a.png", cv2.resize(WHITE, (256, 192)))).mask[::2, ::2], MASK) > 0.98


TWO_COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], np.uint8)[LABELS]
STRIPES = np.tile(np.random.default_rng(0).permutation(16).repeat(8), (96, 1)).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", LABELS),
        ("a.png", LABELS + 1),
        ("a.png", np.maximum(ONES * 2, np.eye(*SIZE, dtype=np.uint8))),
        ("a.png", LABELS * 127),
        ("a.png", np.array([0, 1, 255], np.uint8)[LABELS]),
        ("a.png", STRIPES),
        ("a.png", TWO_COLOURS),
        ("a.png", np.where(disc(15, 15, 9)[..., None], np.uint8([0, 255, 0]), painted([255, 0, 0]))),
        ("a.png", np.array([[0, 0, 0], [1, 1, 1], [2, 2, 2]], np.uint8)[LABELS]),
        ("a.jpg", TWO_COLOURS),
        ("a.npy", LABELS.astype(np.float32)),
    ],
)
def test_a_label_map_is_refused_with_its_option(tmp_path, name, pixels):
    with pytest.raises(InputError, match=rf"{name}.*label map.*--classes"):
        read_mask(save(tmp_path / name, pixels))


def read_classes(path, classes):
    return PixelRule("", classes).apply(read_picture(path), path)


def test_classes_by_value_index_and_colour(tmp_path):
    files = {
        "liver=1+2,tumour=2": palette(tmp_path / "palette.png", LABELS, [0, 0, 0, 128, 0, 0, 0, 128, 0]),
        "liver=100+200,tumour=200": save(tmp_path / "grey.png", LABELS * 100),
        "liver=#ff0000+#00FF00; tumour=#00ff00": save(tmp_path / "colour.png", TWO_COLOURS),
    }
    for spec, path in files.items():
        read = read_classes(path, parse_classes([spec]))
        assert np.array_equal(read["liver"].mask, MASK)
        assert np.array_equal(read["tumour"].mask, LABELS == 2)


def test_a_label_means_the_same_in_a_file_that_holds_no_other(tmp_path):
    pascal = [0, 0, 0, 128, 0, 0, 128, 128, 128]
    files = {
        "a=2": palette(tmp_path / "grey-entry.png", ONES * 2, pascal),
        "a=#808080": palette(tmp_path / "grey-entry.png", ONES * 2, pascal),
        "a=7": palette(tmp_path / "packed.png", ONES, [0, 0, 0, 7, 7, 7]),
        "a=#ffffff": save(tmp_path / "white.png", WHITE),
        "a=#ff0000": save(tmp_path / "on-clear.png", painted([255, 0, 0, 255], [255, 0, 0, 0])),
        "a=300": save(tmp_path / "16-bit.png", MASK * np.uint16(300)),
    }
    for spec, path in files.items():
        read = read_classes(path, parse_classes([spec, "b=1+#0000ff"]))
        assert np.array_equal(read["a"].mask, MASK), spec
        assert read["b"].empty, spec


@pytest.mark.parametrize(("name", "pixels", "cause"), [("a.jpg", WHITE, "loss"), ("a.npy", soft(MASK), "fractions")])
def test_what_cannot_hold_labels(tmp_path, name, pixels, cause):
    with pytest.raises(InputError, match=cause):
        read_classes(save(tmp_path / name, pixels), {"lesion": [1]})


@pytest.mark.parametrize("spec", ["1", "liver=1x", "=1", "a:b=1", "a=1,A=2", "a=-1"])
def test_bad_classes(spec):
    with pytest.raises(InputError, match="--classes"):
        parse_classes([spec])


@pytest.mark.parametrize(
    "array", [soft(MASK) * 8 - 4, np.where(MASK, np.nan, 0), MASK * np.inf**MASK, -ONES.astype(int)]
)
def test_logits_and_nan_are_refused(tmp_path, array):
    with pytest.raises(InputError, match="neither a mask nor probabilities"):
        read_mask(save(tmp_path / "a.npy", array))


def test_resizing_does_not_shift():
    tripled = Prediction(MASK.repeat(3, axis=0).repeat(3, axis=1))
    assert np.array_equal(to_grid(Prediction(MASK), (288, 384), "a").mask, tripled.mask)
    nudged = Prediction(np.roll(tripled.mask, (1, 1), (0, 1)))
    assert np.array_equal(to_grid(nudged, SIZE, "a").mask, MASK)


def test_another_aspect_ratio_needs_stretch():
    with pytest.raises(InputError, match=r"a\.png is 128×96.*--stretch"):
        to_grid(Prediction(MASK), (96, 96), "a.png")
    stretched = to_grid(Prediction.from_probabilities(soft(MASK)), (96, 96), "a.png", stretch=True)
    assert stretched.probabilities.shape == (96, 96)


@pytest.mark.parametrize("folder", ["Kvasir-SEG/masks", "CVC-ClinicDB/Ground Truth", "predictions/unet"])
def test_real_masks(shared_data, folder):
    for path in list(index_files(shared_data / folder).values())[::17]:
        read = read_mask(path)
        assert np.array_equal(read.mask, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 127)
        assert read.probabilities is None or "Kvasir" not in folder


def test_a_real_frame_is_no_mask(shared_data):
    frame = shared_data / "CVC-ColonDB/images/1.jpg"
    assert read_frame(frame).shape == (500, 574, 3)
    with pytest.raises(InputError, match="photograph"):
        read_mask(frame)
