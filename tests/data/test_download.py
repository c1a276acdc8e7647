import hashlib
import shutil
import ssl
import subprocess

import pytest

from rbqe.data.io.download import DownloadError, download, require_reachable
from tests.file_server import serve

CONTENT = b"weights" * 100
SHA256, MD5 = (f"{kind}:{hashlib.new(kind, CONTENT).hexdigest()}" for kind in ("sha256", "md5"))


@pytest.fixture(scope="module")
def incomplete_chain(tmp_path_factory):
    """A server's TLS settings, with a certificate whose issuer the server does not send."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make certificates")
    folder = tmp_path_factory.mktemp("certificates")
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for options in (
        "-subj /CN=issuer -keyout issuer.key -out issuer.pem",
        "-subj /CN=127.0.0.1 -keyout server.key -out server.pem -CA issuer.pem -CAkey issuer.key",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem", folder / "server.key")
    return tls


@pytest.mark.parametrize("checksum", [SHA256, MD5])
def test_a_file_is_downloaded_once(tmp_path, checksum):
    with serve({"/a": CONTENT}) as (address, requests):
        for _ in range(2):
            assert download(f"{address}/a", checksum, tmp_path / "new/a").read_bytes() == CONTENT
    assert requests == ["GET /a"]


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"files": {}}, "HTTP status 404"),
        ({"files": {"/a": b"<html>Please log in"}}, "expected checksum"),
        ({"files": {"/a": CONTENT[:10]}, "missing_bytes": 690}, "connection broke"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(tmp_path, server, cause):
    with serve(**server) as (address, _), pytest.raises(DownloadError, match=cause):
        download(f"{address}/a", SHA256, tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_an_incomplete_chain_is_accepted_only_for_a_file_with_the_right_sha256(tmp_path, incomplete_chain):
    with serve({"/a": CONTENT, "/forged": b"forged"}, incomplete_chain) as (address, _):
        with pytest.raises(DownloadError, match="certificate was rejected"):
            download(f"{address}/a", MD5, tmp_path / "a")
        with pytest.raises(DownloadError, match="expected checksum"):
            download(f"{address}/forged", SHA256, tmp_path / "a")
        with pytest.raises(DownloadError, match="HTTP status 404"):
            download(f"{address}/absent", SHA256, tmp_path / "a")
        assert not list(tmp_path.iterdir())
        assert download(f"{address}/a", SHA256, tmp_path / "a").read_bytes() == CONTENT


def test_reachability_is_asked_without_a_download():
    with serve({"/a": CONTENT}) as (address, requests):
        require_reachable(f"{address}/a")
        with pytest.raises(DownloadError, match="HTTP status 404"):
            require_reachable(f"{address}/b")
    assert requests == ["HEAD /a", "HEAD /b"]
    with pytest.raises(DownloadError, match="refused"):
        require_reachable(f"{address}/a")
