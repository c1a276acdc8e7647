"""Volumes through the commands: from label files, images and DICOM series to tables, masks and pages."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from sklearn.metrics import f1_score

import rbqe
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.meta import load_meta
from tests.made_up_files import read_rows
from tests.made_up_volumes import SECRETS, TILTED, finer, image_of, label_map, save, save_series
from tests.toy_models import save_channel_model

SCORE = ("score", "--primary", "mine", "--referee", "other", "--truth", "Task", "--out", "out/scores.csv")
NO_WINDOW = ("run", "--primary", "bright.yaml", "--referee", "other", "--backend", "onnxruntime", "--out", "out")
RUN = (*NO_WINDOW, "--window", "-100:300")
NAMES = ("case_1", "case_2", "case_3")
SPACING = (2.5, 0.6, 0.8)


def labels(name, shift=0):
    return np.roll(label_map(NAMES.index(name)), shift, axis=2)


def units(name):
    """Label 2 alone lies above the middle of the window."""
    return np.array([-1000, 60, 140], dtype=np.int16)[labels(name)]


def dice(first, second):
    return f1_score(first.ravel(), second.ravel(), zero_division=1.0)


def table():
    return read_rows(Path("out/scores.csv"))


def numbers(rows):
    return [{column: cell for column, cell in row.items() if not column.endswith("sha256")} for row in rows]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        save(image_of(units(name), direction=TILTED), Path(f"Task/imagesTr/{name}_0000.nii.gz"))
        for folder, shift in (("Task/labelsTr", 0), ("mine", 1), ("other", -2)):
            save(image_of(labels(name, shift), direction=TILTED), Path(f"{folder}/{name}.nii.gz"))
    save_channel_model(Path("bright"), 0, (14, 17))


def replace(path, change, suffix=".nii.gz"):
    image = change(sitk.ReadImage(path))
    Path(path).unlink()
    save(image, Path(path.replace(".nii.gz", suffix)))


def test_a_case_is_one_row_with_each_class_apart(rbqe_cli):
    outcome = rbqe_cli(*SCORE)
    assert outcome.code == 0 and "labels 1, 2" in outcome.err and "3 of 3 volumes" in outcome.out
    assert [row["image"] for row in table()] == list(NAMES) and load_meta(Path("out/scores.csv")).volumes
    for name, row in zip(NAMES, table(), strict=True):
        for label in (1, 2):
            truth, mine, other = (labels(name, shift) == label for shift in (0, 1, -2))
            expected = vars(rbqe.agreement(mine, other, spacing=SPACING)) | {"true_dice": dice(mine, truth)}
            assert {column: float(row[f"{column}:{label}"]) for column in expected} == pytest.approx(expected, abs=1e-5)
        assert row["true_dice"] == min(row["true_dice:1"], row["true_dice:2"], key=float)
        assert not row.get("circularity")


def test_other_orientations_spacings_and_formats_give_the_same_table(rbqe_cli):
    rbqe_cli(*SCORE)
    before = numbers(table())
    replace("mine/case_1.nii.gz", lambda image: sitk.DICOMOrient(image, "SAR"), ".mha")
    replace("other/case_2.nii.gz", lambda image: sitk.DICOMOrient(finer(image, (2, 1, 3)), "RIP"), ".nrrd")
    replace("Task/labelsTr/case_3.nii.gz", lambda image: sitk.Cast(sitk.DICOMOrient(image, "RAS"), sitk.sitkFloat64))
    outcome = rbqe_cli(*SCORE)
    assert outcome.code == 0 and "Resized 1 mask of other" in outcome.err
    for row, earlier in zip(numbers(table()), before, strict=True):
        assert row.keys() == earlier.keys()
        assert all(
            cell == earlier[key] or float(cell) == pytest.approx(float(earlier[key])) for key, cell in row.items()
        )


def test_another_patients_volume_goes_to_review_and_the_rest_is_scored(rbqe_cli):
    save(image_of(labels("case_2"), origin=(80, 0, -300), direction=TILTED), Path("other/case_2.nii.gz"))
    rbqe.Gate(cutoff=0.01, referees=["other"]).save("gate.json")
    outcome = rbqe_cli(*SCORE, "--gate", "gate.json")
    assert outcome.code == 1 and "case_2.nii.gz" in outcome.err and "another place" in outcome.err
    assert [row["reason"] for row in table()] == ["agree", "error", "agree"]
    assert rbqe_cli(*SCORE, "--stretch").code == 0


def test_a_class_that_the_primary_never_predicts_is_still_scored(rbqe_cli):
    for name in NAMES:
        replace(f"mine/{name}.nii.gz", lambda image: image > 0)
    rbqe_cli(*SCORE)
    assert {(float(row["agreement_dice"]), float(row["true_dice:2"])) for row in table()} == {(0, 0)}
    rbqe_cli(*SCORE, "--classes", "organ=1+2")
    assert float(table()[0]["true_dice"]) == pytest.approx(dice(labels("case_1", 1) > 0, labels("case_1") > 0), 1e-5)


def test_plain_masks_need_no_classes_and_single_files_no_common_name(rbqe_cli):
    save((labels("case_1") > 0) * np.uint8(255), Path("a.nii.gz"))
    save((labels("case_1", 1) > 0) * np.float32(0.8) + np.float32(0.1), Path("b.nrrd"))
    assert rbqe_cli("score", "--primary", "a.nii.gz", "--referee", "b.nrrd", "--out", "out/scores.csv").code == 0
    (row,) = table()
    assert (row["image"], row["primary"]) == ("a", "a") and row["soft_agreement"] and ":" not in "".join(row)
    assert float(row["agreement_dice"]) == pytest.approx(dice(labels("case_1") > 0, labels("case_1", 1) > 0), 1e-5)


def test_dataset_json_names_the_classes_and_what_to_ignore(rbqe_cli):
    Path("Task/dataset.json").write_text(json.dumps({"labels": {"background": 0, "a": 1, "b": 2, "ignore": 3}}))
    truth, counted = labels("case_1"), np.s_[:5]
    truth[5:] = 3
    save(image_of(truth, direction=TILTED), Path("Task/labelsTr/case_1.nii.gz"))
    assert rbqe_cli(*SCORE).code == 0
    expected = dice(labels("case_1", 1)[counted] == 2, truth[counted] == 2)
    assert float(table()[0]["true_dice:b"]) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (units("case_1"), "neither labels nor probabilities"),
        (labels("case_1") * np.float32(0.7), "neither labels nor probabilities"),
        (np.where(labels("case_1") == 2, np.nan, 1), "neither labels nor probabilities"),
        (np.random.default_rng(0).integers(0, 200, (9, 14, 17), dtype=np.uint8), "looks like an image"),
    ],
)
def test_a_volume_that_holds_no_labels_is_refused(rbqe_cli, voxels, cause):
    save(image_of(voxels, direction=TILTED), Path("mine/case_1.nii.gz"))
    outcome = rbqe_cli(*SCORE)
    assert outcome.code == 1 and cause in outcome.err and len(table()) == 2


def softmax(name):
    logits = 3.0 * np.moveaxis(np.eye(3)[labels(name, 1)], -1, 0) + np.random.default_rng(0).random((3, 9, 14, 17))
    return np.ascontiguousarray(np.exp(logits) / np.exp(logits).sum(axis=0), dtype=np.float32)


@pytest.mark.parametrize(
    ("classes", "regions"), [("b=2,a=1", False), ("a=1+2", False), ("a=1+2,b=2", False), ("a=1+2,b=2", True)]
)
def test_nnunets_probabilities_give_the_confidence(rbqe_cli, classes, regions):
    for name in NAMES:
        chances = softmax(name)
        stored = np.stack([chances[1] + chances[2], chances[2]]) if regions else chances
        np.savez_compressed(f"mine/{name}.npz", probabilities=stored)
    assert rbqe_cli(*SCORE, "--classes", classes).code == 0
    for item in classes.split(","):
        own = list(map(int, item[2:].split("+")))
        expected = softmax("case_2")[own].sum(axis=0)[np.isin(labels("case_2", 1), own)].mean()
        assert float(table()[1][f"confidence:{item[0]}"]) == pytest.approx(expected, 1e-5)


def test_probabilities_that_are_damaged_or_do_not_fit_are_refused(rbqe_cli):
    path, chances, random = Path("mine/case_1.npz"), softmax("case_1"), np.random.default_rng(0)
    contents = []
    for array in (chances[::-1], np.log(chances), chances.transpose(0, 3, 2, 1), chances[:, 1:], chances):
        np.savez(path, probabilities=array)
        contents.append(path.read_bytes())
    whole = contents.pop()
    contents += [whole[:length] for length in random.integers(0, len(whole), 3)]
    contents += [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in random.integers(300, 25000, 3)]
    for content in contents:
        path.write_bytes(content)
        outcome = rbqe_cli(*SCORE, "--classes", "a=1,b=2")
        assert outcome.code == 1 and outcome.err.count("case_1.npz") == 1 and len(table()) == 2


def test_a_picture_and_a_volume_do_not_pair(rbqe_cli):
    Path("flat").mkdir()
    sitk.WriteImage(sitk.GetImageFromArray((labels("case_1")[0] > 0) * np.uint8(255)), "flat/case_1.png")
    for primary, referee in (("mine", "flat"), ("flat", "mine")):
        outcome = rbqe_cli("score", "--primary", primary, "--referee", referee, "--out", "out/scores.csv")
        assert outcome.code == 1 and "volume" in outcome.err and not Path("out/scores.csv").exists()


def test_a_page_opens_at_the_worst_slice_with_the_image_beside_the_truth(rbqe_cli):
    changed = labels("case_1", 1)
    changed[6] = np.choose(changed[6], [0, 2, 1])
    save(sitk.DICOMOrient(image_of(changed, direction=TILTED), "RAI"), Path("other/case_1.nii.gz"))
    rbqe_cli(*SCORE, "--window", "-100:300")
    lookup, row = FrameLookup(Path("out/scores.csv"), class_name="2"), table()[0]
    volume = lookup.volume(row)
    assert (len(volume), volume.worst_slice, volume.plane, volume.window) == (9, 6, "axial", "-100 to 300")
    assert volume.disagreement("2") == [np.count_nonzero(changed[6]) * (index == 6) for index in range(9)]
    frame, truth = lookup.frame(row), lookup.truth(row)
    assert frame.shape[1] / frame.shape[0] == pytest.approx(17 * 0.8 / (14 * 0.6), 0.01)
    assert np.median(frame[truth.mask]) == 153 and truth.mask.mean() == pytest.approx(
        (labels("case_1")[6] == 2).mean(), 0.05
    )
    assert np.array_equal(lookup.prediction("other", row).mask, volume.layers("mine", 6)["1"].mask)
    assert lookup.mask_sha256(row) == row["mask_sha256"]
    shutil.rmtree("Task")
    lookup = FrameLookup(Path("out/scores.csv"))
    assert lookup.frame(row) is None and not lookup.volume(row).has_image and lookup.prediction("mine", row)


@pytest.mark.parametrize("orientation", ["LPS", "SAR"])
def test_run_writes_a_2d_models_masks_in_the_inputs_geometry(rbqe_cli, orientation):
    replace("Task/imagesTr/case_1_0000.nii.gz", lambda image: sitk.DICOMOrient(image, orientation))
    outcome = rbqe_cli(*RUN, "Task/imagesTr", "--truth", "Task")
    assert outcome.code == 0 and "-100 to 300" in outcome.err
    row, scan = table()[0], sitk.ReadImage("Task/imagesTr/case_1_0000.nii.gz")
    mask = sitk.ReadImage(f"out/masks/bright/{row['image']}.nii.gz")
    assert np.array_equal(sitk.GetArrayFromImage(mask * 1), sitk.GetArrayFromImage(scan) > 100)
    assert sitk.And(mask, scan > 100).GetSize() == scan.GetSize(), "SimpleITK joins only images in the same place"
    assert float(row["true_dice"]) == pytest.approx(dice(labels("case_1") == 2, labels("case_1") > 0), 1e-5)
    assert float(row["confidence"]) == pytest.approx(1 / (1 + np.exp(-2)), 1e-3)
    assert Path(f"out/overlays/{row['image']}.jpg").exists()
    assert FrameLookup(Path("out/scores.csv")).mask_sha256(row) == row["mask_sha256"]


def test_a_run_resumes_and_another_window_does_the_work_again(rbqe_cli):
    rbqe_cli(*RUN, "Task/imagesTr")
    first, path = table(), next(Path("out/masks/bright").iterdir())
    written = path.stat().st_ino
    assert rbqe_cli(*RUN, "Task/imagesTr", "--truth", "Task").code == 0 and path.stat().st_ino == written
    assert [row["agreement_dice"] for row in table()] == [row["agreement_dice"] for row in first]
    assert float(table()[0]["true_precision"]) == 1 > float(table()[0]["true_dice"])
    rbqe_cli(*NO_WINDOW, "Task/imagesTr", "--truth", "Task", "--window", "-100:100")
    assert {float(row["true_dice"]) for row in table()} == {1}


def test_dicom_gives_the_rows_of_nifti_and_no_tag_gets_out(rbqe_cli):
    rbqe_cli(*RUN, "Task/imagesTr", "--truth", "Task")
    expected = [float(row["true_dice"]) for row in table()[:2]]
    shutil.rmtree("out")
    for name in NAMES:
        paths = save_series(image_of(units(name), direction=TILTED), Path("scans", name))
    paths[0].write_bytes(paths[0].read_bytes()[:-9])
    outcome = rbqe_cli(*RUN, "scans", "--truth", "Task")
    assert outcome.code == 1 and "cut short" in outcome.err
    assert [float(row["true_dice"]) for row in table()] == expected
    assert FrameLookup(Path("out/scores.csv")).volume(table()[0]).has_image
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    everything = b"".join([*contents, f"{files}{outcome.out}{outcome.err}".encode()])
    assert len(files) > 8 and not [secret for secret in SECRETS if secret.encode() in everything]


def test_a_wrong_window_is_refused_before_any_work(rbqe_cli):
    outcome = rbqe_cli(*NO_WINDOW, "Task/imagesTr", "--window", "40,400")
    assert outcome.code == 1 and outcome.err.count("LOW:HIGH") == 1 and not Path("out").exists()


def test_hippocampus_is_read_from_its_folder_as_it_is(rbqe_cli, shared_data):
    truth = sitk.ReadImage(shared_data / "Hippocampus/labelsTr/hippocampus_003.nii.gz")
    save(sitk.DICOMOrient(truth, "PIL"), Path("right/hippocampus_003.mha"))
    save(truth, Path("right/hippocampus_004.mha"))
    outcome = rbqe_cli("score", "--primary", "right", "--truth", shared_data / "Hippocampus", "--out", "out/scores.csv")
    assert [row["true_dice:2"][:1] for row in table()] == ["1", ""] and "another patient's" in outcome.err


def test_run_takes_a_data_set_for_its_images(rbqe_cli):
    assert rbqe_cli(*RUN, "Task", "--truth", "Task").code == 0
    assert [row["image"] for row in table()] == [f"{name}_0000" for name in NAMES]


def test_volumes_given_one_by_one_make_one_run(rbqe_cli):
    save_series(image_of(units("case_3"), direction=TILTED), Path("case_3"))
    for name in NAMES[:2]:
        shutil.copy(f"Task/imagesTr/{name}_0000.nii.gz", f"{name}.nii.gz")
    Path("people.csv").write_text("image,group\ncase_1.nii.gz,A\ncase_2.nii.gz,A\ncase_3,B\n")
    assert (
        rbqe_cli(*RUN, "case_1.nii.gz", "case_2.nii.gz", "case_3", "--truth", "Task", "--groups", "people.csv").code
        == 0
    )
    assert [(row["image"], row["group"]) for row in table()] == list(zip(NAMES, "AAB", strict=True))
    lookup = FrameLookup(Path("out/scores.csv"))
    assert all(row["true_dice"] and lookup.volume(row).has_image for row in table())
    outcome = rbqe_cli(*RUN, *Path("case_3").iterdir())
    assert outcome.code == 1 and "Give that folder" in outcome.err and SECRETS[3] not in outcome.err


def test_soft_takes_grey_levels_for_probabilities(rbqe_cli):
    grey = np.random.default_rng(0).integers(0, 256, (9, 14, 17), dtype=np.uint8)
    save(grey, Path("a.nii.gz"))
    assert rbqe_cli("score", "--primary", "a.nii.gz", "--soft", "--out", "out/scores.csv").code == 0
    assert float(table()[0]["confidence"]) == pytest.approx(grey[grey > 127].mean() / 255, 1e-5)


def test_a_gate_knows_whether_it_was_calibrated_on_volumes(rbqe_cli):
    for number in range(12):
        for folder, shift in (("Task/labelsTr", 0), ("mine", number % 4), ("other", 0)):
            save(np.roll(label_map(number), shift, axis=2), Path(f"{folder}/more_{number}.nii.gz"))
    rbqe_cli(*SCORE)
    assert rbqe_cli("calibrate", "out/scores.csv", "--review-share", 0.3, "--out", "gate.json").code == 0
    assert rbqe_cli("verify", "gate.json", "out/scores.csv").code == 0
    outcome = rbqe_cli(*SCORE, "--gate", "gate.json")
    assert {row["verdict"] for row in table()} == {"accept", "review"} and outcome.code == 0
    rbqe.Gate(cutoff=0.5, referees=["other"], calibrated_on={"frames": 100}).save("flat.json")
    refused = rbqe_cli(*SCORE, "--gate", "flat.json")
    assert (refused.code, "with 2D frames, so it cannot be used with volumes" in refused.err) == (1, True)
