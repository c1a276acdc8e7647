from pathlib import Path

import pytest

import rbqe
from rbqe.pipeline import parallel
from rbqe.scores.read import read_scores
from rbqe.signals.catalog import SIGNALS, temporary_signals
from tests.made_up_files import disc, frame_of, read_rows, save_all

PLUGIN = """
import rbqe

@rbqe.signal(better="lower")
def area_gap(primary, referee):
    return abs(int(primary.mask.sum()) - int(referee.mask.sum()))
"""
RADII = (25, 24, 15)
GAPS = [int(disc().sum() - disc(radius=radius).sum()) for radius in RADII]
SCORE = ("score", "--primary", "mine", "--referee", "second", "--out", "scores.csv")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_signals.py").write_text(PLUGIN)
    save_all(tmp_path / "mine", {f"{number}.png": disc() for number in range(3)})
    save_all(tmp_path / "second", {f"{number}.png": disc(radius=radius) for number, radius in enumerate(RADII)})


@pytest.mark.parametrize(("plugin", "processes"), [("my_signals", False), ("my_signals.py", True)])
def test_a_plug_in_gets_its_column_which_is_read_later_without_it(rbqe_cli, monkeypatch, plugin, processes):
    if processes:
        monkeypatch.setattr(parallel, "ITEMS_THAT_REPAY_A_PROCESS", 1)
        monkeypatch.setattr(parallel.cv2, "getNumberOfCPUs", lambda: 2)
    with temporary_signals():
        assert rbqe_cli(*SCORE, "--plugin", plugin).code == 0
    assert list(read_scores([Path("scores.csv")])["area_gap"]) == GAPS
    assert (SIGNALS["area_gap"].higher_is_better, SIGNALS["area_gap"].function) == (False, None)


def test_it_drives_a_gate_and_a_stored_gate_never_loads_it(rbqe_cli):
    with temporary_signals():
        exec(PLUGIN, {"__name__": "typed"})
        gate = rbqe.Gate(signal="area_gap", cutoff=200, referees=["second"])
        gate.save("gate.json")
        seen = rbqe.Monitor(lambda _: disc(), lambda _: disc(radius=15), gate)(frame_of(disc(), disc()))
    assert (seen.verdict, seen.score, seen.gate_score) == ("review", GAPS[2], -GAPS[2])
    assert "--plugin" in rbqe_cli(*SCORE, "--gate", "gate.json").err
    assert rbqe_cli(*SCORE, "--gate", "gate.json", "--plugin", "my_signals").code == 0
    assert [row["verdict"] for row in read_rows(Path("scores.csv"))] == ["accept", "accept", "review"]


@pytest.mark.parametrize("value", ["1 / 0", "float('nan')", "'high'"])
def test_a_signal_that_fails_sends_its_frame_to_review(rbqe_cli, value):
    Path("my_signals.py").write_text(PLUGIN.replace("return ", f"return {value} if referee.mask.sum() < 1000 else "))
    rbqe.Gate(cutoff=0.1, referees=["second"]).save("gate.json")
    outcome = rbqe_cli(*SCORE, "--gate", "gate.json", "--plugin", "my_signals")
    assert (outcome.code, "The signal area_gap" in outcome.err) == (1, True)
    assert [row["reason"] for row in read_rows(Path("scores.csv"))] == ["agree", "agree", "error"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "declares no signal"),
        ("import nowhere", "ModuleNotFoundError"),
        (PLUGIN.replace("lower", "low"), "`higher` or `lower`"),
        (PLUGIN.replace("area_gap", "agreement_dice"), "built-in signal"),
        (PLUGIN.replace("area_gap", "true_dice"), "for something else"),
        (PLUGIN.replace("referee):", "referee, image):"), "asks for 'image'"),
    ],
)
def test_a_faulty_plug_in_gets_one_message(rbqe_cli, source, message):
    Path("my_signals.py").write_text(source)
    outcome = rbqe_cli(*SCORE, "--plugin", "my_signals")
    assert (outcome.code, message in outcome.err) == (1, True)
