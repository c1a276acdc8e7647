import shutil
from pathlib import Path

import pytest

from rbqe.core.hashing import file_sha256
from rbqe.workflows.data import download as data_download
from tests.file_server import serve
from tests.phantom_sets import snapshot, write_set

TEST_SETS = ["CVC-300", "CVC-ClinicDB", "CVC-ColonDB", "ETIS-LaribPolypDB"]


def zipped(folder, name):
    return Path(shutil.make_archive(str(folder.with_name(name)), "zip", folder))


def folders(data):
    return sorted(path.name for path in data.iterdir())


@pytest.fixture
def kvasir(tmp_path, monkeypatch):
    """A small archive in Kvasir-SEG's layout, whose checksum counts as the official one."""
    archive = zipped(write_set(tmp_path / "packed" / "Kvasir-SEG", 3).parent, "kvasir-seg")
    monkeypatch.setattr(data_download, "KVASIR_SHA256", file_sha256(archive))
    return archive


@pytest.fixture(autouse=True)
def mirror(kvasir, monkeypatch):
    with serve({"/kvasir-seg.zip": kvasir.read_bytes(), "/other.zip": b"a login page"}) as (address, requests):
        monkeypatch.setattr(data_download, "KVASIR_URL", f"{address}/kvasir-seg.zip")
        yield address, requests


def test_download_fetches_kvasir_once_and_explains_the_others(rbqe_cli, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("RBQE_DATA", str(tmp_path / "data"))
    first = rbqe_cli("data", "download")
    assert first.code == 0
    assert folders(tmp_path / "data") == ["Kvasir-SEG"]
    assert first.out.count("page:") == first.out.count("terms:") == first.out.count("layout:") == 5
    assert first.out.count("PraNet") == first.out.count("--archive TestDataset.zip") == 1
    assert "already here, with 3 of 1000" in rbqe_cli("data", "download", "kvasir-seg").out
    assert "3 of 1000 frames" in rbqe_cli("data", "list").out
    assert mirror[1] == ["GET /kvasir-seg.zip"]


@pytest.mark.parametrize(("file", "cause"), [("other.zip", "checksum"), ("gone.zip", "404")])
def test_a_failed_download_says_why_leaves_nothing_and_goes_on(rbqe_cli, mirror, tmp_path, file, cause):
    result = rbqe_cli("data", "download", "--data-dir", tmp_path / "data", "--url", f"{mirror[0]}/{file}")
    assert result.code == 1
    assert cause in result.err
    assert "--archive kvasir-seg.zip" in result.err
    assert all(f"{name}: missing" in result.out for name in TEST_SETS)
    assert not folders(tmp_path / "data")


def test_saved_archives_are_unpacked_and_a_damaged_one_stops_no_other(rbqe_cli, kvasir, mirror, tmp_path):
    for name in (*TEST_SETS, "Kvasir"):
        write_set(tmp_path / "pranet" / "TestDataset" / name, 2)
    whole_clinic = write_set(tmp_path / "clinic", 4, images="Original", masks="Ground Truth")
    (tmp_path / "cut.zip").write_bytes(kvasir.read_bytes()[:1000])
    archives = [tmp_path / "cut.zip", kvasir, zipped(whole_clinic, "CVC-ClinicDB"), zipped(tmp_path / "pranet", "Test")]
    result = rbqe_cli("data", "download", "--data-dir", tmp_path / "data", *(f"--archive={path}" for path in archives))
    assert (result.code, mirror[1]) == (1, [])
    assert "cut.zip cannot be unpacked" in result.err
    assert folders(tmp_path / "data") == [*TEST_SETS, "Kvasir-SEG"]
    assert "CVC-ClinicDB: added, with 4 of 612" in result.out
    assert "PraNet" not in result.out


def test_a_saved_kvasir_archive_must_be_the_official_one(rbqe_cli, tmp_path):
    altered = zipped(write_set(tmp_path / "altered" / "Kvasir-SEG", 2).parent, "again")
    result = rbqe_cli("data", "download", "--data-dir", tmp_path / "data", "--archive", altered)
    assert (result.code, "not the official archive" in result.err, folders(tmp_path / "data")) == (1, True, [])


def test_an_unusable_folder_stops_no_other_set(rbqe_cli, tmp_path):
    (tmp_path / "data" / "CVC-ColonDB").mkdir(parents=True)
    result = rbqe_cli("data", "download", "CVC-ColonDB", "Kvasir-SEG", "--data-dir", tmp_path / "data")
    assert (result.code, "CVC-ColonDB" in result.err) == (1, True)
    assert "Kvasir-SEG: added" in result.out


def test_check_reports_counts_unpaired_files_duplicates_overlap_and_damage(rbqe_cli, tmp_path):
    tmp_path /= "data"
    write_set(tmp_path / "Kvasir-SEG", 4, seed=1)
    ward = write_set(tmp_path / "ward", 5, seed=2)
    clean = rbqe_cli("data", "check", tmp_path)
    assert clean.code == 0
    assert "No frame of Kvasir-SEG" in clean.out
    shutil.copy(ward / "images/1.png", ward / "images/2.png")
    shutil.copy(tmp_path / "Kvasir-SEG/images/1.png", ward / "images/3.png")
    (ward / "masks/4.png").unlink()
    (ward / "images/5.png").write_bytes(b"not a picture")
    before = snapshot(tmp_path)
    result = rbqe_cli("data", "check", "--data-dir", tmp_path)
    assert result.code == 1
    for finding in ("Kvasir-SEG: 4 of 1000", "repeated are 1, 2", "4.png", "5.png", "with Kvasir-SEG: 3"):
        assert finding in result.out
    assert "CVC-300: missing" in result.out
    assert snapshot(tmp_path) == before


def test_wrong_names_and_paths_get_one_message(rbqe_cli, tmp_path):
    assert "Choose from" in rbqe_cli("data", "download", "ImageNet", "--data-dir", tmp_path).err
    assert "no folder" in rbqe_cli("data", "check", tmp_path / "absent").err
    (tmp_path / "empty").mkdir()
    assert "holds no data set" in rbqe_cli("data", "check", tmp_path / "empty").err
