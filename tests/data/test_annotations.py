import base64
import pickle
import re
import shutil
from functools import partial

import numpy as np
import pytest

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.data.datasets.layouts import is_dataset, open_dataset
from rbqe.data.datasets.selection import DataSelection
from rbqe.data.datasets.split import read_digests, split_samples
from rbqe.data.masks.mask_set import holds_masks, open_masks
from rbqe.data.masks.options import MaskOptions, mask_options
from tests.data import annotated as made
from tests.data.annotated import NAMES, truth, write
from tests.made_up_files import SIZE, dice, disc, read_rows, save

SPLITS = {"train": range(4), "valid": range(4, 6), "test": [6]}
SPLIT_OF = {number: split.replace("valid", "validation") for split, numbers in SPLITS.items() for number in numbers}
LAYOUTS = {
    "yolo from Roboflow": made.save_yolo,
    "yolo from Ultralytics": partial(made.save_yolo, images="images/{}", labels="labels/{}"),
    "coco from Roboflow": made.save_coco,
    "coco from CVAT": partial(made.save_coco, file="annotations/instances_{}.json", images="images/{}"),
    "coco 2017": partial(made.save_coco, file="annotations/instances_{}2017.json", images="{}2017"),
    "labelme": made.save_labelme,
    "nnunet": made.save_nnunet,
}


def number_of(name):
    return int(re.search(r"p(\d+)", name)[1])


def read(path, image, role="truth", names_from=None, **options):
    masks = open_masks(path, role, mask_options(**options), names_from)
    return masks.read(masks.match([image])[image], PixelGrid(SIZE))


def assert_is(masks, number):
    assert list(masks) == list(NAMES)
    assert all(np.array_equal(masks[name].mask, truth(number, name)) for name in NAMES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_a_data_set_with_its_split_and_names(tmp_path, layout):
    root = tmp_path / "pets"
    LAYOUTS[layout](root, SPLITS)
    dataset = pickle.loads(pickle.dumps(open_dataset(root)))
    assert is_dataset(root)
    assert holds_masks(root)
    assert (dataset.name, dataset.masks.class_names, dataset.has_split, dataset.notices) == (
        "pets",
        list(NAMES),
        True,
        [],
    )
    assert {number_of(sample.image): sample.split for sample in dataset.samples} == SPLIT_OF
    assert {sample.group for sample in dataset.samples} == {""}
    reopened = open_masks(dataset.truths, "truth", MaskOptions())
    entries = reopened.match(sample.image for sample in dataset.samples)
    for sample in dataset.samples:
        number = number_of(sample.image)
        assert_is(sample.truth(SIZE), number)
        assert_is(reopened.read(entries[sample.image]), number)
        assert np.array_equal(sample.read()[1], truth(number))
        assert (dataset.frames / f"{sample.image}.png").samefile(sample.frame_path)
    split = split_samples(read_digests(dataset.samples), seed=0)
    assert [len(part) for part in (split.train, split.validation, split.held_out)] == [4, 2, 1]
    truths = {reopened.fingerprint(entry): truth(number_of(image)).tobytes() for image, entry in entries.items()}
    assert set(truths.values()) == {truth(number).tobytes() for number in SPLIT_OF}


@pytest.mark.parametrize("layout", ["yolo from Roboflow", "coco from Roboflow", "labelme", "nnunet"])
def test_classes_are_chosen_joined_and_ignored_by_name(tmp_path, layout):
    LAYOUTS[layout](tmp_path, {"train": range(3)})
    assert np.array_equal(read(tmp_path, "p0", classes="dog")["dog"].mask, truth(0, "dog"))
    assert np.array_equal(read(tmp_path, "p0", classes="pet=Cat+dog")["pet"].mask, truth(0))
    (cat,) = read(tmp_path, "p0", ignore="dog").values()
    assert np.array_equal(cat.mask, truth(0, "cat"))
    assert np.array_equal(cat.ignored, truth(0, "dog"))
    with pytest.raises(InputError, match=r"horse.*(cat|1, 2)"):
        read(tmp_path, "p0", classes="horse")


def test_a_name_wins_over_a_number_that_is_meant_for_label_maps(tmp_path):
    assert_is(read(made.save_yolo(tmp_path, SPLITS), "p0", classes="cat=1,dog=2"), 0)
    assert np.array_equal(read(tmp_path, "p0", classes="first=0")["first"].mask, truth(0, "cat"))


def test_frames_with_masks_keep_their_split_folders_and_patients(tmp_path):
    for number, split in SPLIT_OF.items():
        made.save_frame(tmp_path / f"ward/images/{split}/patient{number // 2}/p{number}.png", number)
        save(tmp_path / f"ward/masks/{split}/patient{number // 2}/p{number}.png", truth(number))
    samples = DataSelection(str(tmp_path), "ward").training_set().samples
    assert open_dataset(write(tmp_path / "ward/data.yaml", "train: images/train\nmasks_dir: masks")).samples == samples
    assert {(number_of(one.image), one.split, one.group) for one in samples} == {
        (number, split, f"ward/patient{number // 2}") for number, split in SPLIT_OF.items()
    }


def test_without_a_validation_split_one_is_drawn_from_the_training_split(tmp_path):
    made.save_nnunet(tmp_path, {"train": range(5), "test": [6]})
    split = split_samples(read_digests(open_dataset(tmp_path).samples), seed=0)
    assert (len(split.train), len(split.validation), [one.image for one in split.held_out]) == (
        4,
        1,
        ["imagesTs/p6_0000"],
    )


def test_roboflows_augmented_copies_stay_together(tmp_path):
    for name in (f"a_jpg.rf.{'1' * 32}", f"a_jpg.rf.{'2' * 32}", f"b_jpg.rf.{'3' * 32}"):
        made.save_frame(tmp_path / f"images/{name}.jpg", 0)
        write(tmp_path / f"labels/{name}.txt", made.yolo_text(0))
    assert [sample.group.rpartition("/")[2] for sample in open_dataset(tmp_path).samples] == ["a_jpg", "a_jpg", "b_jpg"]


@pytest.mark.parametrize(
    "text",
    [
        "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'dog']",
        "path: /content/datasets/pets\ntrain: train/images\nval: [valid/images]\ntest:\nnames:\n  0: cat\n  1: dog",
        "\ufefftrain: C:\\data\\pets\\train\\images\r\nvalid: valid\r\nnames: {1: dog, 0: cat}\r\ndownload: exit()",
        "path: ./\ntrain: train.txt\nval: valid/images/\nnames: [cat, dog]",
    ],
)
def test_data_yaml_as_people_write_it(tmp_path, text):
    made.save_yolo(tmp_path, {"train": range(3), "valid": [4]})
    write(tmp_path / "train.txt", "./train/images/p0.png\ndata/train/images/p1.png\n\ntrain/images/p2.png\n")
    dataset = open_dataset(write(tmp_path / "data.yaml", text))
    assert [(number_of(one.image), one.split[0]) for one in dataset.samples] == [(0, "t"), (1, "t"), (2, "t"), (4, "v")]
    assert_is(dataset.samples[1].truth(SIZE), 1)
    assert dataset.notices == []


def test_a_split_that_is_absent_is_named_and_the_rest_is_split_at_random(tmp_path):
    made.save_yolo(tmp_path, {"train": [0], "valid": range(1, 6)})
    shutil.rmtree(tmp_path / "train")
    dataset = open_dataset(tmp_path / "data.yaml")
    assert "names train/images as its train split" in dataset.notices[0]
    assert split_samples(read_digests(dataset.samples), seed=0).train


@pytest.mark.parametrize("kind", ["yolo", "coco results"])
def test_a_detectors_output_is_scored_with_the_images_it_left_out(rbqe_cli, tmp_path, monkeypatch, kind):
    """Image 1 has an object that the model missed, image 5 has none, and the training images were not predicted."""
    monkeypatch.chdir(tmp_path)
    splits = {"train": [3], "valid": [0, 1, 5]}
    if kind == "yolo":
        data, mine = made.save_yolo(tmp_path / "data", splits), tmp_path / "predict"
        write(mine / "labels/p0.txt", made.yolo_text(0, score=0.9) + made.yolo_text(9, score=0.1) + "0 0.8\n")
    else:
        data = made.save_coco(tmp_path / "data", splits)
        found = [
            {"image_id": 100, "category_id": label + 1, "segmentation": made.rle(truth(number, name)), "score": score}
            for number, score in ((0, 0.9), (9, 0.1))
            for label, name in enumerate(NAMES)
        ]
        mine = write(tmp_path / "results.json", found)
    made.save_labelme(tmp_path, {"second": [0, 1, 5]})
    outcome = rbqe_cli("score", "--primary", f"mine={mine}", "--referee", "second", "--truth", data, "--out", "s.csv")
    assert outcome.code == 0, outcome.err
    rows = {number_of(row["image"]): row for row in read_rows(tmp_path / "s.csv")}
    assert {number: float(row["true_dice"]) for number, row in rows.items()} == {0: 1, 1: 0, 5: 1}
    assert (float(rows[0]["agreement_dice:dog"]), float(rows[0]["confidence"])) == (1, 0.9)
    assert read(mine, "p0", "prediction", data, min_score=0.05)["cat"].mask.sum() > truth(0, "cat").sum()


def test_coco_as_other_tools_write_it(tmp_path):
    document = made.coco_document([0])
    document["images"][0] |= {"id": "100", "file_name": "..\\uploads\\p0.png"}
    document["categories"] = [{"id": 0, "name": "pets", "supercategory": "none"}] + [
        category | {"supercategory": "pets"} for category in document["categories"]
    ]
    cat, dog = document["annotations"]
    cat["segmentation"] = [*cat["segmentation"], [1, 1, 2, 2]]
    changes = np.flatnonzero(np.diff(truth(0, "dog").T.ravel(), prepend=False, append=True))
    dog["segmentation"]["counts"] = np.diff(changes, prepend=0).tolist()
    assert_is(read(write(tmp_path / "a.json", document), "p0"), 0)


def test_labelmes_other_shapes(tmp_path):
    patch = base64.b64encode(save(tmp_path / ".patch.png", disc(10, 10, 8, (21, 21))).read_bytes()).decode()
    shapes = [
        {"label": "ring", "shape_type": "circle", "points": [[60, 45], [85, 45]]},
        {"label": "_background_", "shape_type": "circle", "points": [[60, 45], [60, 55]]},
        {"label": "block", "shape_type": "rectangle", "points": [[19, 9], [5, 2]]},
        {"label": "spot", "shape_type": "mask", "points": [[100, 70], [120, 90]], "mask": patch},
        {"label": "__ignore__", "points": made.corners((0, 80, 10, 96), True)},
    ]
    masks = read(write(tmp_path / "a.json", made.labelme_document(0) | {"shapes": shapes}).parent, "a")
    assert dice(masks["ring"].mask, disc() & ~disc(radius=10)) > 0.95
    assert np.array_equal(masks["block"].mask, made.area((5, 2, 20, 10)))
    assert np.array_equal(masks["spot"].mask, disc(110, 80, 8))
    assert np.array_equal(masks["spot"].ignored, made.area((0, 80, 10, 96)))


def test_a_class_name_that_is_typed_in_several_ways_or_not_at_all(tmp_path):
    for number, (first, second) in enumerate([("cat", ""), ("Cat ", "")]):
        document = made.labelme_document(number)
        document["shapes"][0]["label"], document["shapes"][1]["label"] = first, second
        write(tmp_path / f"p{number}.json", document)
    masks = read(tmp_path, "p0")
    assert sorted(masks) == ["Cat", "unnamed"]
    assert np.array_equal(masks["Cat"].mask, truth(0, "cat"))


def test_boxes_alone_are_refused(tmp_path):
    document = made.coco_document([0])
    document["annotations"] = [{"image_id": 100, "category_id": 1, "bbox": [1, 1, 9, 9], "segmentation": []}]
    box = {"label": "a", "shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    made.save_frame(tmp_path / "yolo/a.jpg", 0)
    for path in (
        write(tmp_path / "coco.json", document),
        write(tmp_path / "yolo/a.txt", "0 0.5 0.5 0.2 0.2\n").parent,
        write(tmp_path / "labelme/a.json", made.labelme_document(0) | {"shapes": [box]}).parent,
    ):
        with pytest.raises(InputError, match="gives boxes, not outlines"):
            open_masks(path, "truth", MaskOptions())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.2 0.2", "gives boxes"),
        ("0 10 10 50 10 50 40", "line 3 has numbers outside 0 to 1"),
        ("0 0,1 0,1 0,5 0,1 0,5 0,4", "line 3 holds something other than numbers"),
        ("0 0.1 0.1 0.5 0.1 0.5", "line 3 has 5 numbers"),
        ("0 nan 0.1 0.5 0.1 0.5 0.4", "line 3 has numbers outside"),
        ("2 0.1 0.1 0.5 0.1 0.5 0.4", "uses the class 2"),
    ],
)
def test_a_wrong_yolo_line_is_named(tmp_path, line, cause):
    made.save_yolo(tmp_path, {"train": range(2)})
    write(tmp_path / "train/labels/p0.txt", made.yolo_text(0) + line)
    with pytest.raises(InputError, match=rf"p0\.txt.*{cause}"):
        read(tmp_path, "p0")
    assert_is(read(tmp_path, "p1"), 1)


def softmax(number):
    return np.moveaxis(np.eye(3, dtype=np.float32)[made.label_map(number)] * 0.7 + 0.1, 2, 0)


def test_nnunets_probabilities_take_their_names_from_the_truth(tmp_path):
    made.save_nnunet(tmp_path / "raw", {"test": [0]})
    save(tmp_path / "out/p0.png", made.label_map(0))
    np.savez_compressed(tmp_path / "out/p0.npz", probabilities=softmax(0)[:, None])
    assert list(read(tmp_path / "out", "p0_0000", "prediction")) == ["1", "2"]
    masks = read(tmp_path / "out", "p0_0000", "prediction", tmp_path / "raw/labelsTs")
    assert_is(masks, 0)
    assert np.array_equal(masks["dog"].probabilities, softmax(0)[2])


@pytest.mark.parametrize("arrange", [lambda stack: stack, lambda stack: np.moveaxis(stack, 0, 2)[None]])
def test_a_softmax_saved_by_numpy(tmp_path, arrange):
    save(tmp_path / "p0.npy", arrange(softmax(0)).astype(np.float16))
    assert_is(read(tmp_path, "p0", "prediction", classes="cat=1,dog=2"), 0)
    assert read(tmp_path, "p0", "prediction", classes="pet=1+2")["pet"].probabilities.max() == pytest.approx(
        0.9, abs=0.01
    )


def test_nnunets_regions_and_its_ignore_label(tmp_path):
    labels = {"background": 0, "pet": [1, 2], "dog": 2, "ignore": 3}
    write(tmp_path / "out/dataset.json", {"labels": labels, "regions_class_order": [1, 2]})
    np.savez(tmp_path / "out/p0.npz", probabilities=np.stack([truth(0), truth(0, "dog")])[:, None] * 0.8 + 0.1)
    save(tmp_path / "maps/p0.png", np.where(disc(5, 90, 4), 3, made.label_map(0)).astype(np.uint8))
    shutil.copy(tmp_path / "out/dataset.json", tmp_path / "maps")
    for masks in (read(tmp_path / "out", "p0", "prediction"), read(tmp_path / "maps", "p0")):
        assert np.array_equal(masks["pet"].mask, truth(0))
        assert np.array_equal(masks["dog"].mask, truth(0, "dog"))
    assert np.array_equal(masks["pet"].ignored, disc(5, 90, 4))


def test_the_decathlons_dataset_json(tmp_path):
    made.save_nnunet(tmp_path, {"train": [0]})
    write(tmp_path / "dataset.json", {"labels": {"0": "background", "1": "cat", "2": "dog"}})
    assert_is(read(tmp_path / "labelsTr", "p0"), 0)


def test_masks_with_a_text_file_of_boxes_beside_each_stay_masks(tmp_path):
    save(tmp_path / "p0.png", truth(0))
    write(tmp_path / "p0.txt", "0 0.5 0.5 0.2 0.2\n")
    assert np.array_equal(read(tmp_path, "p0")[""].mask, truth(0))


def test_a_model_is_no_annotation(tmp_path):
    write(tmp_path / "model/config.json", {"id2label": {"0": "polyp"}})
    write(tmp_path / "model/results.txt", "1 0.5 0.5\n")
    write(tmp_path / "model/model.safetensors", "")
    save(tmp_path / "model/plot.png", disc())
    assert not holds_masks(tmp_path / "model")
    assert not holds_masks(write(tmp_path / "args.yaml", "model: a.onnx\nval: true\n"))


@pytest.mark.parametrize(
    ("name", "frames", "empty", "names"), [("roboflow-yolo", 12, 0, ["Pothole"]), ("roboflow-coco", 16, 7, ["Tumor"])]
)
def test_real_exports(shared_data, name, frames, empty, names):
    dataset = open_dataset(shared_data / "as-distributed" / name)
    assert (dataset.name, len(dataset.samples), dataset.masks.class_names) == (name, frames, names)
    assert sum(not sample.read()[1].any() for sample in dataset.samples) == empty
