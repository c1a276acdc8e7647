"""A sweep on another launcher. Its jobs run at once, and share one cache."""

import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.parametrize(("launcher", "package"), [("processes", "submitit"), ("ray_local", "ray")])
def test_the_results_equal_the_serial_ones_and_the_summary_comes_once(evaluate, tmp_path, launcher, package):
    if not find_spec("hydra_plugins") or not find_spec(f"hydra_plugins.hydra_{package}_launcher"):
        pytest.skip(f"needs the optional package hydra-{package}-launcher")
    sweep = "-m", "referee=segformer,unetpp", "tta=true"
    assert evaluate(*sweep, f"cache_dir={tmp_path}/serial-cache", into="serial").code == 0
    command = [sys.executable, "-m", "rbqe", *evaluate.arguments(*sweep, f"hydra/launcher={launcher}")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("report.html") == 1
    for table in ("scores.csv", "metrics.csv", "comparisons.csv"):
        assert (tmp_path / "sweep" / table).read_bytes() == (tmp_path / "serial" / table).read_bytes()
