import unicodedata

import pytest

from rbqe.core.errors import InputError
from rbqe.data.groups import read_groups
from rbqe.data.pairing import Names, index_files, index_frames


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def partners(keys, folder, role="truth"):
    files = index_files(folder)
    return {key: files[name] for key, name in Names(files, folder, role).match(keys).items()}


def test_index_is_in_natural_order_without_junk(tmp_path):
    junk = (".DS_Store", "._1.png", "Thumbs.db", "notes.txt", "__MACOSX/1.png", ".ipynb_checkpoints/1.png")
    touch(tmp_path, "10.png", "9.JPG", "007.tif", "case b/v1.2.png", *junk)
    assert list(index_files(tmp_path)) == ["007", "9", "10", "case b/v1.2"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "elsewhere/1.png", "here/2.png")
    (tmp_path / "here/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "here/again").symlink_to(tmp_path / "here")
    assert list(index_files(tmp_path / "here")) == ["2", "linked/1"]


def test_two_files_with_one_stem(tmp_path):
    touch(tmp_path, "a.png", "a.jpg")
    with pytest.raises(InputError, match=r"a\.jpg and a\.png.*--prefer png"):
        index_files(tmp_path)
    assert index_files(tmp_path, prefer=".PNG") == {"a": tmp_path / "a.png"}


@pytest.mark.parametrize(
    ("key", "file"),
    [
        ("1", "1_mask.png"),
        ("1_pred", "1_GT.TIF"),
        ("1", "p1.tiff"),
        ("1", "mask_1.png"),
        ("1", "1_gt_mask.png"),
        ("img_1", "mask_1.png"),
        ("img_1", "img_1_mask.png"),
        ("img_1", "mask_img_1.png"),
        ("p1", "p1_mask.png"),
        ("sub/Frame 1", "SUB/frame 1-segmentation.npy"),
        ("é", unicodedata.normalize("NFD", "é.png")),
        ("mask", "mask.png"),
        ("case_001_0000", "case_001.png"),
        ("case_001", "case_001_0000.png"),
        ("valid/images/1", "1.png"),
    ],
)
def test_partners(tmp_path, key, file):
    assert partners([key], touch(tmp_path, file)) == {key: tmp_path / file}


def test_what_has_no_partner(tmp_path):
    pairing = partners(["1", "01", "a/2", "polyp"], touch(tmp_path, "1.png", "b/2.png", "olyp.png"))
    assert list(pairing) == ["1"]


def test_a_name_without_its_split_must_fit_one_image_only(tmp_path):
    touch(tmp_path, "a/1.png", "a/2.png", "b/train/1.png", "b/val/1.png", "b/val/2.png")
    assert list(partners(["train/images/1", "valid/images/1", "valid/images/2"], tmp_path / "a")) == ["valid/images/2"]
    assert partners(["1", "train/2"], tmp_path / "b") == {}
    assert partners(["valid/1"], tmp_path / "b") == {"valid/1": tmp_path / "b/val/1.png"}


def test_nnunets_further_channels_are_no_frames_but_a_videos_frames_are(tmp_path):
    touch(tmp_path, *(f"{folder}/a_000{n}.png" for folder in ("imagesTr", "clip") for n in range(2)))
    assert list(index_frames(tmp_path / "imagesTr")) == ["a_0000"]
    assert list(index_frames(tmp_path / "clip")) == ["a_0000", "a_0001"]


def test_an_affix_that_tells_two_images_apart_is_kept(tmp_path):
    pairing = partners(["1", "p1"], touch(tmp_path, "1.png", "p1.png"))
    assert pairing == {"1": tmp_path / "1.png", "p1": tmp_path / "p1.png"}


def test_each_role_takes_its_own_file_from_a_mixed_folder(tmp_path):
    touch(tmp_path, "1.tif", "p1.tif", "cp1.tif", "1_pred.png")
    assert list(index_frames(tmp_path)) == ["1"]
    for role, name in (("truth", "p1.tif"), ("prediction", "1_pred.png"), ("frame", "1.tif")):
        assert partners(["1"], tmp_path, role) == {"1": tmp_path / name}


def test_two_equally_good_partners(tmp_path):
    with pytest.raises(InputError, match="both 1_gt and 1_label"):
        partners(["1"], touch(tmp_path, "1_gt.png", "1_label.png"))


def groups_from(tmp_path, text, images):
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    return read_groups(tmp_path / "groups.csv", images)


def test_groups_as_people_list_them(tmp_path):
    text = "\ufeffImage;Group\r\n007.PNG;01\r\na\\b.jpg;NA\r\n./c;01\r\nc;01\r\nunused;x\r\n"
    assert groups_from(tmp_path, text, ["007", "a/b", "c_pred"]) == {"007": "01", "a/b": "NA", "c_pred": "01"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,a", "no group for 1 of 1 images, such as '007'"),
        ("007,a\n007,b", "line 3.*both 'a' and 'b'"),
        ("007,", "line 2: group is empty"),
        ("007,Case A\n8,case a", "also spelled"),
    ],
)
def test_bad_groups(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        groups_from(tmp_path, f"image,group\n{rows}\n", ["007"])


def test_groups_by_folder():
    assert read_groups("folder", ["a/1", "b/c/1"]) == {"a/1": "a", "b/c/1": "b"}
    with pytest.raises(InputError, match="lie in none, such as '2'"):
        read_groups("folder", ["a/1", "2"])
