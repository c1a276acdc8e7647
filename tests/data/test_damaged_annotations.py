"""Seeded property tests: a file gives the right mask, or one error that names it."""

import copy
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Outline
from pycocotools import mask as coco
from scipy.ndimage import binary_dilation, binary_erosion

from rbqe.core.errors import InputError
from rbqe.core.geometry import PixelGrid
from rbqe.core.prediction import merge_classes
from rbqe.data.io.documents import MAX_JSON_BYTES
from rbqe.data.masks.annotations.drawing import MAX_SHAPES, from_run_lengths
from rbqe.data.masks.mask_set import open_masks
from rbqe.data.masks.options import MaskOptions
from tests.data import annotated as made
from tests.data.annotated import truth, write
from tests.made_up_files import SIZE, save

WRONG_VALUES = (None, True, "", "x", -1, 0.5, 1e30, 10**30, float("nan"), [], {}, [[]], [None], [["x"]], {"a": 1})


def read(path, role="truth"):
    masks = open_masks(path, role, MaskOptions())
    entry = masks.match(["p0"]).get("p0")
    return entry and merge_classes(masks.read(entry, PixelGrid(SIZE))).mask


def sample(kind, root):
    """The path to open, and the file to damage."""
    if kind == "coco":
        return (write(root / "a.json", made.coco_document([0])),) * 2
    if kind == "labelme":
        return made.save_labelme(root, {"": [0]}), root / "p0.json"
    if kind == "dataset.json":
        return made.save_nnunet(root, {"train": [0]}), root / kind
    if kind == "npz":
        root.mkdir(exist_ok=True)
        np.savez_compressed(root / "p0.npz", probabilities=np.stack([~truth(0), truth(0)]).astype(np.float32))
        return root, root / "p0.npz"
    return made.save_yolo(root, {"train": [0]}), root / ("data.yaml" if kind == "yaml" else "train/labels/p0.txt")


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(arrays(bool, st.tuples(st.integers(1, 70), st.integers(1, 70))))
def test_run_lengths_are_decoded_as_pycocotools_encodes_them(mask):
    assert np.array_equal(from_run_lengths(made.rle(mask)["counts"], mask.shape, "a"), mask)


@pytest.mark.parametrize("kind", ["yolo", "coco", "labelme"])
def test_random_polygons_hold_the_points_that_matplotlib_finds_inside(tmp_path, kind):
    random, centres = np.random.default_rng(0), np.indices(SIZE)[::-1].reshape(2, -1).T + 0.5
    for trial in range(15):
        angles = np.linspace(0, 2 * np.pi, random.integers(4, 12), endpoint=False)
        points = (
            random.uniform(0.3, 0.7, 2) * SIZE[::-1]
            + (random.uniform(15, 45, len(angles)) * np.array([np.cos(angles), np.sin(angles)])).T
        )
        path, file = sample(kind, tmp_path / str(trial))
        if kind == "yolo":
            write(file, "0 " + " ".join(map(str, (points / SIZE[::-1]).ravel())))
        elif kind == "coco":
            annotation = {"image_id": 100, "category_id": 1, "segmentation": [points.ravel().tolist()]}
            write(file, made.coco_document([0]) | {"annotations": [annotation]})
            assert (
                made.rle(read(path))["counts"]
                == coco.frPyObjects(annotation["segmentation"], *SIZE)[0]["counts"].decode()
            )
        else:
            write(file, made.labelme_document(0) | {"shapes": [{"label": "cat", "points": points.tolist()}]})
        inside, square = Outline(points).contains_points(centres).reshape(SIZE), np.ones((3, 3))
        assert not (binary_erosion(inside, square) & ~read(path)).any()
        assert (read(path) & ~binary_dilation(inside, square, iterations=2)).sum() <= 3


@pytest.mark.parametrize("kind", ["coco", "labelme", "npz", "yaml", "dataset.json"])
def test_a_file_that_is_cut_short(tmp_path, kind):
    path, file = sample(kind, tmp_path)
    whole, refusals = file.read_bytes(), 0
    for size in np.random.default_rng(0).integers(0, len(whole), 25):
        file.write_bytes(whole[:size])
        try:
            assert np.array_equal(read(path), truth(0))
        except InputError as error:
            assert str(tmp_path) in str(error)
            refusals += 1
    assert refusals > 10


def places(value, above=()):
    """The path to every value in a document, but only to the first two of a long list."""
    yield above
    steps = value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else []
    for step in steps:
        yield from places(value[step], (*above, step))


def with_value(document, place, value):
    if not place:
        return value
    changed = copy.copy(document)
    changed[place[0]] = with_value(document[place[0]], place[1:], value)
    return changed


@pytest.mark.parametrize("kind", ["coco", "labelme", "dataset.json"])
def test_a_value_of_the_wrong_type_anywhere(tmp_path, kind):
    """Some of these values are valid, such as a point at 0.5. The mask may then differ, but nothing else may."""
    path, file = sample(kind, tmp_path)
    document, random, refusals = json.loads(file.read_text()), np.random.default_rng(0), 0
    for place in places(document):
        for choice in random.choice(len(WRONG_VALUES), 6, replace=False):
            write(file, json.dumps(with_value(document, place, WRONG_VALUES[choice])))
            try:
                mask = read(path)
            except InputError as error:
                assert str(tmp_path) in str(error), place
                refusals += 1
                continue
            moved = {"points", "segmentation", "shapes", "annotations", "file_name", "labels"} & set(place)
            assert moved or np.array_equal(mask, truth(0)), (place, WRONG_VALUES[choice])
    assert refusals > 10


@pytest.mark.parametrize("kind", ["yolo", "yaml", "coco", "npz"])
def test_a_wrong_byte_anywhere_raises_no_other_error(tmp_path, kind):
    path, file = sample(kind, tmp_path)
    whole, random, refusals = file.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(0, len(whole), 60):
        file.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            mask = read(path)
            assert mask is None or mask.ndim == 2
        except InputError as error:
            assert str(tmp_path) in str(error)
            refusals += 1
    assert refusals > 10


@pytest.mark.parametrize(
    ("segmentations", "size", "limit"),
    [
        ([[[1, 1, 9, 1, 9, 9]]] * (MAX_SHAPES + 1), 100, "20,000 shapes"),
        ([[[0, 0, 4000, 4000] * 1000]], 4000, "5,000,000 pixels of outline"),
        ([[[1, 1, 2, 2] * 500_001]], 100, "1,000,000 points"),
        ([[[1, 1, 9, 1, 9, 9]]], 60_000, "50,000,000 pixels"),
    ],
)
def test_limits_of_one_image(tmp_path, segmentations, size, limit):
    image = {"id": 1, "file_name": "p0.png", "height": size, "width": size}
    annotations = [{"image_id": 1, "category_id": 1, "segmentation": one} for one in segmentations]
    with pytest.raises(InputError, match=f"limit of {limit}"):
        read(write(tmp_path / "a.json", {"images": [image], "annotations": annotations}))


def test_large_files_are_refused_by_their_size_or_header(tmp_path):
    with write(tmp_path / "a.json", made.coco_document([0])).open("r+b") as file:
        file.truncate(MAX_JSON_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1,500 MB"):
        read(tmp_path / "a.json")
    (tmp_path / "a.json").unlink()
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (99, 5000, 5000)})
    with zipfile.ZipFile(tmp_path / "p0.npz", "w") as archive:
        archive.writestr("probabilities.npy", header.getvalue())
    with pytest.raises(InputError, match="limit of 500,000,000 values"):
        read(tmp_path, "prediction")


def test_deep_nesting_and_pickles_are_refused(tmp_path):
    save(tmp_path / "pickled/.keep.png", truth(0))
    np.savez(tmp_path / "pickled/p0.npz", probabilities=np.full((2, 4, 4), None))
    for path in (
        write(tmp_path / "a.json", "[" * 100_000),
        write(tmp_path / "data.yaml", "- " * 2000),
        tmp_path / "pickled",
    ):
        with pytest.raises(InputError, match=path.name):
            read(path)
