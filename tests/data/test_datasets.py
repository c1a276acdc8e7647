import csv
import shutil

import pytest

from rbqe.core.errors import InputError
from rbqe.data.datasets.known import known_dataset, sequence_group
from rbqe.data.datasets.layouts import find_dataset, open_dataset
from rbqe.data.datasets.phantoms import phantom
from rbqe.data.datasets.selection import DataSelection
from rbqe.data.io.images import write_image
from tests.phantom_sets import write_set

PAPERS = ["CVC-ClinicDB", "CVC-ColonDB", "ETIS-LaribPolypDB", "CVC-300"]


@pytest.mark.parametrize(
    ("name", "folder", "images", "masks"),
    [
        ("Kvasir-SEG", "Kvasir-SEG", "images", "masks"),
        ("Kvasir-SEG", "kvasir-seg/Kvasir-SEG", "images", "masks"),
        ("CVC-ClinicDB", "CVC-ClinicDB", "Original", "Ground Truth"),
        ("CVC-ClinicDB", "CVC-ClinicDB/PNG", "Original", "Ground Truth"),
        ("CVC-ColonDB", "TestDataset/CVC-ColonDB", "images", "masks"),
        ("ETIS-LaribPolypDB", "ETIS-LaribPolypDB", "ETIS-LaribPolypDB", "Ground Truth"),
        ("ETIS-LaribPolypDB", "TestDataset/ETIS", "images", "masks"),
    ],
)
def test_each_packaging_is_found(tmp_path, name, folder, images, masks):
    write_set(tmp_path / folder, 3, images=images, masks=masks)
    dataset = find_dataset(tmp_path, name)
    assert dataset.name == name
    assert [sample.image for sample in dataset.samples] == ["1", "2", "3"]
    assert (dataset.samples[1].read()[1] == phantom((7, 2), 0, 0)[1]).all()
    assert f"{name} is partial: 3 of" in dataset.notices[0]


def test_the_real_sets_are_whole_and_the_partial_one_is_named(shared_data):
    data = DataSelection(str(shared_data), "Kvasir-SEG", PAPERS).test_data()
    assert [len(dataset.samples) for dataset in data.datasets] == [612, 380, 20, 60]
    assert data.notices[0] == "ETIS-LaribPolypDB is partial: 20 of 196 frames."


@pytest.mark.parametrize("name", ["CVC-ClinicDB", "CVC-ColonDB"])
def test_the_distributed_files_hold_what_the_repackaged_ones_do(shared_data, name):
    repackaged = {sample.image: sample for sample in find_dataset(shared_data, name).samples}
    samples = find_dataset(shared_data / "as-distributed", name).samples
    assert len(samples) >= 2
    for sample in samples:
        (frame, truth), (other_frame, other_truth) = sample.read(), repackaged[sample.image].read()
        assert sample.group == repackaged[sample.image].group
        assert abs(frame.astype(int) - other_frame).mean() < 3
        assert (truth != other_truth).mean() < 0.001


def test_groups_equal_those_of_the_papers_authors(shared_data):
    rows = list(csv.DictReader((shared_data / "authors-scores.csv").read_text().splitlines()))
    assert [sequence_group(known_dataset(row["dataset"]), row["image"]) for row in rows] == [r["group"] for r in rows]


def test_own_groups_come_from_sub_folders_or_from_a_table(tmp_path):
    write_set(tmp_path / "ward", 2, name="patient {}/frame")
    assert [sample.group for sample in open_dataset(tmp_path / "ward").samples] == ["ward/patient 1", "ward/patient 2"]
    (tmp_path / "ward" / "groups.csv").write_text("image;group\npatient 1/frame.png;A\npatient 2/frame;A\n")
    assert [sample.group for sample in open_dataset(tmp_path / "ward").samples] == ["A", "A"]


def test_a_data_dir_that_is_one_set_serves_for_training_and_testing(tmp_path):
    selection = DataSelection(str(write_set(tmp_path / "ward", 3)), "Kvasir-SEG", PAPERS)
    assert selection.training_set().name == "ward"
    assert [dataset.name for dataset in selection.test_data().datasets] == ["ward"]


def test_missing_sets_and_unpaired_files_are_named(tmp_path):
    write_set(tmp_path / "CVC-300", 3)
    (tmp_path / "CVC-300/masks/2.png").unlink()
    notices = " ".join(DataSelection(str(tmp_path), "Kvasir-SEG", PAPERS).test_data().notices)
    assert "CVC-ColonDB is missing" in notices
    assert "has 1 file with no partner" in notices
    with pytest.raises(InputError, match="no data set CVC-3000"):
        DataSelection(str(tmp_path), "Kvasir-SEG", ["CVC-300", "CVC-3000"]).test_data()
    with pytest.raises(InputError, match="rbqe data download Kvasir-SEG"):
        DataSelection(str(tmp_path), "Kvasir-SEG").training_set()
    shutil.rmtree(tmp_path / "CVC-300/masks")
    with pytest.raises(InputError, match="no frame with a mask"):
        find_dataset(tmp_path, "CVC-300")


def test_a_sample_is_seeded_and_stated(tmp_path):
    write_set(tmp_path / "ward", 10)
    first, second = (DataSelection(str(tmp_path), "", "ward", sample=4).test_data() for _ in range(2))
    assert first == second
    assert len(first.datasets[0].samples) == 4
    assert "sample of 4 of the 10 frames" in first.notices[-1]


def test_a_mask_of_another_aspect_ratio_is_named(tmp_path):
    write_set(tmp_path, 1)
    write_image(tmp_path / "masks/1.png", phantom((1,), 0, 0)[1][:, :100])
    with pytest.raises(InputError, match=r"1\.png.*aspect ratio"):
        open_dataset(tmp_path).samples[0].read()
