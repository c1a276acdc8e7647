import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rbqe.core.hashing import file_sha256
from rbqe.workflows.data import download as data_download
from tests.phantom_sets import snapshot, write_set


@pytest.fixture
def mirror(tmp_path):
    """The address of a small archive in Kvasir-SEG's layout, and its checksum."""
    write_set(tmp_path / "packed" / "Kvasir-SEG", 3)
    shutil.make_archive(str(tmp_path / "site" / "kvasir-seg"), "zip", tmp_path / "packed")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/kvasir-seg.zip", file_sha256(tmp_path / "site/kvasir-seg.zip")
        server.shutdown()


def test_download_fetches_kvasir_once_and_explains_the_others(rbqe_cli, mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(data_download, "KVASIR_URL", mirror[0])
    monkeypatch.setattr(data_download, "KVASIR_SHA256", mirror[1])
    monkeypatch.setenv("RBQE_DATA", str(tmp_path / "data"))
    first = rbqe_cli("data", "download")
    assert first.code == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["Kvasir-SEG"]
    assert first.out.count("page:") == first.out.count("terms:") == first.out.count("layout:") == 5
    assert "already here, with 3 of 1000" in rbqe_cli("data", "download", "kvasir-seg").out
    assert "3 of 1000 frames" in rbqe_cli("data", "list").out


@pytest.mark.parametrize(("ending", "cause"), [("", "SHA256"), (".gone", "404")])
def test_a_failed_download_leaves_nothing(rbqe_cli, mirror, tmp_path, ending, cause):
    result = rbqe_cli("data", "download", "Kvasir-SEG", "--data-dir", tmp_path / "data", "--url", mirror[0] + ending)
    assert result.code == 1
    assert cause in result.err
    assert not list((tmp_path / "data").iterdir())


def test_check_reports_counts_unpaired_files_duplicates_overlap_and_damage(rbqe_cli, tmp_path):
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
    for finding in ("Kvasir-SEG: 4 of 1000", "repeated are 1, 2", "4.png", "5.png", "also in Kvasir-SEG: 3"):
        assert finding in result.out
    assert "CVC-300: missing" in result.out
    assert snapshot(tmp_path) == before


def test_wrong_names_and_paths_get_one_message(rbqe_cli, tmp_path):
    assert "Choose from" in rbqe_cli("data", "download", "ImageNet", "--data-dir", tmp_path).err
    assert "no folder" in rbqe_cli("data", "check", tmp_path / "absent").err
    assert "holds no data set" in rbqe_cli("data", "check", tmp_path).err
