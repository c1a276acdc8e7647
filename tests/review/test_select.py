"""`rbqe select`."""

import json
from collections import Counter

import cv2
import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.io.images import read_frame
from rbqe.data.masks.options import MaskOptions
from rbqe.review.labelling.polygons import centre_polygons, corner_polygons
from tests.made_up_files import dice, disc, read_rows, save
from tests.review.site import band, mark, open_session, position, score, scored_site, sequence_site, video_site

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.fixture
def select(rbqe_cli, tmp_path):
    """Runs the command, and gives its output and the selected frames in their order."""

    def run(*arguments, budget):
        outcome = rbqe_cli("select", *arguments, "--budget", budget, "--out", tmp_path / "out")
        assert outcome.code == 0, outcome.err
        return outcome.out, [row["source_image"] for row in read_rows(tmp_path / "out/selected.csv")]

    return run


def coco_masks(folder):
    coco = COCO(folder / "annotations/instances_default.json")
    masks = {}
    for annotation in coco.dataset["annotations"]:
        key = coco.imgs[annotation["image_id"]]["file_name"], coco.cats[annotation["category_id"]]["name"]
        masks[key] = masks.get(key, False) | coco.annToMask(annotation).astype(bool)
    return masks


def yolo_masks(folder):
    settings, masks = yaml.safe_load((folder / "data.yaml").read_text("utf-8")), {}
    for image in (folder / settings["train"]).read_text("utf-8").splitlines():
        height, width, _ = read_frame(folder / image).shape
        for line in (folder / image.replace("images/", "labels/")).with_suffix(".txt").read_text().splitlines():
            number, *points = line.split()
            key = image.rpartition("/")[2], settings["names"][int(number)]
            polygon = (np.array(points, dtype=float).reshape(-1, 2) * (width, height)).astype(np.int32)
            masks[key] = cv2.fillPoly(masks.get(key, np.zeros((height, width), np.uint8)), [polygon], 1)
    return {key: mask.astype(bool) for key, mask in masks.items()}


def test_the_worst_frames_are_spread_over_the_patients(rbqe_cli, tmp_path, select):
    scores = sequence_site(
        rbqe_cli, tmp_path, {"bad": "m" * 12, "fair": "xx" + "." * 10, "good": "." * 12, "none": "__"}
    )
    _, chosen = select(scores, budget=8)
    groups = Counter(name.partition("/")[0] for name in chosen)
    assert groups["bad"] > groups["fair"] > groups["good"] == 1 and not groups["none"]
    assert {"fair/000", "fair/001"} < set(chosen)


def test_frames_marked_wrong_come_first_and_those_marked_right_never(rbqe_cli, tmp_path, select):
    scores = sequence_site(rbqe_cli, tmp_path, {"a": "mx.n"})
    session = open_session(scores)
    mark(session, position(session, "a/002"), "wrong")
    mark(session, position(session, "a/000"), "right")
    printed, chosen = select(scores, budget=5)
    assert chosen == ["a/002", "a/001", "a/003"]
    assert "marked 1 of them wrong" in printed and "1 frame marked right" in printed and "2 of the budget" in printed


def test_near_duplicates_and_copies_are_passed_over(rbqe_cli, tmp_path, select):
    scores = sequence_site(rbqe_cli, tmp_path, {"a": "mxn", "b": "."}, same_pixels=["a/000", "b/000"])
    first = read_frame(tmp_path / "frames/a/000.png")
    noise = np.random.default_rng(0).integers(-6, 7, first.shape)
    save(tmp_path / "frames/a/001.png", (first + noise).clip(0, 255).astype(np.uint8))
    printed, chosen = select(scores, budget=4)
    assert chosen == ["a/000", "a/002"] and "2 frames nearly the same" in printed


def test_frames_of_several_videos_keep_their_pixels_and_get_names_of_their_own(rbqe_cli, tmp_path, select):
    tables = [video_site(rbqe_cli, tmp_path / name, signs) for name, signs in {"one": "..x.", "two": "n.m..."}.items()]
    _, chosen = select(*tables, budget=2)
    assert chosen == ["frame_000002", "frame_000000"]
    rows = read_rows(tmp_path / "out/selected.csv")
    greys = [read_frame(tmp_path / f"out/images/default/{row['image']}.png").mean() for row in rows]
    assert greys == pytest.approx([30, 20], abs=2)


@pytest.mark.parametrize(("layout", "read"), [("coco", coco_masks), ("yolo", yolo_masks)])
def test_each_class_is_written_with_its_holes_specks_and_edges(rbqe_cli, tmp_path, select, layout, read):
    ring, corner = disc(radius=35) & ~disc(radius=15), np.zeros((96, 128), dtype=bool)
    corner[-12:, -20:] = corner[0, 0] = corner[3, 100:110] = True
    for number, name in enumerate(["a b", "a_b", "empty"]):
        save(tmp_path / "frames" / f"{name}.png", np.full((96, 128, 3), 60 * number, dtype=np.uint8))
        for model in ("model", "referee"):
            save(tmp_path / model / f"{name}.png", ((ring + 2 * corner) * (name != "empty")).astype(np.uint8))
    scores = score(rbqe_cli, tmp_path, "--classes", "wall=1,Läsion=2")
    select(scores, "--format", layout, "--images", tmp_path / "frames", budget=3)
    masks = read(tmp_path / "out")
    assert sorted(masks) == [(file, name) for file in ("a_b-2.png", "a_b.png") for name in ("Läsion", "wall")]
    assert (masks["a_b.png", "Läsion"] == corner).all() and dice(masks["a_b.png", "wall"], ring) > 0.98
    assert len(list((tmp_path / "out/images").glob("*/*.png"))) == 3
    options = MaskOptions(classes={"wall": ["wall"], "Läsion": ["Läsion"]})
    (sample,) = (sample for sample in open_dataset(tmp_path / "out", options).samples if sample.image == "a_b")
    assert all((own.mask == masks["a_b.png", name]).all() for name, own in sample.truth((96, 128)).items())


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_the_folder_reads_back_as_labelled_data(rbqe_cli, tmp_path, select, layout):
    select(sequence_site(rbqe_cli, tmp_path, {"ann": "xm", "bo": "n"}), "--format", layout, budget=3)
    samples = open_dataset(tmp_path / "out").samples
    assert {sample.image: sample.group for sample in samples} == {"ann_000": "ann", "ann_001": "ann", "bo_000": "bo"}
    for sample in samples:
        pixels, mask = sample.read()
        source = f"{sample.image.replace('_', '/')}.png"
        assert (pixels == read_frame(tmp_path / "frames" / source)).all()
        # The model found nothing in the second of Ann's frames, so that has the referee's outline.
        drawn_by = "referee" if sample.image == "ann_001" else "model"
        assert (mask == (read_frame(tmp_path / drawn_by / source)[..., 0] > 0)).all()


@pytest.mark.parametrize("polygons", [corner_polygons, centre_polygons])
def test_polygons_are_few_enough_to_edit_and_lie_inside_the_image(polygons):
    (outline,) = polygons(disc(300, 300, 200, (600, 600)))
    assert len(outline) < 100
    speckled = np.random.default_rng(0).random((30, 40)) < 0.5
    assert all(len(each) > 2 and each.min() >= 0 and (each <= (40, 30)).all() for each in polygons(speckled))


def test_coco_has_the_fields_that_annotation_tools_need(rbqe_cli, tmp_path, select):
    select(sequence_site(rbqe_cli, tmp_path, {"a": "x"}), budget=1)
    content = json.loads((tmp_path / "out/annotations/instances_default.json").read_text())
    (annotation,) = content["annotations"]
    assert (annotation["bbox"], annotation["area"], annotation["iscrowd"]) == ([10, 10, 30, 28], band(10, 40).sum(), 0)
    assert content["images"] == [{"id": 1, "file_name": "a_000.png", "width": 64, "height": 48}]


def test_missing_frames_and_a_folder_in_use_are_refused(rbqe_cli, tmp_path):
    scores = scored_site(rbqe_cli, tmp_path)
    assert "--images" in rbqe_cli("select", scores, "--budget", 2, "--out", tmp_path / "out").err
    assert not (tmp_path / "out").exists()
    assert "may hold corrected labels" in rbqe_cli("select", scores, "--budget", 2, "--out", tmp_path / "model").err
