"""The bundle and the gates of release 976fe1d give the verdicts that they gave, and keep their promises. SYNTHETIC."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import rbqe
from rbqe.data.io.images import read_frame
from rbqe.pipeline.bundle import Bundle
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from tests.released.synthetic import FIT, GATES, write_bundle_inputs, write_new_frames

RELEASE = Path(__file__).parent / "976fe1d"
NUMBERS = ["gate_score", "estimated_dice", "estimated_dice_low", "estimated_dice_high"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "stored"))
    write_new_frames()


def assert_as_released(now, name="bundle"):
    then = pd.read_csv(f"verdicts/{name}/scores.csv")
    assert set(then["verdict"]) == {"accept", "review"}
    assert now[["verdict", "reason"]].to_numpy().tolist() == then[["verdict", "reason"]].to_numpy().tolist()
    # Another CPU may round a pixel at the edge of a mask the other way.
    pd.testing.assert_frame_equal(now[NUMBERS], then[NUMBERS], atol=0.02)


def new_frames():
    return [Path(f"new/images/{image}.png") for image in pd.read_csv("verdicts/bundle/scores.csv")["image"]]


@pytest.mark.parametrize("path", ["bundle/gate.json", *(f"gates/{name}.json" for name in GATES)])
def test_a_gate_keeps_its_promise_also_when_saved_again_and_loses_it_when_edited(path):
    gate, fields = rbqe.Gate.load(path), json.loads(Path(path).read_text())
    assert (gate.cutoff, gate.promise.model_dump(exclude_unset=True), gate.void_promise) == (
        fields["cutoff"],
        fields["promise"],
        None,
    )
    assert gate.promise.bound == "certified" and not gate.sealed_late
    gate.save("again.json")
    assert rbqe.Gate.load("again.json") == gate
    Path(path).write_text(json.dumps(fields | {"cutoff": 0.01}))
    assert rbqe.Gate.load(path).promise is None


@pytest.mark.parametrize("name", GATES)
def test_a_gate_gives_its_verdicts_through_score_and_run(rbqe_cli, name):
    outcome = rbqe_cli(*GATES[name][0].format("new", "again").split(), "--gate", f"gates/{name}.json")
    assert outcome.code == 0 and "void" not in outcome.err, outcome.err
    assert_as_released(pd.read_csv("again/scores.csv"), name)


def test_the_bundle_gives_its_verdicts_through_run(rbqe_cli):
    outcome = rbqe_cli("run", "new/images", "--bundle", "bundle", "--no-overlays", "--out", "again")
    assert outcome.code == 0 and "void" not in outcome.err and "unverified" not in outcome.err, outcome.err
    assert_as_released(pd.read_csv("again/scores.csv"))


def test_the_bundle_gives_its_verdicts_through_monitor():
    monitor = rbqe.Monitor.load("bundle")
    assert monitor.verified and monitor.gate.promise
    judged = [monitor(read_frame(path)) for path in new_frames()]
    columns = ["verdict", "reason", *NUMBERS]
    assert_as_released(pd.DataFrame({column: [getattr(frame, column) for frame in judged] for column in columns}))


def test_the_bundle_gives_its_verdicts_through_the_service():
    client = TestClient(create_app(Judge(Bundle.open("bundle"))), "http://127.0.0.1:8000")
    assert client.get("/v1/health").json()["gate"]["promise"].startswith("Certified with 90% confidence: at most 20%")
    answers = pd.DataFrame([client.post("/v1/judge", content=path.read_bytes()).json() for path in new_frames()])
    assert answers["verified"].all()
    assert_as_released(answers)


@pytest.mark.parametrize("training", [(), ("--train", "train", "--weights", "encoder")])
def test_another_fit_keeps_the_bundles_referee_unless_it_is_given_training_frames(rbqe_cli, training):
    write_bundle_inputs()
    outcome = rbqe_cli(*FIT, *training, "--out", "bundle")
    assert outcome.code == 0, outcome.err
    bundle, released = Bundle.open("bundle"), Bundle.open(RELEASE / "bundle")
    then, now = (each.gate.models.referees["referee"].weights_sha256 for each in (released, bundle))
    assert then and (now == then) == (not training)
    assert rbqe_cli("run", "new/images", "--bundle", "bundle", "--no-overlays", "--out", "again").code == 0
    then, now = (pd.read_csv(f"{folder}/scores.csv") for folder in ("verdicts/bundle", "again"))
    assert ("learned_dice" in now) if training else list(now["verdict"]) == list(then["verdict"])
