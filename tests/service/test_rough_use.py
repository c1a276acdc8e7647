"""The service under careless clients, on loopback."""

import re
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from rbqe import Gate, Monitor
from rbqe.core import server
from tests.service.bundles import png, toy_frame
from tests.service.test_service import ADDRESS, BAD, GOOD, TOKEN, bundle, client, client_for  # noqa: F401

FORM = {"content-type": 'multipart/form-data; boundary="b"'}
WRONG_MASK = png(toy_frame(shift=25)[..., 1])


def form(end=b"--b--\r\n", **parts):
    """With no file names and no quotes, as .NET writes it."""
    lead = b"--b\r\nContent-Type: image/png\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n"
    return b"".join(lead % (name.encode(), content) for name, content in parts.items()) + end


def test_a_part_needs_no_file_name(client):  # noqa: F811
    for parts, verdict in (({}, "accept"), ({"mask": WRONG_MASK}, "review")):
        assert client.post("/v1/judge", content=form(frame=GOOD, **parts), headers=FORM).json()["verdict"] == verdict


def test_a_form_that_is_cut_off_anywhere_or_has_an_empty_mask_is_refused(client):  # noqa: F811
    whole = form(frame=GOOD, mask=WRONG_MASK)
    for content in (*(whole[:end] for end in range(0, len(whole) - 2, 7)), form(frame=GOOD, mask=b""), b"no form"):
        assert client.post("/v1/judge", content=content, headers=FORM).status_code == 400


def test_empty_bodies_raise_the_alarm_and_take_no_cameras_place(bundle):  # noqa: F811
    own = client_for(bundle, streams=2)

    def post(name, content):
        return own.post("/v1/judge", content=content, params={"stream": name}).status_code

    assert [post("first", GOOD), *(post("broken", b"") for _ in range(6))] == [200] + [400] * 6
    assert own.get("/v1/streams/broken").json()["events"][0]["reason"] == "error"
    assert {post(f"junk{number}", b"") for number in range(5)} == {400}
    assert [post(name, GOOD) for name in ("second", "first", "third")] == [200, 200, 429]


def test_time_cannot_go_back_and_fps_cannot_be_tiny(client):  # noqa: F811
    asked = ({"time_s": 5}, {"time_s": 4}, {"time_s": 5}, {"fps": 1e-320}, {"time_s": 1e308})
    answers = [client.post("/v1/judge", content=BAD, params=each | {"stream": "a"}) for each in asked]
    assert [answer.status_code for answer in answers] == [200, 422, 200, 422, 422]
    monitor = Monitor(lambda frame: frame[..., 0], lambda frame: frame[..., 1], Gate(cutoff=0.8, referees=["r"]))
    for time_s in range(9, 0, -1):
        monitor(toy_frame(15), time_s)
    assert monitor.events[0].start_s < monitor.events[0].end_s


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"])
def test_a_proxy_needs_a_token(bundle, header):  # noqa: F811
    assert client_for(bundle).post("/v1/judge", content=GOOD, headers={header: "192.0.2.1"}).status_code == 403
    headers = {header: "192.0.2.1", "authorization": f"Bearer {TOKEN}"}
    assert client_for(bundle, TOKEN).post("/v1/judge", content=GOOD, headers=headers).status_code == 200


def test_health_answers_head_and_the_docs_work_under_a_prefix(client):  # noqa: F811
    assert client.head("/v1/health").status_code == 200

    async def proxy(scope, receive, send):
        assert scope["path"].startswith("/gate/")
        await client.app(scope | {"path": scope["path"].removeprefix("/gate")}, receive, send)

    outside = TestClient(proxy, ADDRESS)
    page = outside.get("/gate/")
    links = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page.text)
    assert len(links) == 4 and {outside.get(page.url.join(link)).status_code for link in links} == {200}
    (base,) = outside.get("/gate/openapi.json").json()["servers"]
    assert page.url.join(base["url"]).path == "/gate/"


def test_a_streams_name_reaches_no_tracer(client, monkeypatch):  # noqa: F811
    trace = pytest.importorskip("opentelemetry.trace", reason="this FastAPI does not trace")
    spans = []

    class Tracer(trace.NoOpTracer):
        def start_span(self, name, *given, **named):
            spans.append(name)
            return super().start_span(name, *given, **named)

    provider = type("Provider", (trace.TracerProvider,), {"get_tracer": lambda *_, **__: Tracer()})()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    client.post("/v1/judge?stream=patient-7", content=GOOD)
    assert not spans
    TestClient(FastAPI()).get("/usual")
    assert spans


@contextmanager
def running(app):
    listening = server.Server(app, "127.0.0.1", 0)
    (thread := threading.Thread(target=listening.serve_forever)).start()
    try:
        yield listening
    finally:
        listening.should_exit = True
        thread.join()


@pytest.mark.parametrize("sent", [b"", b"POST /v1/ju", b"HEAD /v1/health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /"])
def test_a_connection_that_owes_its_headers_is_closed(client, monkeypatch, sent):  # noqa: F811
    monkeypatch.setattr(server, "HEADER_SECONDS", 0.3)
    with running(client.app) as service, socket.create_connection(service.listener.getsockname(), 4) as caller:
        caller.sendall(sent)
        assert b"".join(iter(lambda: caller.recv(999), b"")).count(b"200 OK") == sent.count(b"HEAD")


def test_silent_connections_give_way_to_callers(client, monkeypatch):  # noqa: F811
    monkeypatch.setattr(server, "MOST_SILENT", 5)
    with running(client.app) as service, ExitStack() as held:
        silent = [held.enter_context(socket.create_connection(service.listener.getsockname(), 4)) for _ in range(20)]
        assert httpx.post(f"{service.url}/v1/judge", content=GOOD, trust_env=False).json()["verdict"] == "accept"
        assert [each.recv(1) for each in silent[:10]] == [b""] * 10
