import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

import pytest

from rbqe.core.console import command_line
from rbqe.experiment.demo import run_demo
from rbqe.pipeline.sources.network import NetworkSource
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

    def counted(self, *arguments):
        passes.append((self.name, *latest.get(self.name, ("", ""))))
        return predict(self, *arguments)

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
def evaluate(demo, rbqe_cli, tmp_path):
    """`rbqe evaluate` with the demo's models on a few frames of a user's own, and a cache of its own."""
    data = write_set(tmp_path / "Ward 7", 6, shift=1.0, name="patient-{}/private-frame")

    def arguments(*settings, into="sweep"):
        places = [f"data_dir={data}", f"models_dir={demo.out}/models/demo/seed-1", f"output_dir={tmp_path}"]
        places += [f"hydra.{mode}.dir={tmp_path / into}" for mode in ("run", "sweep")]
        return ["evaluate", "profile=cpu", "logger=none", "tta=false", *places, *settings]

    def run(*settings, into="sweep"):
        return rbqe_cli(*arguments(*settings, into=into))

    run.data, run.arguments = data, arguments
    return run
