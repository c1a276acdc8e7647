"""What a folder's pixel values mean is settled once, and files that are numbered or named apart still pair up."""

import numpy as np
import pytest
from PIL import Image

from rbqe.core.errors import InputError
from rbqe.core.prediction import merge_classes
from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import mask_options
from tests.made_up_files import SIZE, dice, disc, frame_of, read_rows, save, save_all, soft

MASK, SPOT, NOTHING = disc(), disc(105, 20, 12), np.zeros(SIZE, dtype=bool)
RIM = disc(radius=29) & ~MASK
RED, GREEN, PINK, BROWN = (255, 0, 0), (0, 255, 0), (250, 50, 83), (120, 70, 30)


def painted(background, *layers):
    picture = np.full((*SIZE, *np.shape(background)), background, dtype=np.uint8)
    for area, paint in layers:
        picture[area] = paint
    return picture


def opened(folder, role="truth", **options):
    return open_masks(folder, role, mask_options(**options))


def one(masks, name):
    return merge_classes(masks.read(name))


@pytest.mark.parametrize("label", [1, 6, 15])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_rim_of_255_needs_ignore(tmp_path, label, indexed):
    for name, pixels in {"a": painted(0, (MASK, label), (RIM, 255)), "b": painted(0, (SPOT, 255))}.items():
        image = Image.fromarray(pixels)
        if indexed:
            image.putpalette([0, 0, 0] + [128, 0, 0] * 254 + [224, 224, 192])
        image.save(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match=r"a\.png.*--ignore 255"):
        opened(tmp_path)
    assert "pass --ignore 255" in opened(tmp_path, classes=f"organ={label}").notices[0]
    for masks in (opened(tmp_path, ignore=255), opened(tmp_path, ignore=255, classes=f"organ={label}")):
        assert np.array_equal(one(masks, "a").mask, MASK)
        assert np.array_equal(one(masks, "a").ignored, RIM)
        assert one(masks, "b").empty
        assert "255 are left out" in masks.description


def test_the_truths_ignored_pixels_leave_only_its_own_counts_and_a_models_white_stays(rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "mine/a.png", MASK | RIM)
    save(tmp_path / "second/a.png", (soft(MASK) * 255).astype(np.uint8))
    save(tmp_path / "truth/a.png", painted(0, (MASK, 1), (RIM, 255)).repeat(2, 0).repeat(2, 1))
    rbqe_cli("score", "--primary", "mine", "--referee", "second", "--truth", "truth", "--ignore", 255, "--out", "s.csv")
    (row,) = read_rows(tmp_path / "s.csv")
    assert float(row["true_dice"]) == 1
    assert float(row["agreement_dice"]) == pytest.approx(dice(MASK | RIM, MASK), abs=0.02)


@pytest.mark.parametrize(
    ("background", "paint", "suffix"),
    [
        (BROWN, PINK, "png"),
        (BROWN, PINK, "jpg"),
        ((255, 255, 255), RED, "png"),
        ((128,) * 3, GREEN, "png"),
        (1, 2, "png"),
    ],
)
def test_a_background_that_is_not_black(tmp_path, background, paint, suffix):
    masks = opened(
        save_all(tmp_path, {f"a.{suffix}": painted(background, (MASK, paint)), f"b.{suffix}": painted(background)})
    )
    assert dice(one(masks, "a").mask, MASK) > (0.97 if suffix == "jpg" else 0.9999)
    assert one(masks, "b").empty
    assert "holds 0 or black" in masks.notices[0]


@pytest.mark.parametrize("pixels", [painted(1, (MASK, 2), (SPOT, 3)), painted(2, (MASK, 1))])
def test_label_maps_with_no_zero_that_stay_unclear(tmp_path, pixels):
    with pytest.raises(InputError, match=r"holds 0 or black.*--classes"):
        opened(save_all(tmp_path, {"a.png": pixels, "b.png": painted(pixels[0, 0])}))


def test_a_file_that_is_all_object_is_full(tmp_path):
    assert one(opened(save_all(tmp_path, {"a.png": painted(0, (MASK, 38)), "b.png": painted(38)})), "b").mask.all()


def test_blank_masks_at_the_start_do_not_hide_what_the_rest_hold(tmp_path):
    save_all(tmp_path, {f"{number}.png": NOTHING for number in range(20)})
    save(tmp_path / "20.png", painted(0, (MASK, 1), (RIM, 255)))
    with pytest.raises(InputError, match="--ignore 255"):
        opened(tmp_path)


def test_black_objects_on_white_are_pointed_out(tmp_path):
    assert "wrong way round" in opened(save_all(tmp_path, {f"{n}.png": ~disc(50 + n) for n in range(3)})).notices[0]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_two_colours_are_one_object_or_two_classes(tmp_path, suffix):
    layers = {"red": [(MASK, RED)], "green": [(SPOT, GREEN)], "both": [(MASK, RED), (SPOT, GREEN)]}
    save_all(tmp_path, {f"{name}.{suffix}": painted((0, 0, 0), *one) for name, one in layers.items()})
    assert dice(one(opened(tmp_path), "both").mask, MASK | SPOT) > 0.98
    masks = opened(tmp_path, classes="a=#ff0000,b=#00ff00")
    assert dice(masks.read("both")["a"].mask, MASK) > 0.98
    assert dice(masks.read("both")["b"].mask, SPOT) > 0.97
    assert masks.read("red")["b"].empty
    assert dice(one(opened(tmp_path, ignore="#00ff00"), "both").mask, MASK) > 0.98


def test_a_photograph_among_colour_masks_is_no_mask(tmp_path):
    rows, columns = np.indices(SIZE)
    photograph = np.dstack([100 + columns, 40 + rows, 30 + rows // 2]).astype(np.uint8)
    save_all(
        tmp_path,
        {"a.jpg": painted((0, 0, 0), (MASK, RED)), "b.jpg": painted((0, 0, 0), (MASK, GREEN)), "c.jpg": photograph},
    )
    with pytest.raises(InputError, match="photograph"):
        opened(tmp_path).read("c")


@pytest.mark.parametrize(
    ("name", "pixels", "classes"),
    [
        ("a.png", painted((0, 0, 0), (MASK, PINK)), "polyp=1"),
        ("a.png", MASK, "polyp=1"),
        ("a.jpg", MASK, "polyp=1"),
        ("a.png", MASK.astype(np.uint8), "polyp=255"),
        ("a.png", MASK, "polyp=#fa3253"),
        ("a.png", (soft(MASK) * 255).astype(np.uint8), "polyp=1"),
        ("a.npy", soft(MASK), "polyp=2"),
    ],
)
def test_plain_masks_stand_for_the_one_class_that_is_named(tmp_path, name, pixels, classes):
    masks = opened(save_all(tmp_path, {name: pixels}), "prediction", classes=classes)
    assert dice(masks.read("a")["polyp"].mask, MASK) > 0.97
    assert "taken for the class polyp" in masks.description


def test_a_label_that_no_file_holds(tmp_path):
    save_all(tmp_path, {f"{number}.png": MASK.astype(np.uint8) for number in range(20)})
    masks = opened(tmp_path, "prediction", classes="tumour=2")
    assert masks.read("0")["tumour"].empty
    assert "holds the label 2. The files hold 1." in masks.notices[0]
    save(tmp_path / "20.png", painted(0, (MASK, 1), (SPOT, 2)))
    assert opened(tmp_path, "prediction", classes="tumour=2").notices == []
    with pytest.raises(InputError, match=r"holds the label 1\. The files hold #00ff00, #ff0000"):
        opened(save_all(tmp_path / "other", {"a.png": painted((0, 0, 0), (MASK, RED), (SPOT, GREEN))}), classes="a=1")


def test_further_mask_files_add_to_the_first_even_among_the_frames(tmp_path):
    files = {"case (4).png": frame_of(MASK, SPOT), "case (4)_mask.png": MASK, "case (4)_mask_1.png": SPOT}
    dataset = open_dataset(save_all(tmp_path / "BUSI/benign", files).parent)
    (sample,) = dataset.samples
    assert np.array_equal(sample.read()[1], MASK | SPOT)
    assert dataset.unpaired == []
    before = dataset.masks.fingerprint(sample.entry)
    save(tmp_path / "BUSI/benign/case (4)_mask_1.png", RIM)
    assert dataset.masks.fingerprint(sample.entry) != before


FRAMES = [f"frame_{number:06d}" for number in range(4)]


@pytest.mark.parametrize("pattern", ["frame_{:06d}", "frame_{:06d}_mask", "{:04d}", "out{}"])
def test_masks_that_count_a_videos_frames_from_one(tmp_path, pattern):
    for first in (0, 1):
        names = [pattern.format(first + number) for number in range(4)]
        folder = save_all(tmp_path / str(first), {f"{name}.png": MASK for name in names})
        assert opened(folder, numbered_from_one=True).match(FRAMES) == dict(zip(FRAMES, names, strict=True))
        assert opened(folder, numbered_from_one=True).match(FRAMES[2:3]) == {FRAMES[2]: names[2]}
    assert len(opened(tmp_path / "0").match(FRAMES)) == 4
    with pytest.raises(InputError, match="--numbered-from-one"):
        opened(tmp_path / "1").match(FRAMES)


def test_masks_for_some_frames_only_keep_their_numbers(tmp_path):
    masks = opened(save_all(tmp_path, {f"{name}.png": MASK for name in FRAMES[1:]}))
    assert masks.match(FRAMES) == {name: name for name in FRAMES[1:]}
    assert masks.match(FRAMES[:1]) == {}
