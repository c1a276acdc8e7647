"""Files as other tools write them, on made-up pictures in which the model is perfect unless a test says otherwise."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

import rbqe
from rbqe.data.datasets.layouts import open_dataset
from rbqe.data.io.images import decode_frame, read_frame
from rbqe.data.io.video import Video
from rbqe.data.pairing import Names
from tests.data.annotated import rle
from tests.made_up_files import frame_of, read_rows, save, save_all
from tests.toy_models import save_channel_model

SIZE = (48, 64)
CORNERS = [[8, 12], [24, 12], [24, 24], [8, 24]]
BOX, YOLO_BOX = np.zeros((2, *SIZE), dtype=bool)
BOX[12:24, 8:24] = YOLO_BOX[12:25, 8:25] = True
OUTLINE = " ".join(f"{share:g}" for share in (np.array(CORNERS) / SIZE[::-1]).flat)
FRAME = frame_of(BOX, BOX)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(rbqe_cli):
    def rows(source, *options):
        model = save_channel_model(Path("green"), 1, SIZE)
        outcome = rbqe_cli("run", source, "--primary", model, "--out", "out", *options)
        assert outcome.code == 0, outcome.err
        return {
            row["image"]: float(row.get("true_dice") or "nan") for row in read_rows(Path("out/scores.csv"))
        }, outcome.err

    return rows


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("names", "images", "partners"),
    [
        (["s1/s1_seg", "s2/s2_seg"], ["s1", "s2"], ["s1/s1_seg", "s2/s2_seg"]),
        (["a", "b"], ["site/day1/a", "site/day2/b"], ["a", "b"]),
        (
            ["k1/segmentation", "k1/imaging", "k2/segmentation"],
            ["k1", "k2/imaging"],
            ["k1/segmentation", "k2/segmentation"],
        ),
        (["1a2b3c4d-a", "0f0f0f0f__b"], ["a", "b"], ["1a2b3c4d-a", "0f0f0f0f__b"]),
        (["ann/7"], ["bo/7"], []),
        (["7"], ["ann/7", "bo/7"], []),
        (["mine/7", "other/7"], ["7"], []),
        (["20240101-a"], ["20240202-a"], []),
    ],
)
def test_a_unique_name_pairs_at_any_depth_and_never_across_patients(names, images, partners):
    assert list(Names(names, Path(), "truth").match(images).values()) == partners


def labelme(*shapes, **fields):
    return {
        "shapes": [{"label": label, "points": points} for label, points in shapes],
        "imageHeight": 48,
        "imageWidth": 64,
    } | fields


def truths_of(path):
    return {sample.image.rpartition("/")[2]: sample.read()[1].any() for sample in open_dataset(Path(path)).samples}


def test_labelme_files_find_their_frames_or_else_no_frame_becomes_a_negative():
    save_all(Path("data/photos"), dict.fromkeys(("a.png", "b.png", "empty.png"), FRAME))
    write("data/json/first.json", labelme(("polyp", CORNERS), imagePath="..\\photos\\a.png"))
    write("data/json/b.json", labelme(("polyp", CORNERS), imagePath="C:\\elsewhere\\b.png"))
    assert truths_of("data") == {"a": True, "b": True, "empty": False}
    write("data/json/renamed.json", labelme(("polyp", CORNERS)))
    assert truths_of("data") == {"a": True, "b": True} and "found no frame" in " ".join(
        open_dataset(Path("data")).notices
    )


def test_yolo_files_find_their_frames_or_else_no_frame_becomes_a_negative():
    save_all(
        Path("data/images"), dict.fromkeys(("train/a.png", "train/deep/b.png", "train/empty.png", "val/c.png"), FRAME)
    )
    for name in ("train/a", "train/b", "val/c"):
        write(f"data/labels/{name}.txt", f"0 {OUTLINE}")
    write("data/data.yaml", "train: images/train\nvalidation: images/val\nnames: [polyp]")
    assert truths_of("data") == {"a": True, "b": True, "empty": False, "c": True}
    assert open_dataset(Path("data")).samples[-1].split == "validation"
    write("data/labels/train/renamed.txt", f"0 {OUTLINE}")
    assert truths_of("data") == {"a": True, "b": True, "c": True}


def test_a_prediction_that_could_be_either_of_two_frames_is_not_read_as_nothing_found(rbqe_cli):
    save_all(Path("frames"), dict.fromkeys(("ann/7.png", "bo/7.png", "bo/8.png", "bo/9.png"), FRAME))
    for name in ("7", "bo/8"):
        write(f"mine/{name}.txt", f"0 {OUTLINE} 0.9")
    assert rbqe_cli("run", "frames", "--primary", "mine", "--out", "out").code == 0
    assert {row["image"]: row["primary_empty"] for row in read_rows(Path("out/scores.csv"))} == {
        "bo/8": "0",
        "bo/9": "1",
    }


def test_a_later_labelme_shape_takes_its_pixels_from_an_earlier_class():
    save(Path("data/a.png"), FRAME)
    write("data/a.json", labelme(("disc", [[0, 0], [40, 0], [40, 40], [0, 40]]), ("cup", CORNERS)))
    labels = np.zeros(SIZE, np.uint8)
    labels[:41, :41], labels[YOLO_BOX] = 1, 2
    save(Path("mine/a.png"), labels)
    assert rbqe.score(primary="mine", truth="data", classes="disc=1,cup=2")["true_dice"].tolist() == [1]


@pytest.mark.parametrize(
    ("endings", "confidences"),
    [
        (("0.31 1", "0.4 1"), [0.31, 0.4]),
        (("0.31 12", "0.4 3", "0.5"), [0.31, 0.4, 0.5]),
        (("1", "2"), None),
        (("0.31", "1"), [0.31, 1]),
    ],
)
def test_a_tracks_id_is_neither_a_vertex_nor_a_confidence(endings, confidences):
    for number, ending in enumerate(endings):
        write(f"track/labels/{number}.txt", f"0 {OUTLINE} {ending}")
        save(Path(f"truth/{number}.png"), YOLO_BOX)
    table = rbqe.score(primary="track", truth="truth")
    assert (
        set(table["true_dice"]) == {1}
        and (table["confidence"].tolist() if "confidence" in table else None) == confidences
    )


def test_a_polygon_that_ends_at_the_lower_edge_keeps_its_last_point():
    write("mine/a.txt", "0 0 0 0.5 0 0.5 1 0 1")
    save(Path("truth/a.png"), np.indices(SIZE)[1] <= 32)
    assert rbqe.score(primary="mine", truth="truth")["true_dice"].tolist() == [1]


@pytest.mark.parametrize(("category", "label"), [(1, 0), (2, 1), (0, 0)])
def test_ultralytics_predictions_count_their_classes_from_one(category, label):
    save(Path("data/images/val/a.png"), FRAME)
    write("data/labels/val/a.txt", f"{label} {OUTLINE}")
    write("data/data.yaml", "val: images/val\nnames: [polyp, snare]")
    result = {"image_id": "a", "file_name": "a.png", "category_id": category, "score": 0.9}
    write("predictions.json", [result | {"segmentation": rle(YOLO_BOX)}])
    assert rbqe.score(primary="predictions.json", truth="data/data.yaml")["true_dice"].tolist() == [1]


def save_photos(orientations):
    """The outline was drawn on the pixels as they are stored."""
    for orientation in orientations:
        (exif := Image.Exif())[274] = orientation
        save(Path(f"data/images/{orientation}.jpg"), FRAME, exif=exif, quality=100, subsampling=0)
    images = [{"id": each, "file_name": f"{each}.jpg", "height": 48, "width": 64} for each in orientations]
    outlines = [
        {"image_id": each, "category_id": 1, "segmentation": [np.ravel(CORNERS).tolist()]} for each in orientations
    ]
    write("data/coco.json", {"images": images, "annotations": outlines})


def test_coco_outlines_turn_with_their_photo_where_a_portrait_shows_that_they_must():
    save_photos(range(1, 9))
    for sample in open_dataset(Path("data/coco.json")).samples:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(sample.frame_path)))[..., 1] > 120
        assert np.array_equal(sample.read()[1], expected)


def test_a_half_turned_photo_alone_gets_a_notice_that_names_the_option(run):
    save_photos([3])
    scores, said = run("data/images", "--truth", "data/coco.json")
    assert scores == {"3": 0} and "EXIF" in said and "--unrotated" in said
    assert run("data/images", "--truth", "data/coco.json", "--unrotated")[0] == {"3": 1}


@pytest.mark.parametrize("channels", ["RGB", ("blue", "Red", "green"), ("T1", "T2", "FLAIR")])
def test_nnunets_channels_are_colours_or_else_are_named_as_unused(run, channels):
    planes = dict(zip("rgb", np.moveaxis(frame_of(~BOX, BOX), 2, 0), strict=True))
    for number, name in enumerate(channels):
        save(Path(f"data/imagesTr/a_000{number}.png"), planes.get(name[0].lower(), planes["g"]))
    save(Path("data/labelsTr/a.png"), BOX.view(np.uint8))
    write("data/dataset.json", {"channel_names": dict(enumerate(channels)), "labels": {"background": 0, "polyp": 1}})
    scores, said = run("data/imagesTr", "--truth", "data")
    assert scores == {"a_0000": 1} and ("Only the channel _0000" in said) == (channels[0] == "T1")
    if channels[0] != "T1":
        assert np.array_equal(open_dataset(Path("data")).samples[0].read()[0], frame_of(~BOX, BOX))


@pytest.mark.parametrize("first", ["t", "b"])
def test_an_interlaced_frame_is_its_first_field(first):
    combed = np.roll(FRAME, 30, 1)
    combed[first == "b" :: 2] = FRAME[::2]
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"x264-params": f"{first}ff=1", "crf": "1"}, width=64, height=48, pix_fmt="yuv422p"
        )
        graph = av.filter.Graph()
        source = graph.add_buffer(width=64, height=48, format="rgb24", time_base=stream.codec_context.time_base or 1)
        graph.link_nodes(source, graph.add("setfield", f"{first}ff"), graph.add("buffersink")).configure()
        for _ in range(3):
            graph.vpush(av.VideoFrame.from_ndarray(combed, format="rgb24"))
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())
    assert [np.array_equal(frame.pixels[..., 1] > 120, BOX) for frame in Video(Path("clip.mp4")).frames()] == [True] * 3


@pytest.mark.parametrize("values", [(21, 22, 50, 255), (85, 170, 255, 255), (1, 2, 3, 4, 5, 6, 7, 255)])
def test_label_maps_with_no_zero_are_refused_until_their_classes_are_named(values):
    labels = np.repeat(np.uint8(values), 64 // len(values))[None].repeat(48, 0)
    save_all(Path(), dict.fromkeys(("mine/a.png", "second/a.png"), labels))
    with pytest.raises(rbqe.RbqeError, match="--classes"):
        rbqe.score(primary="mine", referees="second")
    assert rbqe.score(primary="mine", referees="second", classes={"a": values[1]})["agreement_dice"].tolist() == [1]


def test_a_jpeg_of_very_many_scans_is_refused():
    content = save(Path("a.jpg"), FRAME, progressive=True).read_bytes()
    assert np.array_equal(decode_frame(content), read_frame(Path("a.jpg")))
    with pytest.raises(rbqe.RbqeError, match="more than 50 scans"):
        decode_frame(content[:-2] + content[content.rindex(b"\xff\xda") : -2] * 500 + content[-2:])


def test_a_notice_names_three_unpaired_files_and_the_list_names_all(rbqe_cli):
    save_all(Path("mine"), {f"{name}.png": BOX for name in "abcdefg"})
    shutil.copytree("mine", "second", ignore=shutil.ignore_patterns("[b-g]*"))
    assert "b, c, d and 3 more." in rbqe_cli("score", "--primary", "mine", "--referee", "second", "--out", "s.csv").err
    assert "  g\n" in Path("s.skipped.txt").read_text()
