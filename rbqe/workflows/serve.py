"""Serves a bundle over HTTP."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.server import Server, require_token
from rbqe.pipeline.bundle import Bundle
from rbqe.service.app import create_app
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.signals.plugins import load_plugins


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
    server = Server(create_app(judge, token, limits), host, port)
    on_ready(server.url)
    server.serve_forever()
