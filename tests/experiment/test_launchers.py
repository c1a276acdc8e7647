"""A sweep on another launcher. Its jobs run at once, and share one cache."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from rbqe.signals.catalog import temporary_signals

PLUGIN = Path(__file__).parents[2] / "examples/own_signal/hausdorff.py"


@pytest.mark.parametrize(("launcher", "package"), [("processes", "submitit"), ("ray_local", "ray")])
def test_the_results_equal_the_serial_ones_and_the_summary_comes_once(
    evaluate, no_figures, tmp_path, launcher, package
):
    if not find_spec("hydra_plugins") or not find_spec(f"hydra_plugins.hydra_{package}_launcher"):
        pytest.skip(f"needs the optional package hydra-{package}-launcher")
    sweep = "-m", "referee=segformer,unetpp", "tta=true", f"plugins=['{PLUGIN.as_posix()}']"
    with temporary_signals():
        assert evaluate(*sweep, f"cache_dir={tmp_path}/serial-cache", into="serial").code == 0
    command = [sys.executable, "-m", "rbqe", *evaluate.arguments(*sweep, f"hydra/launcher={launcher}")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("report.html") == 1
    assert ("*_log.err under" in result.stderr) == bool(list(tmp_path.glob("sweep/.submitit/*/*_log.err")))
    assert pd.read_csv(tmp_path / "sweep/scores.csv").hausdorff.notna().all()
    for table in ("scores.csv", "metrics.csv", "comparisons.csv"):
        assert (tmp_path / "sweep" / table).read_bytes() == (tmp_path / "serial" / table).read_bytes()
