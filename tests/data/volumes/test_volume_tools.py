"""Volumes and DICOM files as other tools write them. The model is perfect unless a test says otherwise."""

import json
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.encaps import encapsulate

import rbqe
from rbqe.data.io.video import Video
from rbqe.data.io.video.dicom_frames import open_video
from rbqe.data.scans import read_scan
from rbqe.data.volumes.files import read_volume
from rbqe.scores.lookup import FrameLookup
from tests import made_up_files
from tests.made_up_volumes import SECRETS, image_of, label_map, save
from tests.toy_models import save_channel_model

LABELS = label_map(0)
AFFINE = np.array([[0, -0.6, 0, 10], [-0.8, 0, 0, 20], [0, 0, 2.5, -30], [0, 0, 0, 1]])
MOVED = AFFINE + 5 * np.eye(4, k=3)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_segments(path, names):
    """`names` are in the order of their making."""
    image = image_of(
        np.uint8([0, *(names.index(name) + 1 if name in names else 0 for name in ("liver", "tumour"))])[LABELS]
    )
    for number, name in enumerate(names):
        image.SetMetaData(f"Segment{number}_Name", name.title())
        image.SetMetaData(f"Segment{number}_LabelValue", str(number + 1))
    save(image, Path(path))


@pytest.mark.parametrize("classes", ["liver=1,tumour=2", "liver=1+2,tumour=2"])
def test_slicers_segments_are_found_by_name(classes):
    for case, names in {"a": ["liver", "tumour"], "b": ["tumour", "liver"], "c": ["cyst", "liver"]}.items():
        save_segments(f"truth/{case}.seg.nrrd", names)
        save(LABELS * (LABELS == 1) if case == "c" else LABELS, Path(f"mine/{case}.nii.gz"))
    assert rbqe.score(primary="mine", truth="truth", classes=classes)["true_dice"].tolist() == [1, 1, 1]
    for unclear in (None, "organ=1"):
        with pytest.raises(rbqe.RbqeError, match="--classes"):
            rbqe.score(primary="mine", truth="truth", classes=unclear)


@pytest.mark.parametrize("table", ["dataset.json", "extension"])
def test_a_models_own_table_wins_over_the_truths_numbers(table):
    save(LABELS, Path("truth/a.nii.gz"))
    path = save(np.uint8([0, 2, 1])[LABELS], Path("mine/a.nii.gz"))
    if table == "extension":
        image = nib.load(path)
        text = '<LabelTable><Label Key="1" Red="1"><![CDATA[tumour]]></Label><Label Key="2"><![CDATA[liver]]></Label>'
        image.header.extensions.append(nib.nifti1.Nifti1Extension(0, text.encode()))
        nib.save(nib.Nifti1Image(np.asarray(image.dataobj), image.affine, image.header), path)
    else:
        Path("mine/dataset.json").write_text(json.dumps({"labels": {"tumour": 1, "liver": 2}}))
    assert rbqe.score(primary="mine", truth="truth", classes="liver=1,tumour=2")["true_dice"].tolist() == [1]


def test_a_folder_may_be_the_case_and_a_file_the_class(rbqe_cli):
    for case, (label, name) in product(("s1", "s2"), enumerate(("liver", "spleen"), 1)):
        own = (label == LABELS).view(np.uint8)
        save(own * ((case, name) != ("s1", "spleen")), Path(f"mine/{case}/{name}.nii.gz"))
        save(own, Path(f"data/{case}/segmentations/{name}.nii.gz"))
        save(LABELS * 50, Path(f"data/{case}/ct.nii.gz"))
        save(LABELS, Path(f"labels/{case}.nii.gz"))
    for options in ({"truth": "data"}, {"truth": "labels", "classes": "liver=1,spleen=2"}):
        table = rbqe.score(primary="mine", **options)
        assert table[["image", "true_dice:liver", "true_dice:spleen"]].to_numpy().tolist() == [
            ["s1", 1, 0],
            ["s2", 1, 1],
        ]
    assert rbqe_cli("run", "data", "--primary", "mine", "--truth", "data", "--out", "out").code == 0
    assert [row["true_dice"] for row in made_up_files.read_rows(Path("out/scores.csv"))] == ["0.0", "1.0"]


def test_a_patients_label_maps_of_two_dates_stay_two_cases():
    for model, name in product(("mine", "truth"), ("ann/before", "ann/after")):
        save(LABELS, Path(f"{model}/{name}.nii.gz"))
    assert rbqe.score(primary="mine", truth="truth")["image"].tolist() == ["ann/after", "ann/before"]


@pytest.mark.parametrize("affine", [np.diag([-1, 1, 1, 1]), np.diag([1, 1, 1, 1]), AFFINE])
@pytest.mark.parametrize("reoriented", [True, False])
def test_nnunets_probabilities_are_read_in_the_orientation_of_their_labels(affine, reoriented):
    Path("mine").mkdir()
    nib.save(image := nib.Nifti1Image(LABELS.T, affine.astype(float)), "mine/a.nii.gz")
    seen = np.asarray(nib.as_closest_canonical(image).dataobj).T if reoriented else LABELS
    np.savez("mine/a.npz", probabilities=np.float32([np.where(seen == label, 0.98, 0.01) for label in range(3)]))
    assert rbqe.score(primary="mine")["confidence"].tolist() == pytest.approx([0.98])


def test_a_region_keeps_its_channel_whichever_classes_are_named():
    save(LABELS, Path("mine/a.nii.gz"))
    Path("mine/dataset.json").write_text(
        json.dumps({"labels": {"whole": [1, 2], "core": 2}, "regions_class_order": [1, 2]})
    )
    np.savez("mine/a.npz", probabilities=np.float32([(LABELS > 0) * 0.9, (LABELS == 2) * 0.8]))
    for classes, confidence in {"core": 0.8, "whole": 0.9}.items():
        assert rbqe.score(primary="mine", classes=classes)["confidence"].tolist() == pytest.approx([confidence])
    table = rbqe.score(primary="mine", classes="core,whole")
    assert table[["confidence:core", "confidence:whole"]].to_numpy()[0] == pytest.approx([0.8, 0.9])


@pytest.mark.parametrize(
    ("qform", "sform", "unit"), [*product((0, 1, 2), (0, 1, 2), ["mm"]), (1, 1, "meter"), (1, 0, "micron")]
)
def test_a_nifti_lies_where_simpleitk_puts_it_and_two_transforms_that_differ_are_named(qform, sform, unit, caplog):
    image = nib.Nifti1Image(LABELS.T, None)
    image.header.set_qform(AFFINE, qform)
    image.header.set_sform(MOVED, sform)
    image.header.set_xyzt_units(unit)
    nib.save(image, path := Path("a.nii").absolute())
    ours, theirs = read_volume(path).geometry, sitk.ReadImage(path)
    assert ours.origin == pytest.approx(theirs.GetOrigin()) and ours.spacing[::-1] == pytest.approx(theirs.GetSpacing())
    assert np.transpose(ours.directions[::-1]).ravel() == pytest.approx(theirs.GetDirection(), abs=1e-6)
    assert ("qform and sform" in caplog.text) == bool(qform and sform)


@pytest.mark.parametrize(("kind", "skew"), [(nib.Nifti2Image, 0), (nib.Nifti1Image, 0.0004)])
def test_nifti_2_and_a_slight_skew_are_read(kind, skew):
    for folder, image in {
        "mine": kind(LABELS.T, AFFINE + skew * np.eye(4, k=2) * (1, 1, 1, 0)),
        "truth": nib.Nifti1Image(LABELS.T, AFFINE),
    }.items():
        Path(folder).mkdir()
        nib.save(image, f"{folder}/a.nii.gz")
    assert rbqe.score(primary="mine", truth="truth")["true_dice"].tolist() == [1]


def test_a_scans_further_channels_are_named_as_unused(rbqe_cli):
    for channel in range(2):
        save(LABELS, Path(f"imagesTs/a_000{channel}.nii.gz"))
    save(sitk.JoinSeries([image_of(LABELS)] * 2), Path("imagesTs/b.nii.gz"))
    said = rbqe_cli(
        "run", Path("imagesTs").absolute(), "--primary", save_channel_model(Path("m"), 0, (16, 16)), "--out", "out"
    ).err
    assert "Only the channel _0000 is used of 1 image" in said and "Only the first is used" in said


def item(**tags):
    (made := pydicom.Dataset()).update(tags)
    return made


def save_dicom(path, pixels, colours="MONOCHROME2", kind="1", **tags):
    made = item(
        SOPClassUID=f"1.2.840.10008.5.1.4.1.1.{kind}",
        PatientName=SECRETS[0],
        SeriesInstanceUID=pydicom.uid.generate_uid(),
        **tags,
    )
    made.set_pixel_data(pixels, colours, 8 * pixels.itemsize)
    Path(path).parent.mkdir(exist_ok=True)
    made.save_as(path, enforce_file_format=True)
    return made


def save_enhanced(order, slopes=None):
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[1, 2, 2.5 * index])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=-100, RescaleType="HU")],
        )
        for index, slope in zip(order, slopes or [1] * len(order), strict=True)
    ]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.6, 0.8], SliceThickness=2.5)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    stored = np.uint16(LABELS[order] * 40 // np.reshape(slopes or 1, (-1, 1, 1)))
    save_dicom(
        "a.dcm",
        stored,
        kind="2.1",
        Modality="CT",
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    return Path("a.dcm")


@pytest.mark.parametrize(
    ("order", "slopes"), [([0, 1, 2, 3], None), ([2, 0, 3, 1], None), ([3, 2, 1, 0], [1, 2, 4, 5])]
)
def test_the_frames_of_one_dicom_file_are_placed_and_scaled_one_by_one(order, slopes):
    volume = read_scan(save_enhanced(order, slopes))
    assert np.array_equal(volume.voxels, LABELS[:4].astype(int) * 40 - 100)
    assert volume.geometry.spacing == pytest.approx((2.5, 0.6, 0.8)) and volume.geometry.origin == (1, 2, 0)


@pytest.mark.parametrize(("order", "cause"), [([0, 1, 3, 4], "some may be missing"), ([0, 0, 1, 1], "echoes")])
def test_a_missing_or_repeated_frame_is_refused(order, cause):
    with pytest.raises(rbqe.RbqeError, match=cause):
        read_scan(save_enhanced(order))


def test_a_folder_of_x_rays_and_photos_is_one_of_frames(rbqe_cli):
    disc = made_up_files.disc()
    save_dicom("images/a.dcm", np.uint16(disc * 3000 + 50), Modality="DX")
    save_dicom("images/b.dcm", np.uint16(~disc * 3000 + 50), "MONOCHROME1", Modality="CR")
    save_dicom("images/c.dcm", made_up_files.frame_of(~disc, disc), "RGB", "77.1.1", Modality="ES")
    made_up_files.save_all(Path("masks"), {f"{name}.png": disc for name in "abc"})
    model = save_channel_model(Path("m"), 1, disc.shape)
    assert rbqe_cli("run", "images", "--primary", model, "--truth", "masks", "--out", "out").code == 0
    rows = made_up_files.read_rows(Path("out/scores.csv"))
    assert [row["true_dice"] for row in rows] == ["1.0"] * 3
    assert np.array_equal(FrameLookup(Path("out/scores.csv")).frame(rows[1])[..., 0] > 127, disc)
    assert rbqe_cli("run", "images/a.dcm", "--primary", model, "--out", "one").code == 0
    assert "3 frames" in rbqe_cli("data", "check", ".").out


@pytest.mark.parametrize("as_video", [True, False])
def test_an_endoscopy_in_dicom_is_a_video(rbqe_cli, as_video):
    frames = np.array([made_up_files.frame_of(*[made_up_files.disc(40 + 10 * number)] * 2) for number in range(4)])
    made = save_dicom("clip.dcm", frames, "RGB", "77.1.1.1", Modality="ES", FrameTime=100)
    if as_video:
        content = made_up_files.save_video(Path("inner.mp4"), list(frames)).read_bytes()
        made.file_meta.TransferSyntaxUID, made.PixelData = pydicom.uid.MPEG4HP41, encapsulate([content], 3, False)
        made["PixelData"].is_undefined_length = True
        made.save_as("clip.dcm")
        frames = [frame.pixels for frame in Video(Path("inner.mp4")).frames()]
    assert np.array_equal([frame.pixels for frame in open_video(Path("clip.dcm")).frames()], frames)
    outcome = rbqe_cli("run", "clip.dcm", "--primary", save_channel_model(Path("m"), 1, (48, 64)), "--out", "out")
    rows = made_up_files.read_rows(Path("out/scores.csv"))
    assert outcome.code == 0 and [row["time_s"] for row in rows] == ["0.0", "0.1", "0.2", "0.3"]
    assert np.array_equal(FrameLookup(Path("out/scores.csv")).frame(rows[2]), frames[2])
