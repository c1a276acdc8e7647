import asyncio
import base64
import re
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import httpx
import numpy as np
import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from rbqe import Gate, Monitor
from rbqe.core.errors import InputError
from rbqe.core.server import require_token
from rbqe.data.masks.options import MaskOptions
from rbqe.pipeline.bundle import Bundle
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.service.streams import Streams
from tests.service.bundles import SIZE, png, serving, toy_bundle, toy_frame

ADDRESS, TOKEN = "http://127.0.0.1:8000", "a-token-for-the-tests"
GOOD, BAD = png(toy_frame()), png(toy_frame(shift=15))
VIDEO = [toy_frame(shift) for shift in (0, 2, 15, 15, 12, 15, 15, 0, 0, 0, 0, 0, 1, 0, 0, 0)]
VIDEO += [toy_frame(red=False), np.zeros((*SIZE, 3), dtype=np.uint8)]
FIELDS = ("verdict", "reason", "gate_score", "estimated_dice", "estimated_dice_low", "estimated_dice_high", "error")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return toy_bundle(tmp_path_factory.mktemp("toy"))


def client_for(bundle, token=None, **limits):
    return TestClient(create_app(Judge(Bundle.open(bundle)), token, Limits(**limits)), ADDRESS)


@pytest.fixture
def client(bundle):
    return client_for(bundle)


def with_mask(client, mask, frame=GOOD, **options):
    return client.post("/v1/judge", files={"frame": frame, "mask": png(mask)}, params=options)


def test_the_command_answers_many_streams_at_once_as_monitor_does_and_logs_nothing(bundle):
    monitor = Monitor.load(bundle, fps=10)
    expected = [monitor(frame) for frame in VIDEO]
    assert len({each.reason for each in expected}) == 4 and any(each.drift for each in expected)

    def follow(name):
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            options = {"stream": name, "fps": 10}
            answers = [client.post("/v1/judge", content=png(frame), params=options).json() for frame in VIDEO]
            return answers, client.delete(f"/v1/streams/{name}").json()

    with serving([sys.executable, "-m", "rbqe"], bundle) as (address, process), ThreadPoolExecutor(4) as threads:
        results = list(threads.map(follow, [f"patient-{number}" for number in range(4)]))
        process.terminate()
        assert not re.search("patient-|POST|Traceback", "".join(process.communicate()))
    for answers, summary in results:
        for number, (answer, seen) in enumerate(zip(answers, expected, strict=True)):
            assert [answer[name] for name in FIELDS] == [getattr(seen, name) for name in FIELDS]
            assert answer["stream"] == {"frame": number, "alarm": seen.alarm, "drift": seen.drift, "frozen": False}
        assert summary["events"] == [
            {"first_frame": 2, "last_frame": 6, "start_s": 0.2, "end_s": 0.7, "reason": "disagree"}
        ]


def test_a_frame_alone_gets_its_verdict_and_on_request_its_mask(client):
    answer = client.post("/v1/judge?return_mask=true", content=png(toy_frame(shift=2))).json()
    assert (answer["verdict"], answer["verified"], answer["stream"]) == ("accept", True, None)
    assert answer["gate_score"] == pytest.approx(0.9) == answer["estimated_dice"]
    mask = cv2.imdecode(np.frombuffer(base64.b64decode(answer["mask_png"]), np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(mask, toy_frame()[..., 0])


def test_a_callers_mask_takes_the_primarys_place(client):
    own = toy_frame(shift=10)[..., 1]
    for mask in (own, own // 255, own[::2, ::2]):
        answer = with_mask(client, mask).json()
        assert (answer["reason"], answer["gate_score"], answer["verified"]) == ("disagree", 0.5, False)
    refused = with_mask(client, own[:, :20])
    assert refused.status_code == 400 and "does not fit the frame" in refused.json()["detail"]


def test_a_bundle_without_a_primary_needs_a_mask_and_takes_its_confidence(tmp_path):
    client = client_for(toy_bundle(tmp_path, with_primary=False, signal="confidence"))
    assert client.get("/v1/health").json()["gate"]["needs_mask"]
    assert "send your model's mask" in client.post("/v1/judge", content=GOOD).json()["detail"]
    answers = [with_mask(client, toy_frame()[..., 0], **given).json() for given in ({"confidence": 0.9}, {})]
    assert [(each["verdict"], each["reason"]) for each in answers] == [("accept", "agree"), ("review", "error")]


def test_a_callers_label_map_is_read_by_the_bundles_classes(tmp_path):
    labels = toy_frame()[..., 0] // 255 * 2
    labels[40:] = 1
    client = client_for(toy_bundle(tmp_path, options=MaskOptions(classes={"lesion": [2]})))
    assert with_mask(client, labels).json()["gate_score"] == 1


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"content": b""}, 400, "body is empty"),
        ({"content": b"frame.jpg"}, 400, "Cannot read the frame"),
        ({"content": GOOD[:60]}, 400, "Cannot read the frame"),
        ({"json": {"image": "a.jpg"}}, 400, "Cannot read the frame"),
        ({"files": {"image": GOOD}}, 400, "holds ['image']"),
        ({"files": {"frame": GOOD}, "data": {"stream": "a"}}, 400, "Options go in the URL"),
        ({"files": {"frame": GOOD, "mask": b"text"}}, 400, "Cannot read the mask"),
        ({"content": GOOD, "headers": {"content-type": "multipart/form-data"}}, 400, "form cannot be read"),
        ({"content": GOOD, "params": {"steam": "a"}}, 422, "steam"),
        ({"content": GOOD, "params": {"stream": "a", "fps": "nan"}}, 422, "fps"),
        ({"content": GOOD, "params": {"stream": "a" * 101}}, 422, "stream"),
        ({"content": GOOD, "params": {"confidence": 0.5}}, 400, "mask of your own"),
        ({"content": bytes(10_001)}, 413, "larger than 0.01 MB"),
        ({"content": iter([bytes(6_000)] * 2)}, 413, "larger than 0.01 MB"),
    ],
)
def test_a_bad_request_is_told_the_cause(bundle, request_, status, words):
    client = client_for(bundle, body_bytes=10_000, pending_requests=1)
    answer = client.post("/v1/judge", **request_)
    assert answer.status_code == status and words in answer.json()["detail"]
    assert client.post("/v1/judge", content=GOOD).json()["verdict"] == "accept"


def test_a_large_upload_never_touches_the_disk(client, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda *_, **__: pytest.fail("a frame was written to disk"))
    noise = png(np.random.default_rng(0).integers(0, 256, (720, 960, 3), dtype=np.uint8))
    assert len(noise) > 2_000_000 and with_mask(client, toy_frame()[..., 0], noise).status_code == 200


def test_broken_frames_raise_their_streams_alarm_and_show_in_the_metrics(client):
    for _ in range(5):
        assert client.post("/v1/judge?stream=room-7", content=GOOD[:60]).status_code == 400
    assert client.post("/v1/judge?stream=room-7", content=BAD).json()["stream"]["alarm"]
    assert client.get("/v1/streams/room-7").json()["events"][0]["reason"] == "error"
    metrics = client.get("/metrics").text
    for line in ('refusals_total{status="400"} 5', 'frames_total{reason="disagree",verdict="review"} 1', "alarms 1"):
        assert f"rbqe_{line}.0\n" in metrics
    assert "room-7" not in metrics


def test_streams_and_their_events_are_limited(bundle):
    client = client_for(bundle, streams=1, stream_events=2)
    for frame in ([BAD] * 3 + [GOOD] * 5) * 3:
        client.post("/v1/judge?stream=a&fps=10", content=frame)
    assert client.post("/v1/judge?stream=b", content=GOOD).status_code == 429
    assert [event["first_frame"] for event in client.delete("/v1/streams/a").json()["events"]] == [8, 16]
    assert client.get("/v1/streams/a").status_code == 404
    assert client.post("/v1/judge?stream=b", content=GOOD).json()["stream"]["frame"] == 0


def test_only_an_idle_stream_is_forgotten():
    now = [0]
    streams = Streams(Gate(cutoff=0.5, referees=["r"]), Limits(stream_idle_seconds=10), lambda: now[0])
    for now[0], name in ((0, "busy"), (1, "idle"), (8, "busy"), (12, "new")):
        streams.open(name, 25)
    assert list(streams.active()) == ["busy", "new"]
    with pytest.raises(HTTPException, match="no such stream"):
        streams.find("idle")


def test_overload_gets_a_503_at_once_and_a_stalled_upload_gives_its_place_up(bundle):
    async def scenario(limits, finishes):
        started, finish = asyncio.Event(), asyncio.Event()

        async def slowly():
            started.set()
            await finish.wait()
            yield GOOD

        transport = httpx.ASGITransport(create_app(Judge(Bundle.open(bundle)), limits=limits))
        async with httpx.AsyncClient(transport=transport, base_url=ADDRESS) as client:
            first = asyncio.create_task(client.post("/v1/judge", content=slowly()))
            await started.wait()
            during = [await client.post("/v1/judge", content=GOOD), await client.get("/v1/health")] if finishes else []
            if finishes:
                finish.set()
            return [each.status_code for each in (*during, await first, await client.post("/v1/judge", content=GOOD))]

    assert asyncio.run(scenario(Limits(pending_requests=1), finishes=True)) == [503, 200, 200, 200]
    assert asyncio.run(scenario(Limits(pending_requests=1, upload_seconds=0), finishes=False)) == [408, 200]


def test_a_token_guards_all_but_the_health_check(bundle):
    client = client_for(bundle, TOKEN)
    for headers, status in (
        ({}, 401),
        ({"Authorization": "Bearer no"}, 401),
        ({"Authorization": f"Bearer {TOKEN}"}, 200),
    ):
        assert client.post("/v1/judge?stream=a", content=GOOD, headers=headers).status_code == status
        assert {client.get(path, headers=headers).status_code for path in ("/metrics", "/v1/streams/a")} == {status}
        health = client.get("/v1/health", headers=headers).json()
        assert health["status"] == "ok" and bool(health["gate"]) == (status == 200)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "site.example"}, 403),
        ({"Host": "{site}.example"}, 403),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": ADDRESS}, 200),
    ],
)
def test_without_a_token_no_other_site_is_answered(client, headers, status):
    assert client.post("/v1/judge", content=GOOD, headers=headers).status_code == status


def test_any_host_but_loopback_needs_a_good_token(bundle, rbqe_cli, monkeypatch):
    monkeypatch.delenv("RBQE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    outcome = rbqe_cli("serve", bundle, "--host", "0.0.0.0")
    assert outcome.code == 1 and "needs a token" in outcome.err
    require_token("0.0.0.0", TOKEN)
    with pytest.raises(InputError, match="at least 16"):
        require_token("0.0.0.0", "secret")


def test_a_port_in_use_is_named(bundle, rbqe_cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = rbqe_cli("serve", bundle, "--port", taken.getsockname()[1])
    assert outcome.code == 1 and "Choose another --port" in outcome.err


def test_the_openapi_page_takes_every_file_from_the_service(client):
    page = client.get("/").text
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(files) >= 2 and "://" not in page
    assert {client.get(path).status_code for path in files} == {200}
    assert (
        "multipart/form-data"
        in client.get("/openapi.json").json()["paths"]["/v1/judge"]["post"]["requestBody"]["content"]
    )
