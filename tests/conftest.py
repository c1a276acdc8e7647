import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from rbqe.cli.main import main
from rbqe.signals.catalog import temporary_signals

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # No test may reach a developer's W&B account, or read their data.
    os.environ["WANDB_MODE"] = "offline"
    os.environ["WANDB_BASE_URL"] = "http://127.0.0.1:9"
    for name in ("WANDB_API_KEY", "RBQE_DATA"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def stays_on_this_machine():
    """Refuses every look-up and connection beyond loopback, and fails the run if a library swallowed the refusal."""
    attempts, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def require_loopback(host):
        if host not in (None, "localhost", "127.0.0.1", "::1", socket.gethostname()):
            attempts.append((host, os.environ.get("PYTEST_CURRENT_TEST")))
            raise OSError(f"a test tried to reach {host}")

    def guarded_look_up(host, *rest, **named):
        require_loopback(host)
        return look_up(host, *rest, **named)

    def guarded_connect(self, address):
        if isinstance(address, tuple):
            require_loopback(address[0])
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded_look_up)
        patch.setattr(socket.socket, "connect", guarded_connect)
        yield
    assert not attempts


@pytest.fixture(scope="session", autouse=True)
def own_conversions(tmp_path_factory):
    """A converted model from an earlier run would hide a fault in the conversion."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RBQE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def small_pages():
    """A report's further views take seconds, and the tests of the page ask for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rbqe.report.page.choices.MOST_VIEWS", 3)
        yield


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs the real {name} in ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def shared_data():
    return _shared("data")


@pytest.fixture(scope="session")
def shared_models():
    return _shared("models")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def rbqe_cli(capsys):
    """Run the `rbqe` command in this process: `rbqe_cli("score", "--primary", folder, ...)`.

    A test may name its own `--out` after its file's usual arguments, whose `--out` is then left off.
    """

    def run(*arguments):
        words = [str(argument) for argument in arguments]
        if words.count("--out") > 1:
            usual = words.index("--out")
            del words[usual : usual + 2]
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(words)
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    """A machine that cannot reach the model hub and has nothing of it cached."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty-hub"))


@pytest.fixture(autouse=True)
def own_signals_are_forgotten():
    with temporary_signals():
        yield
