"""Serves a bundle over HTTP."""

import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from rbqe.core.console import log
from rbqe.core.errors import InputError
from rbqe.pipeline.bundle import Bundle
from rbqe.service.access import require_token
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.signals.plugins import load_plugins

_SECONDS_TO_FINISH = 10


def serve_bundle(
    path: Path,
    host: str,
    port: int,
    *,
    token: str | None,
    backend: str | None,
    plugins: Sequence[str],
    limits: Limits,
    on_ready: Callable[[str], None],
) -> None:
    """Load the models, call `on_ready` with the service's address, and answer until the process is stopped."""
    require_token(host, token)
    load_plugins(plugins)
    judge = Judge(Bundle.open(path), backend)
    for notice in judge.summary.notices:
        log.warning("%s", notice)
    # The access log is off, since a stream's name in a URL may name a patient.
    config = uvicorn.Config(
        create_app(judge, token, limits),
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    with _listen(host, port) as listener:
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from error
    # Connections inherit it. Without it, each answer's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
