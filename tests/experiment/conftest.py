import contextlib
import io
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from rbqe.core.console import command_line
from rbqe.experiment.demo import run_demo
from rbqe.pipeline.sources.network import NetworkSource
from tests.experiment.tiny_models import write_models
from tests.experiment.wandb_server import WandbServer
from tests.phantom_sets import write_set


@dataclass
class Demo:
    out: Path
    sweep: Path
    printed: str
    passes: list


def count_passes(patch):
    """The (model, data set, image) of every forward pass from now on."""
    passes, latest, masks, predict = [], {}, NetworkSource.masks, NetworkSource.predict

    def noted(self, case, *rest):
        latest[self.name] = case.dataset, case.image
        return masks(self, case, *rest)

    def counted(self, *arguments, **named):
        passes.append((self.name, *latest.get(self.name, ("", ""))))
        return predict(self, *arguments, **named)

    patch.setattr(NetworkSource, "masks", noted)
    patch.setattr(NetworkSource, "predict", counted)
    return passes


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One whole `rbqe demo`. Tests that use it are in the xdist group `demo`, so that it runs once."""
    out, printed = tmp_path_factory.mktemp("demo"), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
    ):
        passes = count_passes(patch)
        with contextlib.suppress(SystemExit), command_line():
            run_demo(out)
    assert "Error: " not in printed.getvalue()
    [sweep] = (out / "evaluate" / "demo").iterdir()
    return Demo(out, sweep, printed.getvalue(), passes)


@pytest.fixture
def passes(monkeypatch):
    return count_passes(monkeypatch)


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a small sweep's time, and the demo's tests cover them."""
    monkeypatch.setattr("rbqe.workflows.analyze.write_report", lambda *_, **__: None)


@pytest.fixture
def evaluate(rbqe_cli, no_hub, tmp_path):
    """`rbqe evaluate` with tiny models on a few frames of a user's own, and a cache of its own."""
    data = write_set(tmp_path / "Ward 7", 6, shift=1.0, name="patient-{}/private-frame")
    models = write_models(tmp_path / "models", dataset="St Anne")

    def arguments(*settings, into="sweep"):
        places = [f"data_dir={data}", f"models_dir={models}", f"output_dir={tmp_path}"]
        places += [f"hydra.{mode}.dir={tmp_path / into}" for mode in ("run", "sweep")]
        return ["evaluate", "profile=cpu", "logger=none", "tta=false", "backend=onnxruntime", *places, *settings]

    def run(*settings, into="sweep"):
        return rbqe_cli(*arguments(*settings, into=into))

    run.data, run.models, run.arguments = data, models, arguments
    return run


@pytest.fixture(scope="session")
def _wandb_server():
    with WandbServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def service(_wandb_server, monkeypatch, tmp_path):
    """A new user's W&B: no login and no settings, but for the address of a stand-in server."""
    import wandb

    wandb.teardown()
    for name in [name for name in os.environ if name.startswith("WANDB_") and name != "WANDB_ERROR_REPORTING"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_BASE_URL", _wandb_server.url)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.chdir(tmp_path)
    _wandb_server.reset()
    yield _wandb_server
    wandb.teardown()
