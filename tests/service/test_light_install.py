"""What works with the light install's packages alone. `.ci/check-install` does the same in a real environment."""

import csv
import subprocess

import pytest

from tests.service.bundles import png, toy_bundle, toy_frame
from tests.service.light import absent_modules, light_python, light_rbqe

MONITOR = """
import numpy, rbqe
print(rbqe.Monitor.load("bundle")(numpy.full((48, 64, 3), 255, numpy.uint8)).verdict)
"""


def run(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_light_install_has_none_of_the_heavy_packages():
    assert {"torch", "ultralytics", "hydra", "pandas", "scipy", "onnx", "openvino"} <= set(absent_modules())


def test_a_bundle_runs_through_run_and_monitor(tmp_path):
    toy_bundle(tmp_path)
    (tmp_path / "frames").mkdir()
    for shift in (0, 15):
        (tmp_path / "frames" / f"{shift}.png").write_bytes(png(toy_frame(shift)))
    outcome = run([*light_rbqe(), "run", "frames", "--bundle", "bundle", "--out", "results"], tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    with (tmp_path / "results" / "scores.csv").open(encoding="utf-8-sig") as table:
        assert [row["verdict"] for row in csv.DictReader(table)] == ["accept", "review"]
    outcome = run(light_python(MONITOR), tmp_path)
    assert outcome.stdout == "accept\n", outcome.stderr


@pytest.mark.parametrize(
    "command",
    [
        "fit --validation frames --out bundle",
        "train model=unetpp",
        "analyze scores.csv --out study",
        "run a.png --primary best.pt --referee other.pt --out results",
    ],
)
def test_anything_else_says_in_one_message_what_to_install(tmp_path, command):
    for name in ("best.pt", "other.pt", "a.png"):
        (tmp_path / name).write_bytes(png(toy_frame()))
    outcome = run([*light_rbqe(), *command.split()], tmp_path)
    assert outcome.returncode == 1 and "Traceback" not in outcome.stderr
    assert outcome.stderr.count("`pip install .`") == 1, outcome.stderr
