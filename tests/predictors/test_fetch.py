import hashlib
import os
import subprocess
import sys

import pytest

from rbqe.core.errors import MissingWeightsError
from rbqe.predictors.weights.fetch import PUBLISHED, PublishedFile, check_weights, find_weights
from tests.file_server import serve

NAME = "yolov8n-seg.pt"


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Point the published file at a server on loopback."""
    monkeypatch.setenv("RBQE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.chdir(tmp_path)
    checksum = f"sha256:{hashlib.sha256(b'weights').hexdigest()}"
    return lambda address: monkeypatch.setitem(PUBLISHED, NAME, PublishedFile(f"{address}/w", checksum, "7 B"))


def test_published_weights_are_downloaded_once_and_the_check_downloads_nothing(publish):
    with serve({"/w": b"weights"}) as (address, requests):
        publish(address)
        assert check_weights(NAME) == "to download"
        assert find_weights(NAME).read_bytes() == find_weights(NAME).read_bytes() == b"weights"
        assert check_weights(NAME) == "at hand"
    assert requests == ["HEAD /w", "GET /w"]


@pytest.mark.parametrize("function", [check_weights, find_weights])
def test_weights_that_cannot_be_had_name_the_cause_the_command_and_the_setting(publish, function):
    with serve({}) as (address, _):
        publish(address)
        with pytest.raises(MissingWeightsError, match=rf"(?s)status 404.*curl -L -o {NAME} {address}/w.*my\.weights="):
            function(NAME, "my.weights")


def test_changed_weights_are_not_kept(publish):
    with serve({"/w": b"other weights"}) as (address, _):
        publish(address)
        with pytest.raises(MissingWeightsError, match="checksum"):
            find_weights(NAME)
        assert check_weights(NAME) == "to download"


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        (NAME, "curl"),
        ("nvidia/mit-b0", "hf download nvidia/mit-b0"),
        ("smp-hub/resnet34.imagenet", "model.weights=timm/resnet34.a1_in1k"),
        ("weights/mistyped.pth", "no weights at weights/mistyped.pth"),
    ],
)
def test_an_offline_machine_is_told_how_to_get_the_weights(no_hub, source, remedy):
    with pytest.raises(MissingWeightsError, match=remedy):
        check_weights(source)


def test_the_check_works_in_a_fresh_process_without_torch(tmp_path):
    code = f"""
import sys
from rbqe.predictors.weights.fetch import MissingWeightsError, check_weights
try:
    check_weights("{NAME}")
except MissingWeightsError:
    print("torch" in sys.modules)"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "RBQE_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "False"
