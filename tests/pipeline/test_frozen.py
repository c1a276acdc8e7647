"""The warning of a frozen picture, on every route that has a stream. The frames are SYNTHETIC."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

import rbqe
from rbqe.data.io.video import write_video
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.stream.frozen import WARNING
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from tests.service.bundles import png, toy_bundle, toy_frame

FPS = 5
SHIFTS = [*range(0, 14), *[14] * 13, 15, 16]
"""A slow movement for nearly three seconds, a stop from frame 14, and the movement again."""
FROZEN = [24 <= number <= 26 for number in range(len(SHIFTS))]


def frames():
    noise = np.random.default_rng(0).integers(0, 6, (len(SHIFTS), *toy_frame().shape), dtype=np.uint8)
    return [toy_frame(shift) // 2 + 60 + grain for shift, grain in zip(SHIFTS, noise, strict=True)]


@pytest.fixture
def bundle(tmp_path):
    return toy_bundle(tmp_path, drift=[])


def test_the_monitor_and_the_service_notice_it_through_noise(bundle, caplog):
    monitor = rbqe.Monitor.load(bundle, fps=FPS)
    assert [monitor(frame).frozen for frame in frames()] == FROZEN
    assert caplog.text.count(WARNING) == 1
    client = TestClient(create_app(Judge(Bundle.open(bundle)), None, Limits()), "http://127.0.0.1:8000")
    answers = [client.post(f"/v1/judge?stream=a&fps={FPS}", content=png(frame)).json() for frame in frames()]
    assert [answer["stream"]["frozen"] for answer in answers] == FROZEN


def test_a_run_names_the_place_also_when_it_resumes(bundle, rbqe_cli, tmp_path):
    with write_video(tmp_path / "a.mp4", FPS) as add:
        for number, frame in enumerate(frames()):
            add(frame, number / FPS)
    for _ in range(2):
        said = rbqe_cli("run", tmp_path / "a.mp4", "--bundle", bundle, "--out", tmp_path / "out").err
        assert " ".join(said.split()).count(f"24: {WARNING}") == 1
